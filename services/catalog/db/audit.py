"""The queries by which a cached audit is found to be outdated."""

from timbrel.catalog.db.database import Connection, query_scalar


def read_last_decision_number(db: Connection) -> int:
    return query_scalar(db, "SELECT max(number) FROM decisions") or 0


def count_changed_songs(db: Connection, sequence: int, decision_number: int) -> tuple[int, int]:
    """Return how many songs changed after `sequence`, and how many have a later decision."""
    changed_count, decided_count = db.execute(
        "SELECT count(*), total(EXISTS (SELECT 1 FROM decisions "
        "WHERE song = songs.number AND decisions.number > ?)) FROM songs WHERE sequence > ?",
        (decision_number, sequence),
    ).fetchone()
    return changed_count, int(decided_count)
