"""Every tag set of a file, through mutagen. FFmpeg covers Matroska, RIFF INFO and damaged text."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from io import BytesIO
from pkgutil import resolve_name
from typing import Any, BinaryIO

import av
from mutagen.apev2 import APEBinaryValue, APEv2
from mutagen.id3 import ID3

from timbrel.audio.field_names import FIELD_KEYS, find_field, normalise_key
from timbrel.audio.file_range import FileRangeReader
from timbrel.audio.tag_blocks import BlockKind, FileLayout, TagBlock, read_bytes

# For each FFmpeg demuxer, the mutagen classes that may read its tags. They are imported on use.
CONTAINER_CLASSES = {
    "flac": ("flac:FLAC",),
    "ogg": ("oggvorbis:OggVorbis", "oggopus:OggOpus", "oggflac:OggFLAC", "oggspeex:OggSpeex"),
    "mov": ("mp4:MP4",),
    "asf": ("asf:ASF",),
}
# The same for containers with an ID3v2 chunk.
ID3_CONTAINER_CLASSES = {
    "wav": ("wave:WAVE",),
    "aiff": ("aiff:AIFF",),
    "dsf": ("dsf:DSF",),
    "iff": ("dsdiff:DSDIFF",),
}
# A larger block is skipped by the hash, but not parsed.
MAX_BLOCK_BYTES = 256 << 20
# FFmpeg reads ID3v2 and APE blocks only beside at least 32 bytes of audio: silent AAC frames.
SILENT_AUDIO = 3 * bytes.fromhex("fff15040017ffc01182007")

_ID3_FRAME_IDS = ("TPE1", "TIT2", "TALB", "TCON", "TMOO", "TXXX")


class Priority(IntEnum):
    """A tag set supplies only the fields that every set of higher priority lacks."""

    ID3V1 = 0
    FFMPEG = 1
    FULL = 2


@dataclass(frozen=True)
class TagSet:
    """The raw values of one block or container, by field name. Absent fields are omitted."""

    priority: Priority
    fields: dict[str, list[str]]
    is_id3: bool = False


def read_tag_sets(
    file: BinaryIO, layout: FileLayout, format_name: str, ffmpeg_tags: Iterable[Mapping[str, str]]
) -> list[TagSet]:
    """Return the container's tags, then each block's. Unreadable ones are omitted."""
    tag_sets = _read_container(file, layout.container_range, format_name.partition(",")[0])
    for block in layout.leading_blocks + layout.trailing_blocks:
        if len(block.byte_range) <= MAX_BLOCK_BYTES:
            tag_sets += _read_block(file, block)
    return tag_sets + [_build_tag_set(tags, Priority.FFMPEG) for tags in ffmpeg_tags]


def _read_container(file: BinaryIO, byte_range: range, demuxer: str) -> list[TagSet]:
    # ID3 translation would discard irregular dates, and a genre's text after a line break.
    options = {"translate": False} if demuxer in ID3_CONTAINER_CLASSES else {}
    for class_name in (CONTAINER_CLASSES | ID3_CONTAINER_CLASSES).get(demuxer, ()):
        file_class = resolve_name(f"mutagen.{class_name}")
        with suppress(Exception):  # No fault in the tags may fail the song.
            tags = file_class(FileRangeReader(file, byte_range), **options).tags
            return [_build_tag_set(tags or {}, Priority.FULL)]
    return []


def _read_block(file: BinaryIO, block: TagBlock) -> list[TagSet]:
    if block.kind not in (BlockKind.ID3V2, BlockKind.APE, BlockKind.ID3V1):
        return []
    content = read_bytes(file, block.byte_range.start, len(block.byte_range))
    tag_sets = []
    with suppress(Exception):  # No fault in the tags may fail the song.
        if block.kind == BlockKind.APE:
            return [_build_tag_set(APEv2(BytesIO(content)), Priority.FULL)]
        is_v1 = block.kind == BlockKind.ID3V1
        tags = ID3(BytesIO(content), translate=False, load_v1=is_v1)
        tag_sets.append(_build_tag_set(tags, Priority.ID3V1 if is_v1 else Priority.FULL))
        if all(tags.getall(name) or name.encode() not in content for name in _ID3_FRAME_IDS):
            return tag_sets
    # mutagen discards an ID3 frame, or a whole APE tag, with text that is not valid UTF-8.
    is_trailer = block.kind != BlockKind.ID3V2
    stream = SILENT_AUDIO + content if is_trailer else content + SILENT_AUDIO
    with suppress(av.FFmpegError, OSError), av.open(BytesIO(stream), "r", "aac") as container:
        tag_sets.append(_build_tag_set(container.metadata, Priority.FFMPEG))
    return tag_sets


def _build_tag_set(tags: Any, priority: Priority) -> TagSet:
    """Convert the tags of any mutagen class, or FFmpeg's dictionary."""
    texts: dict[str, list[str]] = {}
    for key in dict.fromkeys(tags.keys()):
        if find_field(name := normalise_key(key)):
            texts.setdefault(name, []).extend(_list_texts(tags[key]))
    fields = {
        field: [text for key in FIELD_KEYS.get(field, [field]) for text in texts.get(key, ())]
        for field in filter(None, map(find_field, texts))
    }
    return TagSet(priority, fields, is_id3=isinstance(tags, ID3))


def _list_texts(value: Any) -> list[str]:
    """Bytes that are not UTF-8 become lone surrogates, as they do in PyAV."""
    if isinstance(value, APEBinaryValue):
        return []
    values = getattr(value, "text", value)  # An ID3 frame has its list in `text`.
    return [
        item.decode(errors="surrogateescape") if isinstance(item, bytes) else str(item)
        for item in (values if isinstance(values, list) else [values])
    ]
