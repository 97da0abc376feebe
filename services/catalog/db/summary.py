"""The queries of GetSummary that no other call needs."""

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.catalog.db.jobs import JobKind, JobState
from timbrel.catalog.db.taggings import SPELLING_CODES


def count_songs_changed_since_training(db: Connection) -> int:
    query = (
        "SELECT count(*) FROM songs WHERE NOT removed AND sequence > "
        "(SELECT models.sequence FROM models JOIN state ON version = model)"
    )
    return int(query_scalar(db, query))


def count_songs(db: Connection) -> int:
    return int(query_scalar(db, "SELECT count(*) FROM songs WHERE NOT removed"))


def list_song_spellings(db: Connection, *, after_sequence: int) -> list[tuple[int, str, str]]:
    """Return `(number, artist, spelling_codes)` for each current song that has changed."""
    query = f"SELECT number, artist, {SPELLING_CODES} FROM songs WHERE sequence > ? AND NOT removed"
    return db.execute(query, (after_sequence,)).fetchall()


def find_latest_evaluation(db: Connection) -> tuple[int, str] | None:
    """Return `(created, result_json)` of the latest `evaluate` job that succeeded."""
    query = "SELECT created, result FROM jobs WHERE (kind, state) = (?, ?) ORDER BY number DESC"
    cursor = db.execute(f"{query} LIMIT 1", (JobKind.EVALUATE, JobState.SUCCEEDED))
    row: tuple[int, str] | None = cursor.fetchone()
    return row
