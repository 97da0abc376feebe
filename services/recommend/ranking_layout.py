"""Rank the candidates of several attributes, for many songs, with one integer sort."""

from collections.abc import Mapping

import numpy as np

from timbrel.common.core.arrays import Array

# A sort key holds, from its highest bits: the attribute, the negated score, the candidate index.
# The bits of a non-negative float32 are ordered as its value is.
INDEX_BITS, SCORE_BITS = 22, 31


class RankingLayout:
    """`indices` has each requested attribute's candidates, of which `top_n` or all get a slot."""

    def __init__(
        self, indices: Mapping[str, Array], top_n: int | None, candidate_count: int
    ) -> None:
        self._indices = np.concatenate([np.empty(0, np.int64), *indices.values()])
        self.is_requested = np.zeros(candidate_count, bool)
        self.is_requested[self._indices] = True
        counts = [len(values) for values in indices.values()]
        groups = np.arange(1, len(counts) + 1, dtype=np.int64).repeat(counts)
        self._key_offsets = (((groups << SCORE_BITS) - 1) << INDEX_BITS) + self._indices
        # By attribute, its columns in a ranking and its slots.
        self.ranking_spans: dict[str, slice] = {}
        self.slot_spans: dict[str, slice] = {}
        columns: list[int] = []
        start = 0
        for name, count in zip(indices, counts, strict=True):
            slot_count = min(count, top_n or count)
            self.ranking_spans[name] = slice(start, start + count)
            self.slot_spans[name] = slice(len(columns), len(columns) + slot_count)
            columns += range(start, start + slot_count)
            start += count
        self.slot_columns = np.array(columns, int)

    def rank_candidates(self, scores: Array) -> Array:
        """Return each song's candidate indices, by attribute and then best first.

        `scores` is (songs, candidates), float32 and non-negative.
        """
        keys: Array = scores.take(self._indices, axis=1).view(np.int32).astype(np.int64)
        keys <<= INDEX_BITS
        np.subtract(self._key_offsets, keys, out=keys)
        keys.sort()
        keys &= (1 << INDEX_BITS) - 1
        return keys
