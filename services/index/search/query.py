"""The query object: the conditions that a SongQuery's text and fields amount to."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from timbrel.common.core.musical_keys import KEY_COUNT, format_key
from timbrel.index.search.tags import QueryTag
from timbrel.v1 import search_pb2 as pb

MAJOR_KEYS, MINOR_KEYS = frozenset(range(12)), frozenset(range(12, KEY_COUNT))
ALL_KEYS = MAJOR_KEYS | MINOR_KEYS


class Interval(NamedTuple):
    """Includes both bounds. It is empty if `low` exceeds `high`."""

    low: float = 0
    high: float = math.inf

    def intersect(self, other: Interval | None) -> Interval:
        return Interval(max(self.low, other.low), min(self.high, other.high)) if other else self

    def convert_to_message(self) -> pb.Range:
        return pb.Range(min=self.low, max=self.high if self.high < math.inf else 0)


@dataclass(slots=True)
class TagCondition:
    alternatives: list[QueryTag]
    is_negated: bool = False
    is_comparative: bool = False
    is_optional: bool = False  # It affects the rank only.


class NameCondition(NamedTuple):
    text: str
    field: str = ""  # "artist", "title", or "" for either.
    is_negated: bool = False


@dataclass(slots=True)
class Query:
    tags: list[TagCondition] = field(default_factory=list)
    names: list[NameCondition] = field(default_factory=list)
    bpm: Interval | None = None
    duration: Interval | None = None
    keys: frozenset[int] | None = None
    ignored_words: list[str] = field(default_factory=list)
    needs_files: bool = False

    def restrict_bpm(self, interval: Interval) -> None:
        self.bpm = interval.intersect(self.bpm)

    def restrict_duration(self, interval: Interval) -> None:
        self.duration = interval.intersect(self.duration)

    def restrict_keys(self, keys: frozenset[int]) -> None:
        self.keys = keys if self.keys is None else keys & self.keys

    @property
    def has_conditions(self) -> bool:
        return bool(self.tags or self.names or self.bpm or self.duration) or self.keys is not None

    def convert_to_message(self) -> pb.ParsedQuery:
        message = pb.ParsedQuery(ignored_words=dict.fromkeys(self.ignored_words))
        phrases = message.conditions
        for condition in self.tags:
            names = [tag.name for tag in condition.alternatives]
            negated, comparative = condition.is_negated, condition.is_comparative
            optional = condition.is_optional
            message.tags.add(
                names=names, negated=negated, comparative=comparative, optional=optional
            )
            prefix = ("less " if negated else "more ") if comparative else "not " * negated
            phrases.append("preferably " * optional + prefix + " or ".join(names))
        for text, name_field, negated in self.names:
            message.names.add(text=text, field=name_field, negated=negated)
            phrases.append(f'{"not " * negated}{name_field or "artist or title"} "{text}"')
        if self.bpm:
            message.bpm.CopyFrom(self.bpm.convert_to_message())
            phrases.append(_format_interval(self.bpm, "bpm"))
        if self.keys is not None:
            message.keys.extend(map(format_key, sorted(self.keys)))
            phrases.append(_format_keys(self.keys))
        if self.duration:
            message.duration_seconds.CopyFrom(self.duration.convert_to_message())
            phrases.append(_format_interval(self.duration, "seconds"))
        return message


def _format_interval(interval: Interval, unit: str) -> str:
    low, high = (f"{round(bound, 1):g}" for bound in interval)
    if interval.high == math.inf:
        return f"at least {low} {unit}"
    return f"{low}-{high} {unit}" if interval.low else f"at most {high} {unit}"


def _format_keys(keys: frozenset[int]) -> str:
    if keys in (MAJOR_KEYS, MINOR_KEYS):
        return "in a major key" if keys == MAJOR_KEYS else "in a minor key"
    prefix, listed = ("not in", ALL_KEYS - keys) if len(keys) > 12 else ("in", keys)
    return f"{prefix} {' or '.join(map(format_key, sorted(listed))) or 'no key'}"
