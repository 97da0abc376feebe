"""Count a search's results by tag, tempo and key, with one bit set for each value."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from timbrel.common.core.arrays import Array
from timbrel.common.core.musical_keys import KEY_COUNT, format_key
from timbrel.index.search.library import LibrarySnapshot
from timbrel.index.search.matching import Matches, match_interval
from timbrel.index.search.ordering import CAMELOT_POSITIONS
from timbrel.index.search.query import Interval
from timbrel.index.search.table import SearchTable
from timbrel.index.search.tags import QueryTag, SpellingInfo
from timbrel.v1.search_pb2 import Facets

MAX_FACET_TAGS = 256
# Given tags come first, but leave room for the tags that only have scores.
MAX_GIVEN_FACET_TAGS = 160
MAX_TAGS_PER_ATTRIBUTE = 20
# Tempos have two decimals, so these ranges do not overlap.
TEMPO_RANGES = [
    Interval(low, round(high - 0.01, 2))
    for low, high in pairwise([0, *range(60, 181, 10), math.inf])
]
_KEYS = CAMELOT_POSITIONS[:KEY_COUNT].argsort().tolist()

# A caller that sorts or pages asks for the same counts again.
MAX_CACHED_COUNTS = 64


class _BitSets:
    """`matrix` has a row for each of `tags`, then for each range of tempo and each key."""

    def __init__(self, tags: tuple[QueryTag, ...], matrix: Array) -> None:
        self.tags, self.matrix = tags, matrix
        self._counts: dict[int, Array] = {}

    def count_songs(self, mask: Array) -> Array:
        words = _pack_bits(mask)
        key = xxhash.xxh3_128_intdigest(words.data)
        if (counts := self._counts.get(key)) is None:
            counts = np.bitwise_count(self.matrix & words).sum(axis=1, dtype=np.int32)
            if len(self._counts) >= MAX_CACHED_COUNTS:
                self._counts = {}
            self._counts[key] = counts
        return counts


_bit_sets_by_table: WeakKeyDictionary[SearchTable, _BitSets] = WeakKeyDictionary()
_tags_by_snapshot: WeakKeyDictionary[LibrarySnapshot, tuple[QueryTag, ...]] = WeakKeyDictionary()


def count_facets(snapshot: LibrarySnapshot, results: Sequence[Matches]) -> Facets:
    if snapshot not in _tags_by_snapshot:
        _tags_by_snapshot[snapshot] = _select_facet_tags(snapshot)
    tags, facets = _tags_by_snapshot[snapshot], Facets()
    totals = np.zeros(len(tags) + len(TEMPO_RANGES) + KEY_COUNT, int)
    for matches in results:
        totals += _get_bit_sets(matches.table, tags).count_songs(matches.mask)
    counts = iter(totals.tolist())
    listed_counts = Counter[str]()
    for tag, count in sorted(zip(tags, counts, strict=False), key=lambda item: -item[1]):
        listed_counts[tag.attribute] += 1
        if count and listed_counts[tag.attribute] <= MAX_TAGS_PER_ATTRIBUTE:
            facets.tags.add(attribute=tag.attribute, name=tag.name, count=count)
    for interval, count in zip(TEMPO_RANGES, counts, strict=False):
        if count:
            facets.tempos.add(bpm=interval.convert_to_message(), count=count)
    for key, count in zip(_KEYS, counts, strict=True):
        if count:
            facets.keys.add(key=format_key(key), count=count)
    return facets


def _select_facet_tags(snapshot: LibrarySnapshot) -> tuple[QueryTag, ...]:
    resolver, song_counts = snapshot.resolver, Counter[str]()
    infos: dict[str, SpellingInfo] = {}
    for table in snapshot.tables:
        counts = np.diff(table.columns.code_offsets)[::2]
        for index in (-counts).argsort(kind="stable")[: 4 * MAX_FACET_TAGS].tolist():
            info = table.spelling_infos[index]
            if counts[index] and not info.is_blocked:
                song_counts[info.identity] += counts[index]
                infos.setdefault(info.identity, info)
    infos = {key: infos[key] for key, _ in song_counts.most_common(MAX_GIVEN_FACET_TAGS)}
    for name in resolver.list_scored_names(include_priors=snapshot.has_outputs):
        info = resolver.describe_spelling(name, "")
        if len(infos) < MAX_FACET_TAGS and not info.is_blocked:
            infos.setdefault(info.identity, info)
    infos = dict(sorted(infos.items()))
    names = [info.name for info in infos.values()]
    tags = resolver.resolve_tags(names, include_priors=snapshot.has_outputs)
    return tuple(
        replace(tag, name=info.name, attribute=info.attribute or tag.attribute)
        for tag, info in zip(tags, infos.values(), strict=True)
    )


def _get_bit_sets(table: SearchTable, tags: tuple[QueryTag, ...]) -> _BitSets:
    """Only the tags that the table's previous bit sets lack are computed."""
    bit_sets = _bit_sets_by_table.get(table)
    if bit_sets is None or (bit_sets.tags is not tags and bit_sets.tags != tags):
        known = dict(zip(bit_sets.tags, bit_sets.matrix, strict=False)) if bit_sets else {}
        rows = [
            known[tag] if tag in known else _pack_bits(table.compute_levels(tag) >= tag.threshold)
            for tag in tags
        ]
        rows += [_pack_bits(match_interval(table.columns.tempos, span)) for span in TEMPO_RANGES]
        rows += [_pack_bits(table.columns.keys == key) for key in _KEYS]
        bit_sets = _bit_sets_by_table[table] = _BitSets(tags, np.array(rows))
    bit_sets.tags = tags  # An equal tuple, which the next call recognises by its identity.
    return bit_sets


def _pack_bits(mask: Array) -> Array:
    """Return `mask` as 64-bit words."""
    words = np.zeros(-(-len(mask) // 64), np.uint64)
    packed = np.packbits(mask)
    words.view(np.uint8)[: len(packed)] = packed
    return words
