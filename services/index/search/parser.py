"""Validate a SongQuery, and parse its text and fields into a query object."""

import re
from collections.abc import Sequence

from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.musical_keys import validate_key
from timbrel.common.core.validation import validate_tags
from timbrel.index.search.library import LibrarySnapshot
from timbrel.index.search.names import split_name_words
from timbrel.index.search.quantities import extract_quantities
from timbrel.index.search.query import Interval, NameCondition, Query, TagCondition
from timbrel.index.search.tags import QueryTag
from timbrel.index.search.words import NAME_MARK, WordReader
from timbrel.v1.search_pb2 import Range, SongQuery
from timbrel.v1.song_pb2 import Descriptors

_QUOTED = r'["“”„«]([^"“”»]*)["“”»]'
_NAME = re.compile(
    rf"(?:\b(?P<label>artist:|title:|by |called |titled |named ) ?)?{_QUOTED}"
    r"|\b(?P<bare_label>artist:|title:) ?(?P<word>[^\s,]+)",
    re.IGNORECASE,
)
_ARTIST_LABELS = "artist:", "by "


class LibraryLexicon:
    def __init__(self, snapshot: LibrarySnapshot) -> None:
        self._snapshot, self._resolver = snapshot, snapshot.resolver
        self.attributes = snapshot.resolver.vocabulary.attributes

    def resolve_tags(self, names: Sequence[str]) -> list[QueryTag]:
        return self._resolver.resolve_tags(names, include_priors=self._snapshot.has_outputs)

    def is_given(self, identity: str) -> bool:
        return any(table.has_tag(identity) for table in self._snapshot.tables)

    def find_listed_tag(self, text: str) -> QueryTag | None:
        if self._resolver.is_listed(text) or self.is_given(self._resolver.identify_tag(text)):
            return self.resolve_tags([text])[0]
        return None

    def find_scored_tag(self, text: str) -> QueryTag | None:
        (tag,) = self.resolve_tags([text])
        return tag if tag.is_scored else None

    def has_name(self, phrase: str, field: str) -> bool:
        tables = zip(self._snapshot.tables, self._snapshot.masks, strict=True)
        return any(mask[table.find_name_rows(phrase, field)].any() for table, mask in tables)


def parse_query(message: SongQuery, lexicon: LibraryLexicon, reference: Descriptors) -> Query:
    """`reference` has the reference song's descriptors, and is empty without one."""
    _validate_sizes(message)
    query = Query()
    if message.text:
        _parse_text(message.text, query, lexicon, reference)
    for names, is_negated in ((message.tags, False), (message.excluded_tags, True)):
        tags = lexicon.resolve_tags([name.strip() for name in names if name.strip()])
        query.tags += [TagCondition([tag], is_negated) for tag in tags]
    if message.HasField("bpm"):
        query.restrict_bpm(_validate_range("bpm", message.bpm))
    if message.HasField("duration_seconds"):
        query.restrict_duration(_validate_range("duration_seconds", message.duration_seconds))
    if message.keys:
        query.restrict_keys(frozenset(map(validate_key, message.keys)))
    _validate_count("tags", sum(len(condition.alternatives) for condition in query.tags))
    _validate_count("names", len(query.names))
    return query


def _parse_text(text: str, query: Query, lexicon: LibraryLexicon, reference: Descriptors) -> None:
    quoted_names: list[NameCondition] = []

    def replace_name(match: re.Match[str]) -> str:
        label, phrase = (
            (match["label"] or match["bare_label"] or "").lower(),
            match[2] or match["word"],
        )
        if not phrase or not split_name_words(phrase):
            return " "
        field = "artist" if label in _ARTIST_LABELS else "title" if label else ""
        quoted_names.append(NameCondition(phrase.strip(), field))
        return f"{NAME_MARK}{len(quoted_names) - 1} "

    text = " ".join(text.replace(NAME_MARK, " ").split())
    remainder = extract_quantities(_NAME.sub(replace_name, text), query, reference)
    # In `genre:jazz`, the label adds nothing.
    attributes = "|".join(map(re.escape, ["tag", *lexicon.attributes]))
    remainder = re.sub(rf"(?i)\b(?:{attributes}):", "", remainder)
    WordReader(remainder, quoted_names, lexicon, query).read_conditions()
    if not query.has_conditions and any(
        lexicon.has_name(text, name) for name in ("artist", "title")
    ):
        # A name may consist of stop words, as `The Who` does.
        query.names, query.ignored_words = [NameCondition(text)], []


def _validate_sizes(query: SongQuery) -> None:
    if len(query.text) > limits.MAX_QUERY_LENGTH:
        message = f"text may have {limits.MAX_QUERY_LENGTH:,} characters; got {len(query.text):,}."
        raise TimbrelError(Reason.QUERY_TOO_LARGE, message)
    _validate_count("tags", len(query.tags) + len(query.excluded_tags))
    validate_tags([*query.tags, *query.excluded_tags], Reason.BAD_REQUEST)


def _validate_count(subject: str, count: int) -> None:
    if count > limits.MAX_QUERY_TERMS:
        message = f"A query may have {limits.MAX_QUERY_TERMS} {subject}; got {count}."
        raise TimbrelError(Reason.QUERY_TOO_LARGE, message)


def _validate_range(name: str, value: Range) -> Interval:
    interval = Interval(value.min, value.max) if value.max else Interval(value.min)
    if not 0 <= interval.low <= interval.high:
        message = f"{name} needs 0 <= min <= max; got min={value.min:g} and max={value.max:g}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    return interval
