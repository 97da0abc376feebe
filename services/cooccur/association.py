"""Tag affinities and pointwise mutual information (PMI), from co-occurrence counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as
from timbrel.model.affinity import TagAffinity

# A pseudo-count in songs, which discounts chance co-occurrences of rare tags.
SHRINKAGE = 2


@dataclass(frozen=True)
class TagPmi:
    """`anchors` holds tag codes, and `information` is (anchors, tags)."""

    anchors: Array = store_as("anchors")
    information: Array = store_as("information")

    @cached_property
    def _rows(self) -> dict[int, int]:
        return {tag: row for row, tag in enumerate(self.anchors.tolist())}

    def compute_implied_scores(self, known_tags: Sequence[Sequence[int]]) -> Array:
        """Return (songs, tags): each tag's PMI with each song's `known_tags`.

        Known tags are correlated, so their sum is divided by the square root of their count.
        """
        scores = np.empty((len(known_tags), self.information.shape[1]), self.information.dtype)
        for song, codes in enumerate(known_tags):
            rows = [self._rows[code] for code in codes if code in self._rows]
            scores[song] = self.information[rows].sum(axis=0) / max(len(rows), 1) ** 0.5
        return scores


def compute_associations(
    cooccurrence_counts: Array, tag_counts: Array, anchors: Array, song_count: int
) -> tuple[TagAffinity, TagPmi]:
    """Build from f(tag, anchor) as (tags, anchors), f(tag), and the number of tagged songs."""
    song_count = max(song_count, 1)
    observed = cooccurrence_counts.T.astype(np.float32)
    frequencies = (tag_counts / song_count).astype(np.float32)
    deviations = np.sqrt(frequencies * (1 - frequencies) + 1 / song_count)
    expected = song_count * np.outer(frequencies[anchors], frequencies)

    correlation = (observed - expected) / (song_count * np.outer(deviations[anchors], deviations))
    affinity = (correlation.clip(0) * observed / (observed + SHRINKAGE)) ** 2
    information = np.log((observed + SHRINKAGE) / (expected + SHRINKAGE))
    for table in (affinity, information):
        table[np.arange(len(anchors)), anchors] = 0
    weights = affinity / (affinity.sum(axis=0) + 1e-3) / deviations[anchors, None]
    return TagAffinity(anchors, weights), TagPmi(anchors, information)
