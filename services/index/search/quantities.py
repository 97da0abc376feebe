"""Find the tempos, durations and keys in a query's text."""

import math
import re
from collections.abc import Callable
from functools import partial

from timbrel.common.core.musical_keys import parse_key
from timbrel.index.search.query import ALL_KEYS, MAJOR_KEYS, MINOR_KEYS, Interval, Query
from timbrel.index.search.words import ends_with_disjunction, ends_with_negation
from timbrel.v1.song_pb2 import Descriptors

# The relative width of `120 bpm` and `around 120 bpm`, and of the same for a duration.
TEMPO_TOLERANCES = 0.02, 0.05
DURATION_TOLERANCES = 0.1, 0.15
# `faster` and `longer` exceed the reference song's value by at least this factor.
COMPARISON_FACTOR = 1.05
MAX_SHORT_SECONDS, MIN_LONG_SECONDS = 150, 360
# Two numbers with no unit are a range of tempo if both are in this one.
UNITLESS_TEMPOS = Interval(40, 250)

_NUMBER_WORDS = "one two three four five six seven eight nine ten".split()
_NUMBER = r"\d{1,5}(?:\.\d+)?"
_BPM = r"(?:bpm|beats (?:per|a) minute)\b"
_TIME_UNIT = r"(?:seconds?|secs?|minutes?|mins?|hours?|hrs?)\b"
_COUNT = rf"(?:{_NUMBER}|{'|'.join(_NUMBER_WORDS)}|half an?|an?(?= ))"
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}"
_TIME = rf"(?:{_CLOCK}(?: ?{_TIME_UNIT})?|(?:{_COUNT}[ -]?{_TIME_UNIT} ?(?:and (?=\d))?)+)"
_BELOW = r"under|below|(?:less|slower|shorter|lower) than|up to|at most|max(?:imum)?(?: of)?|<=?|≤"
# After a number, `min` is its unit.
_ABOVE = (
    r"over|above|(?:more|faster|longer|higher) than|at least"
    r"|(?<!\d )min(?:imum)?(?: of)?|>=?|≥"
)
_AROUND = r"around|about|roughly|approx(?:imately|\.)?|near|close to|circa|~|≈"
_RELATION = (
    r"(?P<negation>not? )?"
    rf"(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE})|(?P<around>{_AROUND}))? ?"
)
_SUFFIX = (
    r"(?: ?(?:(?P<at_least>\+|(?:or|and) (?:more|faster|longer|above|over|higher|up)\b)"
    r"|(?P<at_most>(?:or|and) (?:less|slower|shorter|below|under|lower)\b|max\b)"
    r"|(?P<roughly>-?ish\b|or so\b))(?! ?(?:than|\d)))?"
)
_TO = r" ?(?:-|\u2013|\u2014|\.\.|to|and) ?"
_START, _END = r"(?<![\w.:])", r"(?![\w:]|\.\d)"
_TEMPO_LABEL = r"(?:bpm|tempo)(?: of| is|:| ?=)? ?"


def _build_pattern(body: str) -> str:
    """Compiling every pattern takes 50 ms, so `re` compiles and caches only those in use."""
    return f"(?i){_START}{body}"


_DECIMAL_COMMA = _build_pattern(rf"(?<!,)(\d{{1,3}}),(?=\d ?(?:{_BPM}|{_TIME_UNIT}))")
_TEMPO_RANGES = [
    _build_pattern(
        rf"(?:{_TEMPO_LABEL})?(?:between |from )?({_NUMBER})(?: ?bpm)?{_TO}({_NUMBER}) ?{_BPM}"
    ),
    _build_pattern(rf"{_TEMPO_LABEL}(?:between |from )?({_NUMBER})(?:{_TO}|:)({_NUMBER}){_END}"),
]
_TEMPOS = [
    _build_pattern(
        rf"(?:{_TEMPO_LABEL})?{_RELATION}(?P<value>{_NUMBER})(?P<plus>\+)?"
        rf"(?:-?ish)?[ -]?{_BPM}{_SUFFIX}"
    ),
    _build_pattern(rf"{_TEMPO_LABEL}{_RELATION}(?P<value>{_NUMBER})(?P<plus>\+)?{_END}{_SUFFIX}"),
]
_UNITLESS_RANGE = _build_pattern(rf"(?:between |from )?({_NUMBER}){_TO}({_NUMBER}){_END}")
_UNITLESS_TEMPO = _build_pattern(rf"{_RELATION}(?P<value>{_NUMBER})(?P<plus>\+)?{_END}{_SUFFIX}")
_DURATION_RANGE = _build_pattern(
    rf"(?:between |from )?({_TIME}|{_COUNT}){_TO}({_TIME})(?: ?long\b)?"
)
_DURATION = _build_pattern(rf"{_RELATION}(?P<value>{_TIME})(?: ?long\b)?{_SUFFIX}")
_LENGTH = _build_pattern(r"(short|long) (?:songs|tracks|pieces)\b")
_TIME_PART = re.compile(rf"({_COUNT})[ -]?({_TIME_UNIT})?", re.IGNORECASE)

_ACCIDENTAL = r"(?:[#♯b♭]|[ -](?:sharp|flat))"
_NAMED_KEY = (
    rf"(?:[a-g]{_ACCIDENTAL}?[ -]?(?:major|minor|maj|min)|(?:1[0-2]|0?[1-9])[ab]"
    r"|[a-g](?:[#♯♭]m?|[ -](?:sharp|flat))|(?-i:[A-G]bm))(?![\w#])"
)
_ANY_KEY = rf"(?:{_NAMED_KEY}|(?:[a-g]{_ACCIDENTAL}?m?|(?:1[0-2]|[1-9])[dm])(?![\w#']))"
_KEY = re.compile(rf"(?<!\w){_ANY_KEY}", re.IGNORECASE)
_MODE = _build_pattern(
    r"(?:(?:in )?(?:an? |any )?(major|minor)[ -](?:keys?|mode|scale)"
    r"|in (major|minor))\b"
)
# After `in`, a bare letter is a key only as a capital, or at the end of a clause.
_KEYS = _build_pattern(
    rf"(?:(?:in )?(?:the )?key(?: of |: ?| )(?={_ANY_KEY})"
    rf"|in (?=(?-i:[A-G])|{_ANY_KEY}(?:$| ?,))|(?:in )?(?={_NAMED_KEY}))"
    rf"(?P<keys>{_ANY_KEY}(?:(?: or | ?/ ?)(?:in )?{_ANY_KEY})*)"
)
_COMPARISON = _build_pattern(
    r"(?:(?:the )?(?:same|similar) (?:tempo|bpm|speed|key|length|duration)|faster|quicker|slower"
    r"|longer|shorter)\b"
)


_YEAR = r"(?:(?:19|20)\d\d|(?:19|20)?\d0'?s)"
# A year is a tag, so no condition expresses a range of years.
_YEAR_RANGE = _build_pattern(
    rf"(?:(?:before|after|since|until|till|(?:older|newer|earlier|later) than|pre|post)[ -]"
    rf"(?:the )?{_YEAR}|between {_YEAR} and {_YEAR}"
    rf"|(?:from )?{_YEAR} ?(?:-|\u2013|\u2014|\.\.|to) ?{_YEAR}){_END}"
)

type _Reader = Callable[[Query, re.Match[str]], bool]


def extract_quantities(text: str, query: Query, reference: Descriptors) -> str:
    """Restrict `query` by what `text` says, and return `text` with commas in place of that."""
    readers: list[tuple[str, _Reader]] = []
    if has_digit := any(map(str.isdigit, text)):
        text = re.sub(_DECIMAL_COMMA, r"\1.", text)
        readers += [(pattern, _read_tempo_range) for pattern in _TEMPO_RANGES]
        readers += [(pattern, _read_tempo) for pattern in _TEMPOS]
    if re.search(rf"(?i)\d:|{_TIME_UNIT}", text):
        readers += [(_DURATION_RANGE, _read_duration_range), (_DURATION, _read_duration)]
    if has_digit:
        readers += [
            (_UNITLESS_RANGE, _read_unitless_range),
            (_UNITLESS_TEMPO, _read_unitless_tempo),
        ]
    readers += [
        (_LENGTH, _read_length),
        (_MODE, _read_mode),
        (_COMPARISON, partial(_read_comparison, reference)),
        (_KEYS, _read_keys),
    ]
    alternative_keys: set[int] = set()

    def replace_match(read_match: _Reader, match: re.Match[str]) -> str:
        if not read_match(found := Query(), match):
            return match[0]
        prefix = match.string[: match.start()]
        is_negated = bool(match.groupdict().get("negation")) or ends_with_negation(prefix)
        if found.keys is None:
            _apply_interval(query, found, match, is_negated=is_negated)
        elif read_match is _read_keys and not is_negated:
            alternative_keys.update(found.keys)
        else:
            query.restrict_keys(ALL_KEYS - found.keys if is_negated else found.keys)
        return " , "

    for pattern, reader in readers:
        text = re.sub(pattern, partial(replace_match, reader), text)
    if alternative_keys:
        query.restrict_keys(frozenset(alternative_keys))
    query.ignored_words += re.findall(_YEAR_RANGE, text)
    return re.sub(_YEAR_RANGE, " , ", text)


def _apply_interval(query: Query, found: Query, match: re.Match[str], *, is_negated: bool) -> None:
    """Restrict `query` by the tempo or the duration in `found`.

    A query has one interval of each, so a phrase that needs two is reported as ignored.
    """
    interval, previous, restrict = (
        (found.bpm, query.bpm, query.restrict_bpm)
        if found.bpm
        else (found.duration, query.duration, query.restrict_duration)
    )
    low, high = interval or Interval()
    phrase = match[0].removeprefix(match.groupdict().get("negation") or "").strip()
    if is_negated and low and high < math.inf:
        query.ignored_words.append(f"not {phrase}")
    elif is_negated:
        restrict(Interval(high=low) if low else Interval(low=high))
    elif previous and ends_with_disjunction(match.string[: match.start()]):
        query.ignored_words.append(f"or {phrase}")
    else:
        restrict(Interval(low, high))


def _read_tempo_range(query: Query, match: re.Match[str]) -> bool:
    query.restrict_bpm(Interval(*sorted(map(float, match.groups()))))
    return True


def _read_tempo(query: Query, match: re.Match[str]) -> bool:
    query.restrict_bpm(_build_interval(match, float(match["value"]), TEMPO_TOLERANCES))
    return True


def _read_unitless_range(query: Query, match: re.Match[str]) -> bool:
    return all(map(_is_unitless_tempo, match.groups())) and _read_tempo_range(query, match)


def _read_unitless_tempo(query: Query, match: re.Match[str]) -> bool:
    has_relation = match["below"] or match["above"] or match["around"]
    return bool(has_relation) and _is_unitless_tempo(match["value"]) and _read_tempo(query, match)


def _is_unitless_tempo(text: str) -> bool:
    return UNITLESS_TEMPOS.low <= float(text) <= UNITLESS_TEMPOS.high


def _read_duration_range(query: Query, match: re.Match[str]) -> bool:
    first, second = match.groups()
    if match[0].lower().count(" and ") and not match[0].lower().startswith("between"):
        return False  # Such as `2 minutes and 30 seconds`.
    unit = _TIME_PART.findall(second)[-1][1]
    query.restrict_duration(Interval(*sorted([_parse_time(first, unit), _parse_time(second)])))
    return True


def _read_duration(query: Query, match: re.Match[str]) -> bool:
    seconds = _parse_time(match["value"])
    query.restrict_duration(_build_interval(match, seconds, DURATION_TOLERANCES))
    return True


def _read_length(query: Query, match: re.Match[str]) -> bool:
    is_short = match[1].lower() == "short"
    query.restrict_duration(
        Interval(high=MAX_SHORT_SECONDS) if is_short else Interval(low=MIN_LONG_SECONDS)
    )
    return True


def _parse_time(text: str, default_unit: str = "") -> float:
    if clock := re.match(_CLOCK, text):
        return sum(60.0**index * int(part) for index, part in enumerate(clock[0].split(":")[::-1]))
    seconds = 0.0
    for count, unit in _TIME_PART.findall(text.lower()):
        if count[0].isdigit():
            number = float(count)
        else:
            number = _NUMBER_WORDS.index(count) + 1 if count in _NUMBER_WORDS else 1
        unit_seconds = {"s": 1, "h": 3600}.get((unit or default_unit)[:1].lower(), 60)
        seconds += number * unit_seconds / (2 if count.startswith("half") else 1)
    return seconds


def _build_interval(
    match: re.Match[str], value: float, tolerances: tuple[float, float]
) -> Interval:
    groups = match.groupdict()
    is_maximum = groups["below"] or groups["at_most"]
    if is_maximum or groups["above"] or groups["at_least"] or groups.get("plus"):
        return Interval(high=value) if is_maximum else Interval(low=value)
    return _build_tolerance_interval(value, tolerances[bool(groups["around"] or groups["roughly"])])


def _build_tolerance_interval(value: float, tolerance: float) -> Interval:
    return Interval(round(value * (1 - tolerance), 2), round(value * (1 + tolerance), 2))


def _read_mode(query: Query, match: re.Match[str]) -> bool:
    is_major = (match[1] or match[2]).lower() == "major"
    query.restrict_keys(MAJOR_KEYS if is_major else MINOR_KEYS)
    return True


def _read_keys(query: Query, match: re.Match[str]) -> bool:
    keys = {key for text in _KEY.findall(match["keys"]) if (key := parse_key(text)) is not None}
    query.restrict_keys(frozenset(keys))
    return bool(keys)


def _read_comparison(reference: Descriptors, query: Query, match: re.Match[str]) -> bool:
    """Return False if the reference song's value is unknown."""
    word = match[0].lower().split()[-1]
    if word == "key":
        if (key := parse_key(reference.key)) is not None:
            query.restrict_keys(frozenset([key]))
        return key is not None
    if word in ("length", "duration", "longer", "shorter"):
        value, restrict = reference.duration_seconds, query.restrict_duration
        tolerances = DURATION_TOLERANCES
    else:
        value, restrict, tolerances = reference.bpm, query.restrict_bpm, TEMPO_TOLERANCES
    if not value:
        return False
    if word in ("faster", "quicker", "longer"):
        restrict(Interval(low=value * COMPARISON_FACTOR))
    elif word in ("slower", "shorter"):
        restrict(Interval(high=value / COMPARISON_FACTOR))
    else:
        restrict(_build_tolerance_interval(value, tolerances["similar" in match[0].lower()]))
    return True
