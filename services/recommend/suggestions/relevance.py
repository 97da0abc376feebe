"""A relevance model (Lavrenko and Croft, 2001) of the tags that accompany some known tags.

The known tags are taken to be drawn from the tags of one song. Each catalogued song is weighted by
the likelihood of that draw, and a tag's probability is the total weight of the songs that have it.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array

# The share of a known tag's likelihood that goes to songs with related tags, at least.
MIN_SMOOTHING = 0.15
# For a tag on this many songs, half of the remaining share does too.
HALF_SMOOTHING_SONGS = 30
# A pseudo-count in songs, which discounts chance co-occurrences with rare tags.
SHRINKAGE = 20
# Of several known tags, which are correlated, the likelihood has the power count ** -TEMPERING.
TEMPERING = 0.3
# With this many songs that have all the known tags, the weight of each is doubled.
EXACT_MATCH_SONGS = 30
# The cost of a query is bounded by sampling the songs and the known tags.
MAX_SAMPLE_SONGS = 6000
MAX_KNOWN_TAGS = 16


class RelevanceModel:
    """`song_tags` is binary, (songs, tags). Songs without a tag are ignored.

    `label_masks` is (songs, attributes): whether a song's lack of such a tag is informative.
    `priorities` is uniform on [0, 1), (songs,). A sample takes the songs of the lowest values.
    """

    def __init__(self, song_tags: sparse.csr_array, label_masks: Array, priorities: Array) -> None:
        order = priorities.argsort(kind="stable")
        order = order[np.diff(song_tags.indptr)[order] > 0]
        self._original_rows, self._priorities = order, priorities[order]
        self._song_tags = sparse.csr_array(song_tags[order]).astype(np.float32)
        columns = self._song_tags.tocsc()
        self._offsets, self._postings = columns.indptr, columns.indices
        self._label_masks = label_masks[order]
        self.labelled_counts: Array = self._label_masks.sum(axis=0)
        self.song_count = len(order)
        self.tag_counts: Array = np.diff(self._offsets)

    def estimate_probabilities(
        self, known_codes: Sequence[int], excluded_row: int = -1
    ) -> tuple[Array, Array]:
        """Return the probability of each tag, and of each attribute's being labelled.

        Each of `known_codes` must be on a song other than that of `excluded_row`, which is ignored.
        """
        codes = sorted(known_codes, key=lambda code: (self.tag_counts[code], code))
        if len(codes) > MAX_KNOWN_TAGS:
            codes = [
                codes[index] for index in np.linspace(0, len(codes) - 1, MAX_KNOWN_TAGS, dtype=int)
            ]
        rows, multiplicities = self._sample_songs(codes)
        is_included = self._original_rows[rows] != excluded_row
        rows, multiplicities = rows[is_included], multiplicities[is_included]
        songs = self._song_tags[rows]
        lengths, multiplicities = (
            np.diff(songs.indptr)[:, None].astype(np.float32),
            multiplicities[:, None],
        )
        has_known = songs[:, codes].toarray()

        # P(known tag | tag), as (tags, known tags), averaged over each song's other tags.
        conditionals = songs.T @ (has_known * multiplicities)
        conditionals[codes, range(len(codes))] = 0
        conditionals /= self.tag_counts[:, None] + SHRINKAGE
        related = (songs @ conditionals / lengths + 1e-6) ** 2
        exact = has_known / lengths
        for likelihoods in (related, exact):
            likelihoods /= (likelihoods * multiplicities).sum(axis=0)

        rarity = HALF_SMOOTHING_SONGS / (HALF_SMOOTHING_SONGS + self.tag_counts[codes])
        smoothing = MIN_SMOOTHING + (1 - MIN_SMOOTHING) * rarity
        log_weights = np.log((1 - smoothing) * exact + smoothing * related).sum(axis=1)
        weights = np.exp((log_weights - log_weights.max()) * len(codes) ** -TEMPERING)
        weights *= multiplicities[:, 0]
        has_all = has_known.all(axis=1)
        weights[has_all] *= 1 + multiplicities[has_all].sum() / EXACT_MATCH_SONGS
        weights /= weights.sum()
        return songs.T @ weights, weights @ self._label_masks[rows]

    def _sample_songs(self, codes: Sequence[int]) -> tuple[Array, Array]:
        """Return a sample's rows, and the inverses of their inclusion probabilities.

        Each tag of `codes`, and the whole catalogue, contributes its songs of the lowest priority
        values, so a rare tag keeps all its songs.
        """
        if self.song_count <= MAX_SAMPLE_SONGS:
            return np.arange(self.song_count), np.ones(self.song_count, np.float32)
        quota = MAX_SAMPLE_SONGS // (len(codes) + 1)
        thresholds = np.full(self.song_count, self._priorities[quota])
        for code in codes:
            rows = self._postings[self._offsets[code] : self._offsets[code + 1]]
            threshold = self._priorities[rows[quota]] if len(rows) > quota else 1
            thresholds[rows] = np.maximum(thresholds[rows], threshold)
        sample = np.flatnonzero(self._priorities < thresholds)
        return sample, (1 / thresholds[sample]).astype(np.float32)
