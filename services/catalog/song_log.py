"""Publish the song log, from which the index serves searches, and other calls without a model."""

from collections import deque
from contextlib import suppress
from itertools import batched

from timbrel.catalog.changes import iterate_changes
from timbrel.catalog.db import features, songs, state
from timbrel.catalog.db.database import Connection
from timbrel.common.core.errors import Reason, suppress_reason
from timbrel.common.storage import keys
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.model.song_log import (
    build_segment,
    create_log_version,
    has_song_log,
    iterate_log_segments,
    read_segment,
)
from timbrel.v1.model_pb2 import Change

CHANGES_PER_SEGMENT = 500
# A log is compacted when it has more segments than this, plus one for each 100 songs.
BASE_MAX_SEGMENTS = 16


def publish_song_log(db: Connection, blobs: BlobStore, previous_head: Head) -> str:
    """Bring the log up to date, and return its version for the next head."""
    current = state.read_state(db)
    version = previous_head.song_log if has_song_log(previous_head) else ""
    if version and current.model_version:
        if current.model_version == previous_head.model:
            return version  # The change log continues it.
        version = version if _is_intact(blobs, version) else ""
    segment_keys = blobs.list_keys(keys.format_song_log_prefix(version)) if version else []
    if segment_keys and not previous_head.model and previous_head.sequence == current.sequence:
        return version
    start = None
    if 0 < len(segment_keys) <= BASE_MAX_SEGMENTS + songs.read_max_song_number(db) // 100:
        start = _find_start_sequence(blobs, segment_keys[-1], current.sequence)
    if start is None:
        version, start = create_log_version(), 0
    _write_segments(db, blobs, version, start, current.sequence)
    return version


def delete_replaced_song_logs(blobs: BlobStore, previous_head: Head, head: Head) -> None:
    """Delete every log but that of `head`, which must already be published."""
    if head.song_log != previous_head.song_log:
        prefixes = set(map(keys.get_owner_prefix, blobs.list_keys(keys.SONG_LOGS)))
        for prefix in prefixes - {keys.format_song_log_prefix(head.song_log)}:
            blobs.delete(prefix)


def _is_intact(blobs: BlobStore, version: str) -> bool:
    with suppress(FileNotFoundError), suppress_reason(Reason.CORRUPT_DATA):
        deque(iterate_log_segments(blobs, version, after=0), maxlen=0)
        return True
    return False


def _find_start_sequence(blobs: BlobStore, last_key: str, sequence: int) -> int | None:
    """Return the sequence number to continue the log after, or None if it must be rebuilt.

    The last segment is rewritten while it has capacity, so that small changes add no blobs.
    """
    segment = None
    with suppress_reason(Reason.CORRUPT_DATA):
        segment = read_segment(blobs, last_key)
    if segment is None or segment.end_sequence > sequence:
        return None
    change_count = len(segment.songs) + len(segment.removed_ids) + sequence - segment.end_sequence
    return segment.start_sequence if change_count <= CHANGES_PER_SEGMENT else segment.end_sequence


def _write_segments(db: Connection, blobs: BlobStore, version: str, start: int, end: int) -> None:
    user_feature_ids = features.list_user_feature_ids(db)
    changes = iterate_changes(db, after_sequence=start)
    batches = batched(changes, CHANGES_PER_SEGMENT, strict=False)
    # A log always has a segment, so that an empty log differs from a deleted one.
    batch: tuple[Change, ...] | None = next(batches, ())
    while batch is not None:
        batch_end = batch[-1].sequence if batch else end
        segment = build_segment(batch, user_feature_ids, start=start, end=batch_end)
        blobs.put(keys.format_song_segment_key(version, start), segment.SerializeToString())
        start, batch = batch_end, next(batches, None)
