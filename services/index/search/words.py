"""Read the words of a query's text as tags, artists and titles, with their negations."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Protocol

from timbrel.index.search.query import NameCondition, Query, TagCondition
from timbrel.index.search.tags import QueryTag
from timbrel.model.priors.compounds import NEGATIONS
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.terms import find_term

MAX_TAG_WORDS = 5
MAX_NAME_WORDS = 12
# Each lookup of a word by its meaning may run the text encoder.
MAX_INTERPOLATED_WORDS = 8

_ABSENCES = frozenset({"no", "without", "w/o", "sans", "minus", "zero", "lacking"})
_NEGATIONS = (
    NEGATIONS
    | _ABSENCES
    | frozenset(
        "- nor neither never nothing except excluding exclude avoid avoiding don't dont "
        "isn't aren't doesn't hate skip".split()
    )
)
_MORE, _LESS = frozenset({"more"}), frozenset({"less", "fewer"})
_DISJUNCTIONS, _CONJUNCTIONS = frozenset({"or", "/", "|"}), frozenset({"and", "&", "+"})
_BOUNDARIES = frozenset([*",;.!?()", "but", "yet", "with", "featuring", "feat", "plus"])
_STOP_WORDS = frozenset(
    """a about all also am an any anything are artist as at be bit by can could do either
    everything feel feeling feels find for from get give good great has have i i'd i'm in is it
    it's its just kind kinda like listen listening little looking lot lots made me mood mostly
    much music my need nice of on one ones only overly piece pieces play played playing playlist
    please pretty quite rather really recording recordings should show similar slightly so some
    somebody someone something somewhat song songs sort sound sounding sounds stuff style such
    super tempo than that that's the there these they this those to too track tracks tune tunes
    type very vibe vibes want was way we what when where which while who would you your""".split()
)
# They relate the other words, which a query cannot express. Their nearest terms mean nothing.
_STOP_WORDS |= frozenset(
    """above across after against along around before behind being below between does during each
    even every goes had he her here him his how into near now off onto our out over own per she
    hits lead main prominent
    still them then through under until up upon us were will within""".split()
)
_FUNCTION_WORDS = _NEGATIONS | _MORE | _LESS | _DISJUNCTIONS | _CONJUNCTIONS | _BOUNDARIES
_NOUN_ATTRIBUTES = "genre", "instrument", "vocal"
# A quoted phrase has been replaced by NAME_MARK and its index.
NAME_MARK = "\ue000"
_TOKEN = re.compile(
    rf"{NAME_MARK}\d+|(?<![^\s,(])-(?=[^\s\d-])|\bw/o\b|\b(?:anything|everything|all) but\b"
    rf"|\b(?:other than|rather than|instead of|apart from|free of)\b|\bnothing but\b"
    rf"|[,;!?()/|&+]|\.(?!\w)|[^\s,;.!?()/|&+:\"{NAME_MARK}-]+(?:-free\b)?",
    re.IGNORECASE,
)


class Lexicon(Protocol):
    """What the words of a query can refer to."""

    def find_listed_tag(self, text: str) -> QueryTag | None:
        """Return the tag that a song, the model, the vocabulary or a profile names."""

    def find_scored_tag(self, text: str) -> QueryTag | None:
        """Return a tag whose profile is composed from its words, or is found by their meaning."""

    def has_name(self, phrase: str, field: str) -> bool:
        """Return whether a song's "artist" or "title" contains `phrase`."""


@dataclass(slots=True)
class _Item:
    """A condition, a function word or, with neither, a word that was ignored."""

    word: str = ""
    tag: QueryTag | None = None
    name: NameCondition | None = None
    is_negated: bool = False  # By its own form, as in `drumless`.
    is_comparative: bool = False
    is_interpolated: bool = False


class WordReader:
    """`quoted_names` are the phrases that NAME_MARKs in `text` refer to."""

    def __init__(
        self, text: str, quoted_names: list[NameCondition], lexicon: Lexicon, query: Query
    ) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)
        self._words = [_normalise_token(token) for token in self._tokens]
        self._quoted_names, self._lexicon, self._query = quoted_names, lexicon, query
        self._interpolation_count = 0

    def read_conditions(self) -> None:
        """Add the conditions and the ignored words to the query."""
        items: list[_Item] = []
        index = 0
        while index < len(self._words):
            item, index = self._read_item(index)
            if item:
                items.append(item)
        self._combine_items(items)
        conditions = self._query.tags
        if all(condition.is_optional or condition.is_negated for condition in conditions):
            for condition in conditions:
                condition.is_optional = False

    def _read_item(self, start: int) -> tuple[_Item | None, int]:
        """Return the item at the token `start`, or None for a stop word, and the next index."""
        word = self._words[start]
        if word.startswith(NAME_MARK):
            return _Item(name=self._quoted_names[int(word[1:])]), start + 1
        if word == "by" and (match := self._match_artist(start + 1)):
            return match
        tag, tag_stop = self._match_tag(start)
        if tag and word in _STOP_WORDS and self._match_tag(start + 1) == (tag, tag_stop):
            return None, start + 1
        if match := self._match_phrase(start, min_stop=max(tag_stop + 1, start + 2)):
            return match
        if tag:
            return _Item(tag=tag), tag_stop
        if word in _FUNCTION_WORDS:
            return _Item(word), start + 1
        if word in _STOP_WORDS:
            return None, start + 1
        return self._read_inflection(word) or self._read_unknown_word(start), start + 1

    def _match_tag(self, start: int) -> tuple[QueryTag | None, int]:
        """Return the longest listed tag at `start`, and the index after it."""
        for stop in range(self._find_stop(start, MAX_TAG_WORDS), start, -1):
            words = self._words[start:stop]
            if all(word in _FUNCTION_WORDS or word in _STOP_WORDS for word in words):
                continue
            # Only a term of the lexicon, such as `no wave`, may contain a function word.
            is_term = _is_lexicon_term(words) and not _is_negated_tag(words)
            is_term &= words[-1] not in _FUNCTION_WORDS and words[0][0].isalnum()
            is_candidate = is_term or _FUNCTION_WORDS.isdisjoint(words)
            if is_candidate and (tag := self._lexicon.find_listed_tag(" ".join(words))):
                return tag, stop
        return None, start

    def _match_artist(self, start: int) -> tuple[_Item, int] | None:
        """After `by`, a capitalised name is an artist even if no song has it."""
        last_stop = self._find_stop(start, MAX_NAME_WORDS)
        capitals_stop = next(
            (index for index in range(start, last_stop) if not self._tokens[index][0].isupper()),
            last_stop,
        )
        for stop in range(last_stop, start, -1):
            phrase = " ".join(self._tokens[start:stop])
            if stop == capitals_stop or (
                self._words[stop - 1] not in _FUNCTION_WORDS
                and (stop > start + 1 or self._words[start] not in _STOP_WORDS)
                and self._lexicon.has_name(phrase, "artist")
            ):
                return _Item(name=NameCondition(phrase, "artist")), stop
        return None

    def _match_phrase(self, start: int, *, min_stop: int) -> tuple[_Item, int] | None:
        """Return the longest phrase of an artist or a title that is not made of known words."""
        if self._words[start] in _DISJUNCTIONS | _CONJUNCTIONS or self._words[start] == "-":
            return None
        for stop in range(self._find_stop(start, MAX_NAME_WORDS), min_stop - 1, -1):
            if self._words[stop - 1] in _FUNCTION_WORDS:
                continue
            if not any(map(self._is_unknown, self._words[start:stop])):
                break
            phrase = " ".join(self._tokens[start:stop])
            if any(self._lexicon.has_name(phrase, field) for field in ("artist", "title")):
                return _Item(name=NameCondition(phrase)), stop
        return None

    def _is_unknown(self, word: str) -> bool:
        is_function = word in _FUNCTION_WORDS or word in _STOP_WORDS
        return not is_function and not self._lexicon.find_listed_tag(word)

    def _find_stop(self, start: int, max_words: int) -> int:
        """Return the end of the longest span at `start` with no punctuation or quoted phrase."""
        stop = start
        for word in self._words[start : start + max_words]:
            if word in tuple(",;.!?()|-") or word.startswith(NAME_MARK):
                break
            stop += 1
        return stop

    def _read_inflection(self, word: str) -> _Item | None:
        """Read `calmer`, `happiest`, `drumless`, `vocal-free` and `ballads` by their stems."""
        for suffix in ("er", "est", "less", "-free", "s", "es"):
            if word.endswith(suffix) and len(stem := word.removesuffix(suffix)) > 2:
                is_absence = suffix in ("less", "-free")
                for name in (
                    f"{stem}s" if is_absence else stem,
                    stem,
                    f"{stem}e",
                    *_list_respelled_stems(stem),
                ):
                    tag = self._lexicon.find_listed_tag(name)
                    # A `drummer` is not more drums.
                    if tag and (suffix != "er" or tag.attribute not in ("instrument", "usage")):
                        return _Item(tag=tag, is_negated=is_absence, is_comparative=suffix == "er")
        return None

    def _read_unknown_word(self, index: int) -> _Item:
        """A word on its own is more likely a title's than a word among others is."""
        token, word, lexicon = self._tokens[index], self._words[index], self._lexicon
        is_alone = sum(other not in _STOP_WORDS for other in self._words) == 1
        is_in_title = lexicon.has_name(token, "title")
        if lexicon.has_name(token, "artist") or (is_alone and is_in_title):
            return _Item(name=NameCondition(token))
        for stem in (word, *_list_stems(word)):
            if tag := lexicon.find_listed_tag(_load_paraphrases().get(stem, stem)):
                return _Item(tag=tag)
        self._interpolation_count += 1
        if self._interpolation_count <= MAX_INTERPOLATED_WORDS and (
            tag := lexicon.find_scored_tag(word)
        ):
            return _Item(tag=tag, is_interpolated=True)
        if is_in_title:
            return _Item(name=NameCondition(token))
        self._query.ignored_words.append(token)
        return _Item()

    def _find_qualified_tag(self, tag: QueryTag, previous: TagCondition) -> QueryTag | None:
        head = previous.alternatives[-1]
        is_qualifier = not tag.attribute and head.attribute in _NOUN_ATTRIBUTES
        return self._lexicon.find_listed_tag(f"{tag.name} {head.name}") if is_qualifier else None

    def _add_name(self, name: NameCondition, clause: list[str]) -> None:
        """After `or`, a negation continues. Names cannot be alternatives, so one is ignored."""
        names = self._query.names
        if not names or name.is_negated or _DISJUNCTIONS.isdisjoint(clause):
            names.append(name)
        elif names[-1].is_negated:
            names.append(name._replace(is_negated=True))
        else:
            self._query.ignored_words.append(f"or {name.text}")

    def _combine_items(self, items: list[_Item]) -> None:
        """Apply each function word to the conditions that follow it."""
        prefixes: list[str] = []
        previous: TagCondition | None = None
        for index, item in enumerate(items):
            if item.word:
                prefixes.append(item.word)
                continue
            clause = _select_last_clause(prefixes)
            is_negated = item.is_negated or not _NEGATIONS.isdisjoint(clause)
            if item.name:
                self._add_name(item.name._replace(is_negated=is_negated), clause)
            if not item.tag:
                # In `no xqz drums`, the negation passes over the word that was ignored.
                prefixes, previous = [] if item.name else clause, None
                continue
            following = items[index + 1].tag if index + 1 < len(items) else None
            if (
                not _ABSENCES.isdisjoint(clause)
                and following
                and _is_qualifier(item.tag, following)
            ):
                # `no heavy drums` excludes the compound.
                name = f"{item.tag.name} {following.name}"
                items[index + 1].tag = self._lexicon.find_scored_tag(name) or following
                continue
            if is_negated and previous and not previous.is_negated and not following:
                # In `guitar, not electric`, the word qualifies the tag before it.
                item.tag = self._find_qualified_tag(item.tag, previous) or item.tag
            if previous and previous.is_negated and not previous.is_comparative:
                is_negated |= _is_negation_continued(previous, prefixes, items[index:])
            condition = TagCondition(
                [item.tag],
                is_negated or not _LESS.isdisjoint(clause),
                item.is_comparative or not (_MORE | _LESS).isdisjoint(clause),
            )
            condition.is_optional = item.is_interpolated and not condition.is_negated
            if previous and not is_negated and _is_alternative(previous, prefixes, items[index:]):
                previous.alternatives.append(item.tag)
                previous.is_optional &= condition.is_optional
            else:
                self._query.tags.append(previous := condition)
            prefixes = []


def ends_with_negation(text: str) -> bool:
    """Return whether `text` negates the phrase after it, as `no songs with a` does."""
    return _find_last_word(text) in _NEGATIONS


def ends_with_disjunction(text: str) -> bool:
    return _find_last_word(text) in _DISJUNCTIONS


def _find_last_word(text: str) -> str:
    """Return the last word that is neither a stop word nor `with`, or ''."""
    words = map(_normalise_token, reversed(_TOKEN.findall(text)))
    return next((word for word in words if word not in _STOP_WORDS and word != "with"), "")


def _normalise_token(token: str) -> str:
    word = token.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").strip("'") or ","
    if word == "nothing but":
        return "only"
    return "except" if " " in word else word


def _is_lexicon_term(words: list[str]) -> bool:
    return find_term(compute_tag_key(" ".join(words))) is not None


def _is_negated_tag(words: list[str]) -> bool:
    """`no vocals` is a term, but its negation may extend: `no vocals or bass`."""
    term = find_term(compute_tag_key(" ".join(words[1:])))
    return words[0] in _NEGATIONS and term is not None and term.kind == "vocal"


@cache
def _load_paraphrases() -> dict[str, str]:
    """Return the tag of each word."""
    lines = (files(__package__) / "paraphrases.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split(" = ") for line in lines if not line.startswith("#"))
    return {word: name for name, words in rows for word in words.split()}


def _list_stems(word: str) -> list[str]:
    """Return `twang` for `twangy`, and `strum` for `strummed`."""
    suffixes = "s", "y", "ish", "ing", "ed", "esque"
    stems = [word.removesuffix(suffix) for suffix in suffixes if word.endswith(suffix)]
    return [
        name for stem in stems if len(stem) > 1 for name in (stem, *_list_respelled_stems(stem))
    ]


def _list_respelled_stems(stem: str) -> list[str]:
    """Return `happy` for `happi`, and `sad` for `sadd`."""
    if stem.endswith("i"):
        return [f"{stem[:-1]}y"]
    return [stem[:-1]] if stem[-1] == stem[-2] else []


def _select_last_clause(words: list[str]) -> list[str]:
    """Return the function words after the last boundary. In `nothing with drums` it is none."""
    indices = [index for index, word in enumerate(words) if word in _BOUNDARIES - {"with"}]
    return words[indices[-1] + 1 :] if indices else words


def _is_qualifier(tag: QueryTag, following: QueryTag) -> bool:
    is_noun = tag.attribute in _NOUN_ATTRIBUTES
    return not is_noun and following.attribute in _NOUN_ATTRIBUTES


def _is_alternative(previous: TagCondition, prefixes: list[str], items: list[_Item]) -> bool:
    """Return whether `items[0]` follows an `or`, or a comma in a list that ends with one."""
    if prefixes and _DISJUNCTIONS.issuperset(prefixes[-1:]) and set(prefixes[:-1]) <= {","}:
        return True
    if not _has_same_kind(previous, items[0]):
        return False
    if len(prefixes) == 1 and prefixes[0] in _CONJUNCTIONS:
        # `jazz and blues` asks for songs of each genre, but `piano and violin` for both at once.
        return previous.alternatives[0].attribute in ("genre", "era")
    if prefixes != [","]:
        return False
    words = [item.word for item in takewhile(lambda item: item.word, items[1:])]
    rest = items[1 + len(words) :]
    return bool(rest and rest[0].tag) and _is_alternative(previous, words, rest)


def _is_negation_continued(previous: TagCondition, prefixes: list[str], items: list[_Item]) -> bool:
    """Return whether a negation extends to `items[0]`: `no drums or bass`, `no drums and bass`."""
    is_conjunction = len(prefixes) == 1 and prefixes[0] in _CONJUNCTIONS
    is_alternative = _is_alternative(previous, prefixes, items)
    return is_alternative or (is_conjunction and _has_same_kind(previous, items[0]))


def _has_same_kind(condition: TagCondition, item: _Item) -> bool:
    attributes = {tag.attribute for tag in (condition.alternatives[0], item.tag) if tag}
    return len(attributes) == 1 or attributes == {"instrument", "vocal"}
