"""Publish the rejections, at a cost that does not grow with their number."""

from timbrel.catalog.changes import iterate_rejections
from timbrel.catalog.db import decisions, song_states, state
from timbrel.catalog.db.database import Connection
from timbrel.common.core.errors import Reason, suppress_reason
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.common.storage.keys import RECENT_REJECTIONS, REJECTIONS
from timbrel.model.rejections import read_rejections, write_rejections
from timbrel.v1.model_pb2 import Rejections

# Beyond this many changes, the recent ones are merged into the full list.
MAX_RECENT_CHANGES = 128


class RejectionPublisher:
    """A version is the epoch and the full list's sequence number.

    The first publication verifies the full list, and rebuilds a damaged one.
    """

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs, self._is_verified = blobs, False

    def publish(self, db: Connection, previous_head: Head) -> str:
        """Return the version for the next head, or '' if there is no rejection."""
        if not decisions.has_rejections(db):
            return ""
        current = state.read_state(db)
        epoch, separator, sequence = previous_head.rejections.partition(":")
        start = int(sequence) if separator and epoch == current.epoch else 0
        is_recent = start > 0 and 0 <= current.sequence - start <= MAX_RECENT_CHANGES
        if is_recent and (self._is_verified or self._read_full_list().sequence == start):
            self._is_verified = True
            if current.sequence > start:
                write_rejections(self._blobs, RECENT_REJECTIONS, _list_changes(db, start))
            return previous_head.rejections
        full = self._read_full_list() if start else Rejections()
        if not start <= full.sequence <= current.sequence:
            full = Rejections()
        merged = _list_changes(db, full.sequence)
        changed_ids = set(merged.changed_ids)
        merged.songs.extend(song for song in full.songs if song.id not in changed_ids)
        merged.ClearField("changed_ids")
        write_rejections(self._blobs, REJECTIONS, merged)
        return f"{current.epoch}:{current.sequence}"

    def _read_full_list(self) -> Rejections:
        """Return an empty list with the sequence number 0 if the stored one is damaged."""
        with suppress_reason(Reason.CORRUPT_DATA):
            return read_rejections(self._blobs, REJECTIONS)
        return Rejections()


def _list_changes(db: Connection, start: int) -> Rejections:
    return Rejections(
        songs=iterate_rejections(db, after_sequence=start),
        sequence=state.read_state(db).sequence,
        changed_ids=song_states.list_changed_ids(db, after_sequence=start) if start else (),
    )
