"""The audio hash: a digest of the audio packets, which no tag or file name affects."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import xxhash

from timbrel.audio.container import iterate_chained_streams, open_audio
from timbrel.audio.tag_blocks import BlockKind, FileLayout, find_legacy_range
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError


@dataclass(frozen=True)
class DemuxResult:
    audio_hash: str
    format_name: str  # FFmpeg's name for the container.
    ffmpeg_tags: list[Mapping[str, str]]  # Of the container, then of the stream.


def hash_packets(path: Path, byte_range: range) -> DemuxResult:
    digest = xxhash.xxh3_128()
    byte_count, format_name = 0, ""
    ffmpeg_tags: list[Mapping[str, str]] = []
    for audio in iterate_chained_streams(path, byte_range):
        if audio.declared_seconds > limits.MAX_AUDIO_SECONDS:
            with open_audio(path) as second_reader:
                second_reader.measure_duration()  # Raises if the declared duration is correct.
        format_name = audio.container.format.name
        ffmpeg_tags += audio.container.metadata, audio.stream.metadata
        # The same PCM bytes are different audio at another sample rate.
        digest.update(f"{audio.codec.sample_rate} {audio.codec.channels}".encode())
        for packet in audio.read_packets():
            digest.update(memoryview(packet))
            byte_count += packet.size
    if not byte_count:
        raise TimbrelError(Reason.NOT_AUDIO, "The file's audio stream has no packets.")
    return DemuxResult(digest.hexdigest(), format_name, ffmpeg_tags)


def compute_legacy_hash(path: Path, file: BinaryIO, layout: FileLayout, result: DemuxResult) -> str:
    """Return the hash that catalog format 1 stored for the file; "" if it is equal or absent."""
    legacy_range = find_legacy_range(file)
    leading_kinds = [block.kind for block in layout.leading_blocks]
    # FFmpeg itself skips an MP3's ID3v2 tag, so this common case needs no second pass.
    has_same_start = not leading_kinds or (
        leading_kinds == [BlockKind.ID3V2] and result.format_name == "mp3"
    )
    if has_same_start and legacy_range.stop == layout.container_range.stop:
        return ""
    try:
        legacy_hash = hash_packets(path, legacy_range).audio_hash
    except TimbrelError:
        return ""
    return "" if legacy_hash == result.audio_hash else legacy_hash
