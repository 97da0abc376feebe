"""A file's audio hash and tags, read without decoding. Importing this does not load PyAV."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class AudioMetadata:
    """`audio_hash` survives retagging and moving. A field that the file lacks is empty or 0."""

    audio_hash: str
    artist: str = ""  # Several are joined by "; ".
    title: str = ""
    genres: tuple[str, ...] = ()  # Followed by the sub-genres in STYLE.
    moods: tuple[str, ...] = ()
    # The tags of the other attributes, by the field names of `tags.get_attribute_field`.
    custom_tags: dict[str, list[str]] = field(default_factory=dict)
    album: str = ""
    year: int = 0
    bpm: float = 0
    key: str = ""  # In the file's own notation, such as "F#m" or "11A".
    # The hash that catalog format 1 stored for this file, if it differs from `audio_hash`.
    legacy_audio_hash: str = ""


def read_metadata(path: Path) -> AudioMetadata:
    from timbrel.audio.file_range import open_audio_file
    from timbrel.audio.hashing import compute_legacy_hash, hash_packets
    from timbrel.audio.tag_blocks import read_layout
    from timbrel.audio.tag_fields import merge_fields
    from timbrel.audio.tags import read_tag_sets

    with open_audio_file(path) as file:
        layout = read_layout(file)
        result = hash_packets(path, layout.container_range)
        tag_sets = read_tag_sets(file, layout, result.format_name, result.ffmpeg_tags)
        return AudioMetadata(
            result.audio_hash,
            legacy_audio_hash=compute_legacy_hash(path, file, layout, result),
            **merge_fields(tag_sets),
        )
