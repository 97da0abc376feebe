"""The `review_` tables: batches of decisions, what each changed, and responses for retries."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.catalog.db.decisions import DecisionRow

# Without `strict`, it accepts the integers that SQLite returns for booleans.
_DECODER = msgspec.msgpack.Decoder(list[DecisionRow], strict=False)


class BatchRow(NamedTuple):
    number: int
    size: int
    is_undone: bool


class DecisionChange(NamedTuple):
    """All of one song's decisions on the tags that a batch changed, before and after it."""

    song_number: int
    old_rows: list[DecisionRow]
    new_rows: list[DecisionRow]


def insert_batch(db: Connection, author: str, size: int, changes: Iterable[DecisionChange]) -> int:
    query = "INSERT INTO review_batches (author, size) VALUES (?, ?) RETURNING number"
    number: int = query_scalar(db, query, author, size)
    encode = msgspec.msgpack.encode
    db.executemany(
        "INSERT INTO review_changes (song, batch, old_decisions, new_decisions) "
        "VALUES (?, ?, ?, ?)",
        ((song, number, encode(old), encode(new)) for song, old, new in changes),
    )
    return number


def find_batch(db: Connection, number: int) -> BatchRow | None:
    return _select_batch(db, "number = ?", number)


def find_last_batch(db: Connection, author: str) -> BatchRow | None:
    """Return the last batch that is not undone: of `author`, or of anyone for ''."""
    return _select_batch(db, "NOT undone AND ? IN ('', author) ORDER BY number DESC", author)


def read_batch_changes(db: Connection, batch_number: int) -> list[DecisionChange]:
    return _select_changes(db, "batch = ?", batch_number)


def read_later_changes(db: Connection, song_number: int, batch_number: int) -> list[DecisionChange]:
    return _select_changes(db, "song = ? AND batch > ?", song_number, batch_number)


def mark_batch_undone(db: Connection, number: int) -> None:
    db.execute("UPDATE review_batches SET undone = 1 WHERE number = ?", (number,))
    db.execute("DELETE FROM review_changes WHERE batch = ?", (number,))


def delete_song_changes(db: Connection, song_number: int | None) -> None:
    db.execute("DELETE FROM review_changes WHERE song = ?", (song_number,))


def find_response(db: Connection, request_id: str) -> tuple[bytes, bytes] | None:
    """Return `(request_hash, response)`."""
    query = "SELECT request_hash, response FROM review_requests WHERE id = ?"
    row: tuple[bytes, bytes] | None = db.execute(query, (request_id,)).fetchone()
    return row


def insert_response(db: Connection, request_id: str, request_hash: bytes, response: bytes) -> None:
    db.execute(
        "INSERT INTO review_requests (id, request_hash, response) VALUES (?, ?, ?)",
        (request_id, request_hash, response),
    )


def _select_batch(db: Connection, condition: str, parameter: object) -> BatchRow | None:
    query = f"SELECT number, size, undone FROM review_batches WHERE {condition} LIMIT 1"
    row = db.execute(query, (parameter,)).fetchone()
    return BatchRow._make(row) if row else None


def _select_changes(db: Connection, condition: str, *parameters: int) -> list[DecisionChange]:
    query = f"SELECT song, old_decisions, new_decisions FROM review_changes WHERE {condition}"
    return [
        DecisionChange(song, _DECODER.decode(old), _DECODER.decode(new))
        for song, old, new in db.execute(query, parameters)
    ]
