"""An inverted index of the words in artists or in titles."""

import re
from array import array
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise

import numpy as np
import xxhash

from timbrel.common.core.arrays import Array
from timbrel.vocabulary.spelling import split_tag_words

# An entry is the high bits of a token's hash, and a row in the low bits.
_ROW_BITS = 26
_ROW_MASK = (1 << _ROW_BITS) - 1
# Thai, kana and ideographs are written without spaces, so each character counts as a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def split_name_words(text: str) -> list[str]:
    text = text.replace("'", "")
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", ""))
    return split_tag_words(text)


def fold_artist(artist: str) -> str:
    """Return a key that the spellings of `artist` share."""
    return " ".join(split_name_words(artist)).removeprefix("the ")


class NameIndex:
    """Its tokens are words and pairs of adjacent words, by which it finds phrases."""

    def __init__(self, names: Iterable[str]) -> None:
        entries = array("Q")
        for row, name in enumerate(names):
            words = split_name_words(name)
            for token in {*words, *map(" ".join, pairwise(words))}:
                entries.append(_hash_token(token) | row)
        self._entries = np.sort(np.frombuffer(entries, np.uint64))

    def find_rows(self, phrase: str) -> Array:
        words = split_name_words(phrase)
        tokens = map(" ".join, pairwise(words)) if len(words) > 1 else words or [""]
        rows: Array = reduce(np.intersect1d, map(self._find_token_rows, tokens))
        return rows

    def _find_token_rows(self, token: str) -> Array:
        first = np.uint64(_hash_token(token))
        start = self._entries.searchsorted(first)
        stop = self._entries.searchsorted(first | _ROW_MASK, side="right")
        return (self._entries[start:stop] & _ROW_MASK).astype(np.intp)


def _hash_token(token: str) -> int:
    return xxhash.xxh3_64_intdigest(token.encode()) & ~_ROW_MASK
