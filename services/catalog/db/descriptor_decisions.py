"""The `descriptor_decisions` table: the `bpm` and the `key` that people set for each song."""

from timbrel.catalog.db.database import Connection

_INSERT = "INTO descriptor_decisions (song, name, value, author, created)"


def read_values(db: Connection, song_number: int | None) -> dict[str, str]:
    query = "SELECT name, value FROM descriptor_decisions WHERE song = ?"
    return dict(db.execute(query, (song_number,)))


def save_value(
    db: Connection, song_number: int | None, name: str, value: str, *, author: str, created: int
) -> None:
    """Replace the decision on `name`. An empty `value` withdraws it."""
    if value:
        query = f"REPLACE {_INSERT} VALUES (?, ?, ?, ?, ?)"
        db.execute(query, (song_number, name, value, author, created))
    else:
        query = "DELETE FROM descriptor_decisions WHERE (song, name) = (?, ?)"
        db.execute(query, (song_number, name))


def copy_values(db: Connection, source_number: int | None, target_number: int) -> None:
    """Copy the source song's decisions, except where the target song's are no older."""
    db.execute(
        f"INSERT {_INSERT} SELECT ?, name, value, author, created FROM descriptor_decisions "
        "WHERE song = ? ON CONFLICT DO UPDATE SET (value, author, created) = "
        "(excluded.value, excluded.author, excluded.created) WHERE excluded.created > created",
        (target_number, source_number),
    )


def delete_values(db: Connection, song_number: int | None) -> None:
    db.execute("DELETE FROM descriptor_decisions WHERE song = ?", (song_number,))
