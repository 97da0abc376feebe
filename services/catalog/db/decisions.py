"""The `decisions` table: the tags that people accepted or rejected for each song."""

from collections.abc import Iterable
from typing import NamedTuple

from timbrel.catalog.db.database import Connection, query_scalar


class DecisionRow(NamedTuple):
    text: str
    attribute: str  # '' accepts a free tag, or rejects the tag in every attribute.
    user: str  # Whose tagging it is. A rejection with '' applies to every user's.
    is_accepted: bool
    author: str
    created: int
    model_version: str


_COLUMNS = "text, attribute, user, accepted, author, created, model"


def read_decisions(db: Connection, song_number: int | None) -> list[DecisionRow]:
    """Return the song's decisions, oldest first."""
    query = f"SELECT {_COLUMNS} FROM decisions WHERE song = ? ORDER BY number"
    return list(map(DecisionRow._make, db.execute(query, (song_number,))))


def replace_decisions(db: Connection, song_number: int | None, rows: Iterable[DecisionRow]) -> None:
    db.execute("DELETE FROM decisions WHERE song = ?", (song_number,))
    db.executemany(
        f"INSERT INTO decisions (song, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(song_number, *row) for row in rows],
    )


def has_rejections(db: Connection) -> bool:
    query = "SELECT 1 FROM decisions INDEXED BY rejections_by_song WHERE NOT accepted LIMIT 1"
    return bool(query_scalar(db, query))
