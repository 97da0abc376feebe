"""The database, and the publication of its changes to the blob store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

from timbrel.catalog.changes import iterate_changes
from timbrel.catalog.db import models, state
from timbrel.catalog.db.database import Connection, Database
from timbrel.catalog.db.state import Handover
from timbrel.catalog.ownership import find_conflict, find_head
from timbrel.catalog.rejections import RejectionPublisher
from timbrel.catalog.song_log import delete_replaced_song_logs, publish_song_log
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, write_changes, write_head
from timbrel.common.storage.keys import CHANGES
from timbrel.vocabulary.vocabulary import Vocabulary

CHANGES_PER_BLOB = 1000


class CatalogStore:
    """Calls `on_publish` after each write of the head.

    Every change raises BLOB_STORE_CONFLICT while the blob store is not this catalogue's.
    """

    def __init__(self, home: Path, blobs: BlobStore, on_publish: Callable[[], object]) -> None:
        self.database = Database(home)
        self.blobs = blobs
        self._on_publish = on_publish
        self._rejections = RejectionPublisher(blobs)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def write_and_publish(self) -> Iterator[Connection]:
        """Commit, then publish. After a crash between the two, the next call publishes both."""
        with self._write_as_owner() as db:
            yield db
            state.increment_revision(db)
        self.publish()

    def validate_ownership(self) -> None:
        with self._write_as_owner():
            pass

    def publish(self) -> None:
        """Append the unpublished song changes to the change log, then write the head."""
        # The write lock serialises concurrent publishers.
        with self._write_as_owner() as db:
            current = state.read_state(db)
            if is_restored := current.handover == Handover.RESTORED:
                # The log is of another history. The database has all that is needed to rebuild it.
                self.blobs.delete(CHANGES)
            if current.published_sequence is not None:
                start = (
                    models.read_oldest_sequence(db) if is_restored else current.published_sequence
                )
                changes = iterate_changes(db, after_sequence=start)
                for batch in batched(changes, CHANGES_PER_BLOB, strict=False):
                    write_changes(self.blobs, list(batch))
                state.mark_changes_published(db)
            previous_head = find_head(self.blobs) or Head()
            head = Head(
                current.model_version,
                current.sequence,
                current.vocabulary_json,
                current.groups_version,
                rejections=self._rejections.publish(db, Head() if is_restored else previous_head),
                catalogue=current.catalogue_id,
                revision=current.revision,
                epoch=current.epoch,
                song_log=publish_song_log(db, self.blobs, Head() if is_restored else previous_head),
            )
            write_head(self.blobs, head)
            delete_replaced_song_logs(self.blobs, previous_head, head)
            state.finish_handover(db)
        self._on_publish()

    @contextmanager
    def open_snapshot(self) -> Iterator[Connection]:
        """Yield a read transaction, and ensure that every later change enters the change log."""
        with self.database.write() as db:
            state.enable_change_log(db)
        with self.database.read() as db:
            yield db

    def read_vocabulary(self) -> Vocabulary:
        with self.database.read() as db:
            return state.read_vocabulary(db)

    @contextmanager
    def _write_as_owner(self) -> Iterator[Connection]:
        with self.database.write() as db:
            if conflict := find_conflict(db, self.blobs):
                raise conflict
            yield db
