"""Exclusive ownership: one catalogue for each blob store, and one catalog service for each home."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from filelock import FileLock, Timeout

from timbrel.catalog.db import state
from timbrel.catalog.db.database import Connection, Database
from timbrel.catalog.db.state import Handover
from timbrel.common.core.errors import Reason, TimbrelError, suppress_reason
from timbrel.common.runtime import metrics
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_format_1_head, read_head

log = logging.getLogger(__name__)


@contextmanager
def lock_home_for_service(home: Path) -> Iterator[None]:
    """Exclude other catalog services. Commands do not take this lock, and may share the home."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(home / "service.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        message = "Another catalog service is running on this TIMBREL_HOME. Stop it first."
        raise TimbrelError(Reason.HOME_OCCUPIED, message) from None
    try:
        yield
    finally:
        lock.release()


def find_conflict(db: Connection, blobs: BlobStore) -> TimbrelError | None:
    """Return BLOB_STORE_CONFLICT if publishing would overwrite what this catalogue does not know.

    Unless `db` holds the write lock, a concurrent publication may look like a conflict.
    """
    if not (cause := _find_conflict_cause(db, blobs)):
        return None
    return TimbrelError(
        Reason.BLOB_STORE_CONFLICT,
        f"The blob store {cause}, so this catalog publishes and deletes nothing. "
        "Check TIMBREL_HOME and TIMBREL_BLOBS. If the catalogue was lost, run `timbrel restore` "
        "or, without a backup, set TIMBREL_BLOBS to a new location.",
    )


def find_head(blobs: BlobStore) -> Head | None:
    """Return the published head, or None if it is damaged."""
    with suppress_reason(Reason.CORRUPT_DATA):
        return read_head(blobs)
    return None


def _find_conflict_cause(db: Connection, blobs: BlobStore) -> str:
    current, head = state.read_state(db), find_head(blobs)
    if current.handover == Handover.RESTORED:
        return ""
    if head is None:
        is_new = not current.revision and current.handover == Handover.NONE
        return "has a damaged head, which this new catalogue did not write" if is_new else ""
    if head.catalogue == current.catalogue_id:
        if head.epoch != current.epoch:
            return "belongs to another copy of this catalogue, since a restore"
        if head.revision > current.revision:
            return f"is ahead of this catalogue (revision {head.revision}, not {current.revision})"
        return ""
    if current.handover == Handover.MIGRATED:
        old_head = read_format_1_head(blobs)
        # The two differ if a format 1 catalog published last, as after a rollback.
        if not head.catalogue or old_head != head.convert_to_format_1():
            is_known = old_head.sequence <= current.sequence and all(
                state.is_known_version(db, version) for version in old_head.versions
            )
            return "" if is_known else "belongs to another catalogue, or is ahead of this one"
    return "" if head.is_blank else "belongs to another catalogue"


class ConflictMonitor:
    """A head listener that reports a conflict in the log and in a metric."""

    def __init__(self, database: Database, blobs: BlobStore) -> None:
        self._database, self._blobs = database, blobs
        self._lock, self._is_closed, self._message = Lock(), False, ""

    def refresh(self, head: Head) -> None:
        self.report_conflict()

    def report_conflict(self) -> bool:
        """Return whether there is a conflict. Log it if it has begun, changed or ended."""
        with self._lock:
            if not self._is_closed:
                # Waiting for the write lock delays other listeners, so it is only for confirmation.
                with self._database.read() as db:
                    conflict = find_conflict(db, self._blobs)
                if conflict:
                    with self._database.write() as db:
                        conflict = find_conflict(db, self._blobs)
                message = conflict.message if conflict else ""
                metrics.BLOB_STORE_CONFLICT.set(bool(message))
                if message != self._message:
                    level = logging.ERROR if message else logging.INFO
                    log.log(level, "%s", message or "The blob store matches this catalogue again.")
                self._message = message
            return bool(self._message)

    def close(self) -> None:
        """Stop using the database. The watcher's thread may outlive it."""
        with self._lock:
            self._is_closed = True
