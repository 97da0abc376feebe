"""The `songs` and `former_ids` tables. Each change that replicas must see has a sequence number."""

import json
import os
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from timbrel.catalog.db import state
from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.catalog.db.taggings import SPELLING_CODES
from timbrel.common.api.signatures import REMOVED_SIGNATURE
from timbrel.common.core.errors import Reason, TimbrelError


class Removal(IntEnum):
    NONE = 0
    PRUNED = 1  # Its file is gone. It keeps its tags, and returns with its audio.
    BY_USER = 2  # Only its id, file and audio hash remain, so that scans skip the file.


class SongRow(NamedTuple):
    number: int | None  # The stable key, or None before the song is saved.
    id: str
    artist: str = ""
    title: str = ""
    album: str = ""
    year: int = 0
    bpm: float = 0
    key: str = ""
    table_fields: int = 0  # A bit for each of the six fields above that a table gave.
    path: str = ""  # On the client's machine, as an id. The address differs for an upload.
    has_file: bool = False  # False if `path` is unknown, or no longer holds this audio.
    address: bytes = b""
    file_signature: str = ""
    inode: str = ""
    volume: str = ""
    is_scanned: bool = False  # Whether the file's own tags count.
    audio_hash: str = ""
    analysis_hash: str = ""
    removal: int = Removal.NONE

    @property
    def has_explicit_id(self) -> bool:
        return self.id != self.path

    def is_from_table(self, field_name: str) -> bool:
        return bool(self.table_fields >> _TABLE_FIELD_NAMES.index(field_name) & 1)


# The fields of SongRow that a table may give, in the order of the bits of `table_fields`.
TABLE_FIELDS = slice(2, 8)
_TABLE_FIELD_NAMES = SongRow._fields[TABLE_FIELDS]
# In the order of SongRow's fields.
_COLUMNS = (
    "number, id, artist, title, album, year, bpm, musical_key, table_fields, path, has_file, "
    "address, stamp, inode, volume, scanned, audio, analysis, removed"
)
_PARAMETERS = ", ".join(f"?{index}" for index in range(1, len(SongRow._fields) + 1))
_SEQUENCE = "(SELECT sequence FROM state)"
_SELECT = f"SELECT {_COLUMNS} FROM songs"
_INSERT = f"INSERT INTO songs ({_COLUMNS}, sequence) VALUES ({_PARAMETERS}, {_SEQUENCE})"
_IS_OUTDATED = "analysis NOT IN (?, ?) AND audio != '' AND NOT removed"
_UPDATE = f"UPDATE songs SET ({_COLUMNS}) = ({_PARAMETERS})"


def find_song(db: Connection, song_id: str) -> SongRow | None:
    """Return the current song with this id, or else a removed one whose explicit id it is."""
    rows = _select_songs(db, "id = ? AND (NOT removed OR id != path)", song_id)
    return min(rows, key=lambda row: row.removal, default=None)


def list_songs_with_id(db: Connection, song_id: str) -> list[SongRow]:
    """Return the current song and the removed ones that have this id."""
    return _select_songs(db, "id = ?", song_id)


def list_songs_at_path(db: Connection, path: str) -> list[SongRow]:
    """Return the songs whose file is at `path`, removed ones included."""
    return _select_songs(db, "path = ? AND has_file", path)


def list_songs_with_audio(db: Connection, audio_hash: str) -> list[SongRow]:
    return _select_songs(db, "audio = ? AND audio != ''", audio_hash)


def has_song_with_audio(db: Connection, audio_hash: str, *, max_number: int) -> bool:
    query = "SELECT 1 FROM songs WHERE audio = ? AND audio != '' AND number <= ?"
    return bool(query_scalar(db, query, audio_hash, max_number))


def resolve_songs(db: Connection, id_or_path: str) -> list[SongRow]:
    """Return the current song with this id or, failing that, the current songs at this path."""
    return _select_songs(db, "id = ? AND NOT removed", id_or_path) or _select_songs(
        db, "path = ? AND has_file AND NOT removed", id_or_path
    )


def require_song(db: Connection, id_or_path: str) -> SongRow:
    match resolve_songs(db, id_or_path):
        case []:
            raise TimbrelError(Reason.SONG_NOT_FOUND, f"No song has the id {id_or_path!r}.")
        case [row]:
            return row
        case rows:
            ids = ", ".join(repr(row.id) for row in rows[:5])
            message = f"{len(rows)} songs have the file {id_or_path!r}. Give one id: {ids}."
            raise TimbrelError(Reason.BAD_REQUEST, message)


def save_song(db: Connection, row: SongRow, old_row: SongRow | None = None) -> int:
    """Store `row`, which replaces `old_row`, with the next sequence number. Return its key."""
    old_id = old_row.id if old_row and not old_row.removal else None
    new_id = None if row.removal else row.id
    if old_id != new_id:
        if old_id is not None:
            _insert_former_id(db, old_id)
        if new_id is not None:
            db.execute("DELETE FROM former_ids WHERE id = ?", (new_id,))
    state.increment_sequence(db)
    if row.number is None:
        return db.execute(_INSERT, row).lastrowid or 0
    db.execute(f"{_UPDATE}, sequence = {_SEQUENCE} WHERE number = ?1", row)
    return row.number


def update_file_columns(db: Connection, row: SongRow) -> None:
    """Store a change that replicas do not use, without a new sequence number."""
    db.execute(f"{_UPDATE} WHERE number = ?1", row)


def delete_song(db: Connection, row: SongRow) -> None:
    if not row.removal:
        _insert_former_id(db, row.id)
    db.execute("DELETE FROM songs WHERE number = ?", (row.number,))


def replace_audio_hash(db: Connection, old_hash: str, new_hash: str) -> None:
    db.execute("UPDATE songs SET audio = ? WHERE audio = ? AND audio != ''", (new_hash, old_hash))


def is_former_id(db: Connection, song_id: str) -> bool:
    return bool(query_scalar(db, "SELECT 1 FROM former_ids WHERE id = ?", song_id))


def iterate_former_ids(db: Connection, *, after_sequence: int = 0) -> Iterator[tuple[int, str]]:
    """Yield `(sequence, id)` in sequence order."""
    query = "SELECT sequence, id FROM former_ids WHERE sequence > ? ORDER BY sequence"
    return db.execute(query, (after_sequence,))


def read_max_song_number(db: Connection) -> int:
    return query_scalar(db, "SELECT max(number) FROM songs") or 0


def list_songs(db: Connection, *, after_id: str, limit: int) -> list[SongRow]:
    return _select_songs(db, "id > ? AND NOT removed ORDER BY id LIMIT ?", after_id, limit)


def list_song_names(db: Connection, *, after_id: str, limit: int) -> list[tuple[str, str, str]]:
    """Return `(id, artist, title)` for the songs of `list_songs`."""
    query = "SELECT id, artist, title FROM songs WHERE id > ? AND NOT removed ORDER BY id LIMIT ?"
    return db.execute(query, (after_id, limit)).fetchall()


def count_outdated_songs(db: Connection, analysis_hashes: tuple[str, str]) -> int:
    """Return the number of current songs that have audio, and neither analysis hash."""
    query = f"SELECT count(*) FROM songs WHERE {_IS_OUTDATED}"
    return int(query_scalar(db, query, *analysis_hashes))


def list_outdated_songs(
    db: Connection, analysis_hashes: tuple[str, str], *, after_number: int, limit: int
) -> list[SongRow]:
    condition = f"{_IS_OUTDATED} AND number > ? ORDER BY number LIMIT ?"
    return _select_songs(db, condition, *analysis_hashes, after_number, limit)


def list_file_signatures(
    db: Connection, analysis_hashes: tuple[str, str], *, after_number: int, limit: int
) -> tuple[int, list[list[str]]]:
    """Return the last song number, and the four columns of a ListStampsResponse.

    A removed song is omitted if a current one shares its file.
    """
    # Aggregating each column avoids a Python tuple for each row, which would dominate a rescan.
    last_number, *columns = db.execute(
        """
        SELECT max(number), json_group_array(path),
            json_group_array(iif(is_current, stamp, iif(removed = ?1, ?2, ''))),
            json_group_array(iif(is_current, '', stamp)), json_group_array(volume)
        FROM (
            SELECT number, path, stamp, removed, volume,
                NOT removed AND scanned AND analysis IN (?3, ?4) AS is_current
            FROM songs AS song
            WHERE number > ?5 AND has_file AND (NOT removed OR NOT EXISTS (
                SELECT 1 FROM songs WHERE path = song.path AND has_file AND NOT removed
            ))
            ORDER BY number LIMIT ?6
        )
        """,
        (Removal.BY_USER, REMOVED_SIGNATURE, *analysis_hashes, after_number, limit),
    ).fetchone()
    return last_number, list(map(json.loads, columns))


def list_tagged_songs(db: Connection) -> list[tuple[int, str, str, str, str]]:
    """Return `(number, id, artist, title, spelling_codes)` for every song, ordered by id.

    `spelling_codes` is text with a space after each code, which NumPy parses in bulk.
    """
    return db.execute(
        f"SELECT number, id, artist, title, {SPELLING_CODES} "
        "FROM songs WHERE NOT removed ORDER BY id"
    ).fetchall()


def iterate_duplicate_audio(db: Connection) -> Iterator[tuple[int, int]]:
    """Yield the number of each song whose audio an earlier song has, and the first such number."""
    return db.execute(
        "SELECT number, first FROM (SELECT number, min(number) OVER (PARTITION BY audio) AS first "
        "FROM songs WHERE audio != '') WHERE number != first"
    )


def list_songs_with_rejections(db: Connection) -> list[SongRow]:
    """Return the songs, removed ones included, that have a rejection."""
    return _select_songs(db, "number IN (SELECT song FROM decisions WHERE NOT accepted)")


def list_changed_numbers_with_rejections(db: Connection, *, after_sequence: int) -> set[int]:
    rows = db.execute(
        "SELECT number FROM songs WHERE sequence > ? AND EXISTS "
        "(SELECT 1 FROM decisions WHERE song = songs.number AND NOT accepted)",
        (after_sequence,),
    )
    return {number for (number,) in rows}


def list_addresses(db: Connection, *, substring: str) -> list[str]:
    query = "SELECT address FROM songs WHERE instr(address, ?) AND NOT removed"
    return [os.fsdecode(address) for (address,) in db.execute(query, (os.fsencode(substring),))]


def iterate_song_metadata(db: Connection) -> Iterator[tuple[str, str, str]]:
    """Yield `(id, artist, title)` for every current song."""
    return db.execute("SELECT id, artist, title FROM songs WHERE NOT removed")


def iterate_changed_songs(db: Connection, *, after_sequence: int) -> Iterator[tuple[int, SongRow]]:
    """Yield `(sequence, song)` for the current songs, in sequence order."""
    query = f"SELECT sequence, {_COLUMNS} FROM songs WHERE sequence > ? AND NOT removed ORDER BY 1"
    for sequence, *values in db.execute(query, (after_sequence,)):
        yield sequence, SongRow._make(values)


def _select_songs(db: Connection, condition: str, *parameters: object) -> list[SongRow]:
    return list(map(SongRow._make, db.execute(f"{_SELECT} WHERE {condition}", parameters)))


def _insert_former_id(db: Connection, song_id: str) -> None:
    state.increment_sequence(db)
    db.execute(f"REPLACE INTO former_ids (id, sequence) VALUES (?, {_SEQUENCE})", (song_id,))
