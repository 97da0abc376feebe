"""A song's descriptors: the estimates from its features, and the values that outrank them.

The pretrained outputs are applied here and not in the extractors, so that adding tempo and key to
a stored song runs no network, and an encoder that is installed later improves both.
"""

from collections.abc import Mapping
from enum import StrEnum
from math import exp, log

from timbrel.common.core.arrays import decode_vector
from timbrel.common.core.feature_ids import (
    DURATION,
    KEY,
    MSD_TAGS,
    MTT_TAGS,
    TAG_NAMES,
    TEMPO,
    YAMNET_TAGS,
)
from timbrel.common.core.musical_keys import format_key, parse_key
from timbrel.v1.song_pb2 import Descriptors


class Source(StrEnum):
    """In increasing precedence."""

    ESTIMATE = "estimate"
    FILE = "file"
    TABLE = "table"
    PERSON = "person"


# An estimate with less confidence is unreliable.
LOW_CONFIDENCE = 0.3

REQUIRED_FEATURE_IDS = (DURATION, TEMPO, KEY)
OPTIONAL_FEATURE_IDS = (MSD_TAGS, MTT_TAGS, YAMNET_TAGS)

# The change in a tempo's logit for each octave and unit of `compute_pace`.
PACE_WEIGHT = 0.23
# The change in a minor key's logit: a constant, and one for each unit of `compute_minor_evidence`.
MINOR_BIAS, MINOR_WEIGHT = 2.97, 0.38
# The strengths at which a confidence starts to rise from 0, and at which it is not reduced.
PULSE_RANGE = (0.05, 0.16)
TONAL_RANGE = (0.15, 0.4)


def _find_columns(feature_id: str, *names: str) -> list[int]:
    return [TAG_NAMES[feature_id].index(name) for name in names]


_FAST, _SLOW = _find_columns(MTT_TAGS, "fast", "slow")
_SPEECH, _MUSIC = _find_columns(YAMNET_TAGS, "Speech", "Music")
_MINOR_STYLES = _find_columns(MSD_TAGS, "metal", "heavy metal", "Hip-Hop", "electronic", "dance")
_MAJOR_STYLES = _find_columns(MSD_TAGS, "country", "folk", "oldies", "easy listening", "acoustic")


def estimate_descriptors(vectors: Mapping[str, bytes]) -> Descriptors:
    """Return the estimates that a song's vectors, by feature id, allow. Speech has a duration."""
    descriptors = Descriptors()
    if DURATION in vectors:
        descriptors.duration_seconds = round(decode_vector(vectors[DURATION]).item(), 2)
    if _is_speech(vectors):
        return descriptors
    if TEMPO in vectors:
        strength, *values = decode_vector(vectors[TEMPO]).tolist()
        tempos, logits = values[: len(values) // 2], values[len(values) // 2 :]
        slope = PACE_WEIGHT * compute_pace(vectors)
        logits = [x + slope * log(tempo, 2) for x, tempo in zip(logits, tempos, strict=True)]
        index, descriptors.bpm_confidence = _select_best(logits, strength, PULSE_RANGE)
        descriptors.bpm, descriptors.bpm_source = round(tempos[index], 1), Source.ESTIMATE
    if KEY in vectors:
        strength, *logits = decode_vector(vectors[KEY]).tolist()
        minor_shift = MINOR_BIAS + MINOR_WEIGHT * compute_minor_evidence(vectors)
        logits[12:] = [logit + minor_shift for logit in logits[12:]]
        index, descriptors.key_confidence = _select_best(logits, strength, TONAL_RANGE)
        descriptors.key, descriptors.key_source = format_key(index), Source.ESTIMATE
    return descriptors


def set_bpm(descriptors: Descriptors, bpm: float, source: str) -> None:
    """Set a stated tempo, unless it is 0 or the current one has a higher precedence."""
    if bpm and _get_rank(source) >= _get_rank(descriptors.bpm_source):
        descriptors.bpm, descriptors.bpm_confidence, descriptors.bpm_source = bpm, 1, source


def set_key(descriptors: Descriptors, text: str, source: str) -> None:
    """Set a stated key, unless `text` is no key or the current one has a higher precedence."""
    key_index = parse_key(text) if text else None
    if key_index is not None and _get_rank(source) >= _get_rank(descriptors.key_source):
        descriptors.key, descriptors.key_confidence = format_key(key_index), 1
        descriptors.key_source = source


def apply_catalogue_values(descriptors: Descriptors, stored: Descriptors) -> None:
    """Set the values of `stored` that a table or a person gave, which a file does not hold."""
    if _get_rank(stored.bpm_source) > _get_rank(Source.FILE):
        set_bpm(descriptors, stored.bpm, stored.bpm_source)
    if _get_rank(stored.key_source) > _get_rank(Source.FILE):
        set_key(descriptors, stored.key, stored.key_source)


def compute_pace(vectors: Mapping[str, bytes]) -> float:
    """Return the log ratio of musicnn's `fast` to its `slow`, or 0 without them."""
    if MTT_TAGS not in vectors:
        return 0
    outputs = decode_vector(vectors[MTT_TAGS])
    return log((outputs[_FAST] + 1e-3) / (outputs[_SLOW] + 1e-3))


def compute_minor_evidence(vectors: Mapping[str, bytes]) -> float:
    """Return the log ratio of styles that are mostly minor to those mostly major, or 0."""
    if MSD_TAGS not in vectors:
        return 0
    outputs = decode_vector(vectors[MSD_TAGS]).tolist()
    minor, major = (sum(outputs[i] for i in styles) for styles in (_MINOR_STYLES, _MAJOR_STYLES))
    return log((minor + 0.02) / (major + 0.02))


def _is_speech(vectors: Mapping[str, bytes]) -> bool:
    if YAMNET_TAGS not in vectors:
        return False
    outputs = decode_vector(vectors[YAMNET_TAGS])
    return bool(outputs[_SPEECH] > outputs[_MUSIC] + 0.2)


def _select_best(
    logits: list[float], strength: float, strength_range: tuple[float, float]
) -> tuple[int, float]:
    """Return the best index, and its softmax probability scaled by `strength` within its range."""
    best_logit, (low, high) = max(logits), strength_range
    probability = 1 / sum(exp(logit - best_logit) for logit in logits)
    scale = min(max((strength - low) / (high - low), 0), 1)
    return logits.index(best_logit), round(probability * scale, 2)


def _get_rank(source: str) -> int:
    return ("", *Source).index(source)
