"""The `state` table, whose one row holds the sequence numbers and the current versions."""

import secrets
from enum import IntEnum
from typing import NamedTuple

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.vocabulary.vocabulary import Vocabulary


class Handover(IntEnum):
    """Why the next publication may replace a head without this catalogue's id and epoch."""

    NONE = 0
    MIGRATED = 1  # From format 1, whose head has no id.
    RESTORED = 2


class StateRow(NamedTuple):
    sequence: int  # Of the last song change.
    published_sequence: int | None  # None while the change log is disabled.
    model_version: str
    groups_version: str
    groups_sequence: int | None
    vocabulary_json: str
    catalogue_id: str  # Random, and kept by a backup.
    revision: int  # Committed before it is published, so a head with a higher one is ahead.
    epoch: str  # Random after each restore, and '' before the first.
    handover: int  # A Handover.


def read_state(db: Connection) -> StateRow:
    query = (
        "SELECT sequence, published, model, groups, groups_sequence, vocabulary, "
        "catalogue, revision, epoch, handover FROM state"
    )
    return StateRow._make(db.execute(query).fetchone())


def read_vocabulary(db: Connection) -> Vocabulary:
    return Vocabulary.from_json(read_state(db).vocabulary_json)


def set_vocabulary(db: Connection, vocabulary_json: str) -> None:
    db.execute("UPDATE state SET vocabulary = ?", (vocabulary_json,))


def set_current_model(db: Connection, version: str) -> None:
    db.execute("UPDATE state SET model = ?", (version,))


def set_current_groups(db: Connection, version: str, sequence: int | None) -> None:
    db.execute("UPDATE state SET (groups, groups_sequence) = (?, ?)", (version, sequence))


def increment_sequence(db: Connection) -> None:
    db.execute("UPDATE state SET sequence = sequence + 1")


def enable_change_log(db: Connection) -> None:
    db.execute("UPDATE state SET published = coalesce(published, sequence)")


def mark_changes_published(db: Connection) -> None:
    db.execute("UPDATE state SET published = sequence")


def increment_revision(db: Connection) -> None:
    db.execute("UPDATE state SET revision = revision + 1")


def begin_epoch(db: Connection, published_revision: int) -> None:
    """Mark the database as restored, with a revision above its own and `published_revision`."""
    db.execute(
        "UPDATE state SET (epoch, revision, handover) = (?, max(revision, ?) + 1, ?)",
        (secrets.token_hex(8), published_revision, Handover.RESTORED),
    )


def finish_handover(db: Connection) -> None:
    db.execute("UPDATE state SET handover = ?1 WHERE handover != ?1", (Handover.NONE,))


def is_known_version(db: Connection, version: str) -> bool:
    """Return whether this catalogue built the model or groups, whose version is a job's id."""
    return bool(query_scalar(db, "SELECT 1 FROM jobs WHERE id = ?", version))


def has_user_data(db: Connection) -> bool:
    """Return whether the catalogue holds anything but the history of its jobs."""
    current = read_state(db)
    tables = db.execute(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' "
        "AND name NOT IN ('state', 'jobs', 'failures')"
    ).fetchall()
    return bool(current.groups_version or current.vocabulary_json) or any(
        query_scalar(db, f'SELECT 1 FROM "{table}" LIMIT 1') for (table,) in tables
    )
