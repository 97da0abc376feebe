"""Checks of callers' values against the limits. Each raises a TimbrelError."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from timbrel.common.core import limits
from timbrel.common.core.arrays import Array
from timbrel.common.core.attributes import normalise_attribute
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.catalog_pb2 import Song
from timbrel.v1.song_pb2 import Features


def validate_count(name: str, value: int, *, default: int, maximum: int) -> int:
    """Return the value of the request field `name`, or `default` if it is 0."""
    if not 0 <= value <= maximum:
        message = f"{name} must be from 1 to {maximum:,}; got {value}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    return value or default


def parse_attributes(names: Iterable[str], valid_attributes: Sequence[str]) -> Sequence[str]:
    """Return a request's distinct attributes in lower case, or all valid ones if it has none."""
    attributes = list(dict.fromkeys(map(normalise_attribute, names)))
    for name in attributes:
        if name not in valid_attributes:
            message = f"{name!r} is not an attribute: try {', '.join(valid_attributes)}."
            raise TimbrelError(Reason.BAD_REQUEST, message)
    return attributes or valid_attributes


def validate_format(subject: str, version: int, latest_version: int) -> None:
    if version > latest_version:
        raise TimbrelError(
            Reason.FORMAT_TOO_NEW,
            f"{subject} has format {version}, and this Timbrel reads up to {latest_version}. "
            "Upgrade Timbrel.",
        )


def validate_audio_size(byte_count: int) -> None:
    if byte_count > limits.MAX_AUDIO_BYTES:
        message = f"The file is larger than {limits.MAX_AUDIO_BYTES / 2**30:g} GiB."
        raise TimbrelError(Reason.AUDIO_TOO_LARGE, message)


def validate_tags(texts: Collection[str], reason: Reason) -> None:
    if len(texts) > limits.MAX_TAGS_PER_SONG:
        message = f"A song may have {limits.MAX_TAGS_PER_SONG:,} tags; got {len(texts):,}."
        raise TimbrelError(reason, message)
    if len(longest := max(texts, key=len, default="")) > limits.MAX_TAG_LENGTH:
        message = f"The tag {longest[:40]!r}... is longer than {limits.MAX_TAG_LENGTH} characters."
        raise TimbrelError(reason, message)


def validate_song(song: Song, attributes: Collection[str]) -> None:
    if not song.id:
        raise TimbrelError(Reason.BAD_SONG, "A song needs an id.")
    texts = (
        song.id,
        song.artist,
        song.title,
        song.album,
        song.descriptors.key,
        *(tag.user for tag in song.tags),
    )
    if (length := max(map(len, texts))) > limits.MAX_TEXT_LENGTH:
        message = (
            f"An id, artist, title, album, key or user may have {limits.MAX_TEXT_LENGTH:,} "
            f"characters; got {length:,}."
        )
        raise TimbrelError(Reason.BAD_SONG, message)
    if not 0 <= song.descriptors.bpm <= limits.MAX_BPM:
        message = f"bpm must be from 0 to {limits.MAX_BPM}; got {song.descriptors.bpm}."
        raise TimbrelError(Reason.BAD_SONG, message)
    for tag in song.tags:
        validate_attribute(tag.attribute, attributes, Reason.BAD_SONG)


def validate_attribute(name: str, attributes: Collection[str], reason: Reason) -> None:
    """The empty `name` of a free tag is valid."""
    if name and name not in attributes:
        message = f"{name[:40]!r} is not an attribute: try {', '.join(attributes)}."
        raise TimbrelError(reason, message)


def validate_vector(features: Features, dimensions: int | None) -> Array:
    """Return a caller's vector. `dimensions` is the known length for its feature id, if any."""
    vector = np.asarray(features.values, np.float32)
    if dimensions is not None and len(vector) != dimensions:
        problem = f"has {len(vector)} values, but {features.feature_id!r} has {dimensions}"
    elif not 0 < len(vector) <= limits.MAX_DIMENSIONS:
        problem = f"must have from 1 to {limits.MAX_DIMENSIONS:,} values; got {len(vector):,}"
    elif not np.abs(vector).max() <= limits.MAX_MAGNITUDE:
        problem = f"has a value that is not a number, or is beyond {limits.MAX_MAGNITUDE:g}"
    else:
        return vector
    raise TimbrelError(Reason.BAD_VECTOR, f"The vector {problem}.")
