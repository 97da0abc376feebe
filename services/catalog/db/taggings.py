"""The `taggings` table (song, spelling, user, origin), and the `spellings` that it refers to."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.common.core.errors import Reason
from timbrel.common.core.validation import validate_tags
from timbrel.v1.song_pb2 import Tagging

# In a query on `songs`: the spellings in effect, as text with a space after each code.
SPELLING_CODES = (
    "(SELECT ifnull(group_concat(spelling || ' ', ''), '') FROM taggings "
    "WHERE song = songs.number AND NOT rejected)"
)


class Origin(IntEnum):
    """The source of a tagging. An import replaces only the taggings of its origin."""

    MANIFEST = 0
    FILE = 1
    DECISION = 2  # A copy of an acceptance in the `decisions` table.


class TaggingRow(NamedTuple):
    text: str
    attribute: str
    user: str
    origin: int
    is_rejected: bool = False


def convert_to_rows(taggings: Iterable[Tagging], origin: Origin) -> set[TaggingRow]:
    return {
        TaggingRow(text, tagging.attribute, tagging.user, origin)
        for tagging in taggings
        if (text := tagging.text.strip())
    }


def convert_to_messages(rows: Iterable[TaggingRow], *, include_users: bool) -> list[Tagging]:
    """Return the taggings that are not rejected."""
    distinct = {
        (row.attribute, row.text, row.user if include_users else "")
        for row in rows
        if not row.is_rejected
    }
    return [Tagging(attribute=name, text=text, user=user) for name, text, user in sorted(distinct)]


def validate_taggings(rows: set[TaggingRow]) -> None:
    validate_tags({row.text for row in rows}, Reason.BAD_SONG)


def read_taggings(db: Connection, song_number: int | None) -> set[TaggingRow]:
    rows = db.execute(
        "SELECT text, attribute, user, origin, rejected "
        "FROM taggings JOIN spellings ON spelling = code WHERE song = ?",
        (song_number,),
    )
    return set(map(TaggingRow._make, rows))


def iterate_taggings(db: Connection) -> Iterator[tuple[str, str, str, str]]:
    """Yield `(user, song_id, text, attribute)` for every tagging in effect."""
    return db.execute(
        "SELECT user, id, text, attribute FROM taggings "
        "JOIN songs ON song = number JOIN spellings ON spelling = code "
        "WHERE NOT rejected AND NOT removed"
    )


def iterate_spellings(db: Connection) -> Iterator[tuple[str, str]]:
    """Yield `(text, attribute)` in the order of the codes, which are consecutive from 1."""
    return db.execute("SELECT text, attribute FROM spellings ORDER BY code")


def delete_taggings(db: Connection, song_number: int | None) -> None:
    db.execute("DELETE FROM taggings WHERE song = ?", (song_number,))


class TaggingWriter:
    """Valid for one transaction, because a rollback invalidates its cached spelling codes."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._codes: dict[tuple[str, str], int] = {}

    def replace_taggings(
        self, song_number: int, old_rows: set[TaggingRow], new_rows: set[TaggingRow]
    ) -> None:
        delete = (
            "DELETE FROM taggings WHERE (song, spelling, user, origin, rejected) = (?, ?, ?, ?, ?)"
        )
        insert = (
            "INSERT INTO taggings (song, spelling, user, origin, rejected) VALUES (?, ?, ?, ?, ?)"
        )
        for query, rows in ((delete, old_rows - new_rows), (insert, new_rows - old_rows)):
            if rows:
                self._db.executemany(query, self._encode_rows(song_number, rows))

    def _encode_rows(
        self, song_number: int, rows: set[TaggingRow]
    ) -> list[tuple[int, int, str, int, int]]:
        codes, ensure_code = self._codes, self._ensure_code
        return [
            (
                song_number,
                codes.get((text, name)) or ensure_code(text, name),
                user,
                int(origin),
                int(is_rejected),
            )
            for text, name, user, origin, is_rejected in rows
        ]

    def _ensure_code(self, text: str, attribute: str) -> int:
        db, spelling = self._db, (text, attribute)
        select = "SELECT code FROM spellings WHERE (text, attribute) = (?, ?)"
        insert = "INSERT INTO spellings (text, attribute) VALUES (?, ?) RETURNING code"
        code: int = query_scalar(db, select, *spelling) or query_scalar(db, insert, *spelling)
        self._codes[spelling] = code
        return code
