"""Parse a tag with the lexicon: its attribute, its canonical key, and whether it is junk."""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import lru_cache

from timbrel.vocabulary.spelling import compute_tag_key, join_words, split_tag_words
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES, Term, find_term, load_terms

_MAX_TERM_WORDS = 5
_MAX_TAG_WORDS = 6  # A longer tag is a comment, and counts as junk.
_NEGATIONS = frozenset({"no", "non", "not", "without", "anti", "sin", "sem", "sans", "ohne"})
_RATING = re.compile(r"\d+ (out )?of \d+|\b(\d+ ?|one |two |three |four |five )stars?\b|[*★☆]")
_COINED_GENRE = re.compile(r"(.{3,}?)(core|wave|gaze|step|tronica|billy|metal|rock|punk|pop|rap)")


@dataclass(frozen=True, slots=True)
class ParsedTag:
    """The result of `parse_tag`."""

    key: str  # shared by aliases
    kind: str  # one of `terms.KINDS`, or "unknown"
    parts: tuple[Term, ...] = ()

    @property
    def attribute(self) -> str | None:
        return self.kind if self.kind in DEFAULT_ATTRIBUTES else None


def parse_tag(text: str, artists: Container[str] = ()) -> ParsedTag:
    """Parse a term, else an artist, else a compound. `artists` is from `compute_artist_keys`."""
    words = split_tag_words(text)
    key = join_words(words)
    if term := find_term(key):
        return ParsedTag(term.key, term.kind, (term,))
    if key in artists or len(words) > _MAX_TAG_WORDS or _RATING.search(" ".join(words)):
        return ParsedTag(key, "junk")
    return _parse_compound(key, _split_into_terms(words))


@lru_cache(maxsize=16384)
def compute_canonical_key(text: str) -> str:
    """Return a key that aliases share too, such as `female vocalists` and `female vocals`."""
    return parse_tag(text).key


def is_junk(text: str, artists: Container[str] = ()) -> bool:
    """Return whether a tag is an opinion, a private note or an artist. Places are not junk."""
    return parse_tag(text, artists).kind in ("junk", "filler")


def compute_artist_keys(names: Iterable[str]) -> frozenset[str]:
    """Return the tag keys of the artists in `names`, with and without a leading `The`."""
    keys = {compute_tag_key(name.casefold().removeprefix("the ")) for name in names} - {""}
    return frozenset(keys | {f"the{key}" for key in keys})


def _split_into_terms(words: list[str]) -> list[Term]:
    """Match the longest terms greedily from the right, where a compound has its head."""
    parts: list[Term] = []
    end = len(words)
    while end:
        for start in range(max(0, end - _MAX_TERM_WORDS), end):
            if term := find_term(join_words(words[start:end])):
                break
        else:
            term = _parse_coined_genre(words[start]) or Term(words[start], "unknown")
        parts.append(term)
        end = start
    return parts[::-1]


def _parse_coined_genre(word: str) -> Term | None:
    """Return a genre for a known stem and genre suffix: `nerdcore`, but not `encore`."""
    match = _COINED_GENRE.fullmatch(word)
    if match and (stem := find_term(match[1])) and stem.kind not in ("junk", "filler"):
        return Term(stem.key + match[2], "genre")
    return None


def _parse_compound(key: str, parts: list[Term]) -> ParsedTag:
    parts = [part for part in parts if part.kind != "filler"]
    kinds = [part.kind for part in parts]
    if key and (not parts or "junk" in kinds):
        return ParsedTag(key, "junk")
    if any(part.key in _NEGATIONS for part in parts):
        return ParsedTag(key, "unknown")
    if len(parts) == 1 and kinds != ["unknown"]:
        return ParsedTag(parts[0].key, parts[0].kind, (parts[0],))

    head = _find_head_index(parts)
    if head is None:
        return ParsedTag(key, "unknown")
    # With the head last, `rock argentino` is `argentinian rock`.
    ordered = (*parts[:head], *parts[head + 1 :], parts[head])
    compound = join_words(part.key for part in ordered)
    term = load_terms().get(compound, Term(compound, kinds[head]))
    return ParsedTag(term.key, term.kind, ordered)


def _find_head_index(parts: list[Term]) -> int | None:
    """Return the index of the part that sets the attribute: `rock` in `guitar rock`."""
    kinds = [part.kind for part in parts]
    unknown_count = kinds.count("unknown") + kinds.count("topic")
    if unknown_count:
        # One unknown word may qualify a following noun: `pirate metal`, but not `metal pirate`.
        qualifies = unknown_count == 1 and kinds[-1] in ("genre", "instrument", "vocal")
        return len(parts) - 1 if qualifies else None
    for head_kinds in (("genre", "instrument", "vocal", "usage"), ("mood",), ("era",)):
        if indices := [index for index, kind in enumerate(kinds) if kind in head_kinds]:
            return indices[-1]
    return None
