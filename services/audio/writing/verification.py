"""Check a rewritten file with the readers that `add` uses, before it replaces the original."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import xxhash

from timbrel.audio.container import open_audio
from timbrel.audio.hashing import DemuxResult, hash_packets
from timbrel.audio.provenance import compute_value_key
from timbrel.audio.tag_blocks import read_layout
from timbrel.audio.tag_fields import read_provenance
from timbrel.audio.tags import TagSet, read_tag_sets
from timbrel.audio.writing.editing import FIELD_GROUPS, TagEditor, parse_text
from timbrel.audio.writing.splices import Splice
from timbrel.audio.writing.tag_file import TagFile
from timbrel.common.core.errors import Reason, TimbrelError

# More splices than this lie between audio packets: renumbered Ogg pages, or MP4 fragments.
MAX_HEADER_SPLICES = 4
BOUNDARY_PACKET_COUNT = 4


def verify_file(
    path: Path,
    file: BinaryIO,
    original: TagFile,
    splices: Sequence[Splice],
    editor: TagEditor,
    audio_hash: str,
) -> None:
    """Raise WRITE_NOT_VERIFIED unless the audio is the same, and the editor's changes are read."""
    layout, old_range = read_layout(file), original.container_range
    shift = sum(s.size_change for s in splices if s.byte_range.stop <= old_range.start)
    expected_range = range(old_range.start + shift, old_range.stop + shift)
    format_name, ffmpeg_tags = "", list[Mapping[str, str]]()
    # The audio hash depends only on the container's bytes, so a plain copy of them has the same.
    if original.is_container_modified() or layout.container_range != expected_range:
        unspliced_size = path.stat().st_size - sum(splice.size_change for splice in splices)
        has_same_body = (
            len(splices) <= MAX_HEADER_SPLICES and unspliced_size == original.path.stat().st_size
        )
        try:
            result = _hash_boundaries(path, layout.container_range)
            is_same = (
                has_same_body
                and result.audio_hash == _hash_boundaries(original.path, old_range).audio_hash
            ) or _has_same_packets(path, layout.container_range, original, audio_hash)
        except TimbrelError as error:
            raise _make_error("would not be readable") from error
        if not is_same:
            raise _make_error("would not have the same audio")
        format_name, ffmpeg_tags = result.format_name, result.ffmpeg_tags
    _verify_tags(read_tag_sets(file, layout, format_name, ffmpeg_tags), editor)


def _hash_boundaries(path: Path, byte_range: range) -> DemuxResult:
    """Hash the duration, and the first and last packets. A wrong header or offset changes these."""
    with open_audio(path, byte_range) as audio:
        digest = xxhash.xxh3_128(str(audio.declared_seconds).encode())
        packets = list(islice(audio.read_packets(), BOUNDARY_PACKET_COUNT))
        if audio.seek_to(audio.declared_seconds - 1):
            packets += deque(audio.read_packets(), 1)
        for packet in packets:
            digest.update(memoryview(packet))
        tags: list[Mapping[str, str]] = [audio.container.metadata, audio.stream.metadata]
        return DemuxResult(digest.hexdigest(), audio.container.format.name, tags)


def _has_same_packets(path: Path, byte_range: range, original: TagFile, audio_hash: str) -> bool:
    # The catalog's `audio_hash` may be that of another version of FFmpeg.
    new_hash = hash_packets(path, byte_range).audio_hash
    return (
        new_hash == audio_hash
        or new_hash == hash_packets(original.path, original.container_range).audio_hash
    )


def _verify_tags(tag_sets: list[TagSet], editor: TagEditor) -> None:
    if read_provenance(tag_sets).suggested != editor.provenance.suggested:
        raise _make_error("would not record which values are suggestions")
    for field, change in editor.changes.items():
        keys = {
            compute_value_key(field, value)
            for tag_set in tag_sets
            for name in FIELD_GROUPS.get(field, (field,))
            for text in tag_set.fields.get(name, ())
            for value in parse_text(name, text, tag_set.is_id3)
        }
        for value in change.added + change.suggested:
            if compute_value_key(field, value) not in keys:
                raise _make_error(f"would lack the {field} {value!r}")
        for value in change.removed:
            if compute_value_key(field, value) in keys:
                raise _make_error(f"would keep the {field} {value!r}")


def _make_error(problem: str) -> TimbrelError:
    message = f"The rewritten file {problem}. Its tags or headers are probably damaged."
    return TimbrelError(Reason.WRITE_NOT_VERIFIED, message)
