"""Normalise a tag's text to a key, independently of the lexicon."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

# Only Latin letters lose their accents: in other scripts a mark makes another letter.
_LATIN_ACCENTS = re.compile(r"(?<=[a-z ])[\u0300-\u036f]+")
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)


@dataclass(frozen=True, slots=True)
class Spelling:
    """A tag's original text. `attribute` is set if it came from that attribute's column."""

    text: str
    attribute: str | None = None


class _SeparatorTable(dict[int, str]):
    """A `str.translate` table that maps punctuation to spaces, populated lazily."""

    def __missing__(self, code_point: int) -> str:
        category = unicodedata.category(chr(code_point))
        if category == "Cf" or code_point in _VARIATION_SELECTORS:
            replacement = ""
        elif category[0] in "PZ" or category in ("Cc", "Sk"):
            replacement = " "
        else:
            replacement = chr(code_point)
        return self.setdefault(code_point, replacement)


# `C# minor` is not `C minor`.
_SEPARATORS = _SeparatorTable({ord("&"): " n ", ord("#"): "#", ord("*"): "*", ord("%"): "%"})


def split_tag_words(text: str) -> list[str]:
    """Return the words without case, Latin accents or punctuation; `&` and `and` become `n`."""
    folded = text.lower()
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        folded = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", decomposed))
    words = folded.translate(_SEPARATORS).split() or folded.split() or text.split()
    return ["n" if word == "and" else word for word in words]


def join_words(words: Iterable[str]) -> str:
    """Concatenate `words`, with a space only between digits: `3/4` is not `34`."""
    key = ""
    for word in words:
        key += f" {word}" if key[-1:].isdigit() and word[0].isdigit() else word
    return key


def compute_tag_key(text: str) -> str:
    """Return a key that all spellings of a tag share; it is empty only if `text` is blank."""
    # Most of the lexicon, which each process reads, is one plain word.
    if text.isascii() and text.isalpha() and (word := text.lower()) != "and":
        return word
    return join_words(split_tag_words(text))
