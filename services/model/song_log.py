"""The song log: every song's names, tags, descriptors and pretrained outputs, by column.

A log has a random version. Its segments are keyed by the sequence number that they start after,
and a later segment overrides an earlier one. Only the last is ever rewritten. While there is a
model, the log is updated only when the model changes, and the change log continues it.
"""

import uuid
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from google.protobuf.message import DecodeError

from timbrel.common.core.arrays import decode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.feature_ids import EMBEDDING, TAG_NAMES
from timbrel.common.core.validation import validate_format
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_changes, read_head
from timbrel.common.storage.keys import format_song_log_prefix, format_song_segment_key
from timbrel.model.pretrained import PRETRAINED_DTYPE
from timbrel.v1.model_pb2 import Change, SongSegment

FORMAT = 2
# The audio feature by which similar songs are found without a model.
SIMILARITY_FEATURE_ID = EMBEDDING


def create_log_version() -> str:
    return f"{FORMAT}-{uuid.uuid4().hex}"


def has_song_log(head: Head) -> bool:
    """Return whether `head` names a log of this format."""
    return head.song_log.startswith(f"{FORMAT}-")


def build_segment(
    changes: Iterable[Change], user_feature_ids: Collection[str], *, start: int, end: int
) -> SongSegment:
    """Return the segment of `changes`, whose sequence numbers are in (`start`, `end`]."""
    segment = SongSegment(format=FORMAT, start_sequence=start, end_sequence=end)
    vectors: dict[str, dict[int, bytes]] = defaultdict(dict)
    codes: dict[tuple[str, str], int] = {}
    for change in changes:
        if change.removed:
            segment.removed_ids.append(change.song.id)
            continue
        for feature_id, vector in change.vectors.items():
            if feature_id in (SIMILARITY_FEATURE_ID, *TAG_NAMES, *user_feature_ids):
                vectors[feature_id][len(segment.songs)] = vector
        segment.songs.append(change.song)
        segment.details.add(
            descriptors=change.descriptors if change.HasField("descriptors") else None,
            path=change.path,
            audio_hash=change.audio_hash,
            year=change.year,
        )
        tags = [codes.setdefault((tag.text, tag.attribute), len(codes)) for tag in change.tags]
        for tag in change.rejected_tags:
            tags.append(~codes.setdefault((tag.text, tag.attribute), len(codes)))
        segment.tags.extend(tags)
        segment.tag_counts.append(len(tags))
    for text, attribute in codes:
        segment.spellings.add(text=text, attribute=attribute)
    for feature_id, by_row in vectors.items():
        block, values = segment.blocks[feature_id], b"".join(by_row.values())
        block.rows.extend(by_row)
        if feature_id in TAG_NAMES:
            values = decode_vector(values).astype(PRETRAINED_DTYPE).tobytes()
        block.values = values
    return segment


def read_segment(blobs: BlobStore, key: str) -> SongSegment:
    try:
        segment = SongSegment.FromString(blobs.get(key))
    except DecodeError:
        segment = SongSegment()
    if not segment.format:
        raise _make_corruption_error(key)
    validate_format("The song log", segment.format, FORMAT)
    return segment


def iterate_log_segments(blobs: BlobStore, version: str, *, after: int) -> Iterator[SongSegment]:
    """Yield the segments with changes after the sequence number `after`. The first may overlap.

    Raise CORRUPT_DATA if one is damaged or missing, and FileNotFoundError if the log is deleted.
    """
    prefix = format_song_log_prefix(version)
    if not (keys := blobs.list_keys(prefix)):
        raise FileNotFoundError(prefix)
    first_index = max(0, bisect_right(keys, format_song_segment_key(version, after)) - 1)
    for key in keys[first_index:]:
        segment = read_segment(blobs, key)
        if segment.start_sequence > after:
            raise _make_corruption_error(prefix)
        if segment.end_sequence > after:
            after = segment.end_sequence
            yield segment


def iterate_song_segments(
    blobs: BlobStore, head: Head, *, after: int, previous_model: str = ""
) -> Iterator[SongSegment]:
    """Yield every change after the sequence number `after`, from the song log and the change log.

    Apply each segment's `removed_ids` and then its `songs`, and continue after its `end_sequence`.
    `previous_model` is that of the head which was last read up to, and saves reading the song log.
    After a restore, which changes `head.epoch`, start again from 0.
    """
    if after >= head.sequence:
        return
    if not head.model or head.model != previous_model:
        for segment in _follow_log(blobs, head, after):
            after = segment.end_sequence
            yield segment
    for changes in read_changes(blobs, after=after) if head.model else ():
        yield build_segment(changes, (), start=after, end=changes[-1].sequence)
        after = changes[-1].sequence


def iterate_song_tags(segment: SongSegment) -> Iterator[list[int]]:
    """Yield the indices in `segment.spellings` of each song's tags in effect."""
    tags = iter(segment.tags[:])
    for count in segment.tag_counts:
        yield [index for index in islice(tags, count) if index >= 0]


def _follow_log(blobs: BlobStore, head: Head, after: int) -> Iterator[SongSegment]:
    """As `iterate_log_segments`, but continue in the new log if a compaction replaces it."""
    if not has_song_log(head):
        message = "The catalog has not published its songs yet. Upgrade it, or start it once."
        raise TimbrelError(Reason.UNAVAILABLE, message)
    try:
        for segment in iterate_log_segments(blobs, head.song_log, after=after):
            after = segment.end_sequence
            yield segment
        error = None
    except FileNotFoundError:
        error = _make_corruption_error(format_song_log_prefix(head.song_log))
    except TimbrelError as caught_error:
        error = caught_error
    # A log that is still the head's was complete when it was listed.
    if (current_head := read_head(blobs)).song_log != head.song_log:
        yield from _follow_log(blobs, current_head, after)
    elif error:
        raise error


def _make_corruption_error(key: str) -> TimbrelError:
    message = f"The blob store's {key} is damaged. Run `timbrel train`, which rebuilds it."
    return TimbrelError(Reason.CORRUPT_DATA, message)
