"""The queries on `songs` that review needs: light rows, by key or by sequence number."""

from typing import NamedTuple

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.catalog.db.taggings import SPELLING_CODES


class ChangedSong(NamedTuple):
    """A former id has only `sequence` and `id`."""

    sequence: int
    id: str
    number: int | None
    artist: str
    title: str
    feature_key: str  # Changes with the song's audio features, and is '' without them.
    has_decisions: bool
    spelling_codes: str  # Of the taggings in effect, separated by spaces.


def list_changed_songs(db: Connection, *, after_sequence: int, limit: int) -> list[ChangedSong]:
    rows = db.execute(
        f"""
        SELECT sequence, id, number, artist, title, iif(audio = '', '', audio || analysis),
            EXISTS (SELECT 1 FROM decisions WHERE song = songs.number),
            {SPELLING_CODES}
        FROM songs WHERE sequence > ?1 AND NOT removed
        UNION ALL
        SELECT sequence, id, NULL, '', '', '', 0, '' FROM former_ids WHERE sequence > ?1
        ORDER BY 1 LIMIT ?2
        """,
        (after_sequence, limit),
    )
    return list(map(ChangedSong._make, rows))


def read_user_vectors(db: Connection, after_sequence: int, last_sequence: int) -> dict[int, bytes]:
    """Return, by song number, the concatenated vectors from users of each song in that range."""
    rows = db.execute(
        "SELECT song, vector FROM songs JOIN own_vectors ON song = number "
        "WHERE sequence > ? AND sequence <= ? ORDER BY sequence, feature_id",
        (after_sequence, last_sequence),
    )
    vectors: dict[int, bytes] = {}
    for song_number, vector in rows:
        vectors[song_number] = vectors.get(song_number, b"") + vector
    return vectors


def read_spelling(db: Connection, code: int) -> tuple[str, str]:
    """Return `(attribute, text)`."""
    query = "SELECT attribute, text FROM spellings WHERE code = ?"
    spelling: tuple[str, str] = db.execute(query, (code,)).fetchone()
    return spelling


def find_song_number(db: Connection, song_id: str) -> int | None:
    query = "SELECT number FROM songs WHERE id = ? AND NOT removed"
    number: int | None = query_scalar(db, query, song_id)
    return number


def mark_songs_changed(db: Connection, song_numbers: list[int]) -> None:
    """Give each song the next sequence number, so that its tags are published."""
    sequence = query_scalar(db, "SELECT sequence FROM state")
    db.executemany(
        "UPDATE songs SET sequence = ? WHERE number = ?", enumerate(song_numbers, sequence + 1)
    )
    db.execute("UPDATE state SET sequence = sequence + ?", (len(song_numbers),))


def list_changed_ids(db: Connection, *, after_sequence: int) -> list[str]:
    """Return the ids of the songs that changed, and the former ids."""
    query = (
        "SELECT id FROM songs WHERE sequence > ?1 AND NOT removed "
        "UNION ALL SELECT id FROM former_ids WHERE sequence > ?1"
    )
    return [song_id for (song_id,) in db.execute(query, (after_sequence,))]


def list_rejecting_songs(db: Connection, *, after_sequence: int) -> list[tuple[int, str]]:
    """Return `(number, id)` for each changed, current song that has a rejection."""
    return db.execute(
        "SELECT number, id FROM songs WHERE sequence > ? AND NOT removed AND EXISTS "
        "(SELECT 1 FROM decisions WHERE song = songs.number AND NOT accepted)",
        (after_sequence,),
    ).fetchall()
