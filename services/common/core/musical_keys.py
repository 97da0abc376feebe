"""Parse and format musical keys.

A key index is the tonic's pitch class (C is 0) for a major key, and 12 more for a minor key.
"""

import re
from functools import lru_cache
from unicodedata import normalize

from timbrel.common.core.errors import Reason, TimbrelError

KEY_COUNT = 24
# Each key has the spelling whose signature has no more accidentals than its enharmonic's.
_MAJOR_TONICS = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_MINOR_TONICS = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "G#", "A", "Bb", "B")
KEY_NAMES = (
    *(f"{tonic} major" for tonic in _MAJOR_TONICS),
    *(f"{tonic} minor" for tonic in _MINOR_TONICS),
)

_PITCH_CLASSES = {"c": 0, "d": 2, "e": 4, "f": 5, "g": 7, "a": 9, "b": 11}
_ACCIDENTALS = {None: 0, "♮": 0, "#": 1, "♯": 1, "sharp": 1, "b": -1, "♭": -1, "flat": -1}
_NAME = re.compile(
    r"(?P<letter>[a-g])[ _-]?(?P<accidental>[#♯b♭♮]|sharp|flat)?[ _:-]?"
    r"(?P<mode>major|minor|maj\.?|min\.?|m)?",
    re.IGNORECASE | re.ASCII,
)
_CODE = re.compile(r"(?P<number>0?[1-9]|1[0-2]) ?(?P<letter>[abdm])", re.IGNORECASE | re.ASCII)
# By a code's letter: the number of C major and A minor, and whether the key is minor.
_CODE_LETTERS = {"a": (8, True), "b": (8, False), "m": (1, True), "d": (1, False)}
# Between the two notations of a value such as `8A - Am`, `Am (8A)` or `Gbm/F#m`.
_NOTATION_SEPARATOR = re.compile(r" - |[/(),]")


@lru_cache(maxsize=1024)
def parse_key(text: str) -> int | None:
    """Return the key index of `text`, or None if it is not a key.

    It reads names (`F# minor`, `G flat min`), ID3 forms (`F#m`; `F#` and `F#M` are major), Camelot
    codes (`11A`), Open Key codes (`4m`), and several of these if they are the same key.
    """
    parts = _NOTATION_SEPARATOR.split(" ".join(normalize("NFKC", text).split()))
    indexes = {_parse_notation(part.strip()) for part in parts if part.strip()}
    return indexes.pop() if len(indexes) == 1 else None


def validate_key(text: str) -> int:
    """Return the key index of a request's `key`, or raise BAD_REQUEST."""
    if (key_index := parse_key(text)) is None:
        raise TimbrelError(
            Reason.BAD_REQUEST,
            "key must be a name such as 'F# minor' or 'Gbm', a Camelot code such as '11A', "
            f"or an Open Key code such as '4m'; got {text[:40]!r}.",
        )
    return key_index


def format_key(key_index: int) -> str:
    """Return a name such as `F# minor`."""
    return KEY_NAMES[key_index]


def format_id3_key(key_index: int) -> str:
    """Return the form of ID3's TKEY frame, such as `F#m` or `Bb`."""
    return KEY_NAMES[key_index].removesuffix(" major").replace(" minor", "m")


def compute_camelot_number(key_index: int) -> int:
    """Return the position on the Camelot wheel, from 1 to 12. Relative keys share one."""
    major_tonic = key_index + 3 * (key_index >= 12)
    return (7 * major_tonic + 7) % 12 + 1


def _parse_notation(text: str) -> int | None:
    if match := _CODE.fullmatch(text):
        origin, is_minor = _CODE_LETTERS[match["letter"].lower()]
        tonic = 7 * (int(match["number"]) - origin) - 3 * is_minor
    elif match := _NAME.fullmatch(text):
        accidental, mode = match["accidental"], match["mode"] or ""
        tonic = _PITCH_CLASSES[match["letter"].lower()]
        tonic += _ACCIDENTALS[accidental and accidental.lower()]
        is_minor = mode == "m" or mode.lower().startswith("min")
    else:
        return None
    return tonic % 12 + 12 * is_minor
