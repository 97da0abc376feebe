"""Rank each attribute's tags by their MA-TDVs (section 3.5)."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from timbrel.common.api.protocols import CooccurApi
from timbrel.common.core.arrays import Array, decode_vector
from timbrel.model.manifest import Model
from timbrel.model.tags import ModelTags
from timbrel.recommend.neighbours import NeighbourLists, Neighbours
from timbrel.v1.cooccur_pb2 import GetDistancesRequest

# With this lower bound, votes still rank tags in a catalogue where no tag is near an anchor.
MIN_CLOSENESS = 0.01


class TdvRanker:
    allows_pretrained_tags = False
    uses_priors = False

    def __init__(self, model: Model, tags: ModelTags, cooccur: CooccurApi) -> None:
        self._version, self._tags, self._cooccur = model.manifest.version, tags, cooccur
        self._anchor_columns = model.manifest.settings["anchor_columns"]

    def get_space_name(self, attribute: str) -> str:
        return attribute

    def score_tags(
        self,
        concept_scores: Array,
        neighbours: Mapping[str, NeighbourLists],
        known_tags: Sequence[Sequence[int]],
        pretrained_outputs: Array | None = None,
        points: Array | None = None,
    ) -> Array:
        scores = np.zeros((len(concept_scores), len(self._tags)))
        codes = _collect_codes(song for space in neighbours.values() for song in space)
        if not len(codes):
            return scores
        request = GetDistancesRequest(model=self._version, tags=codes.tolist())
        tdvs = decode_vector(self._cooccur.get_distances(request).distances).reshape(len(codes), -1)
        for attribute, space in neighbours.items():
            attribute_tdvs = tdvs[:, slice(*self._anchor_columns[attribute])]
            span = self._tags.spans[attribute]
            for song_scores, song_neighbours in zip(scores, space, strict=True):
                if song_neighbours.tags:
                    song_codes, has_tag = _build_tag_matrix(song_neighbours)
                    ranks = rank_by_tdvs(has_tag, attribute_tdvs[codes.searchsorted(song_codes)])
                    in_attribute = (song_codes >= span.start) & (song_codes < span.stop)
                    song_scores[song_codes[in_attribute]] = ranks[in_attribute]
        return scores


def _collect_codes(neighbour_lists: Iterable[Neighbours]) -> Array:
    return np.array(sorted({code for neighbours in neighbour_lists for code in neighbours.tags}))


def _build_tag_matrix(neighbours: Neighbours) -> tuple[Array, Array]:
    """Return the neighbours' distinct tag codes, and the boolean matrix (neighbours, codes)."""
    codes = _collect_codes([neighbours])
    has_tag = np.zeros((len(neighbours.tag_counts), len(codes)), bool)
    rows = np.arange(len(has_tag)).repeat(neighbours.tag_counts)
    has_tag[rows, codes.searchsorted(neighbours.tags)] = True
    return codes, has_tag


def rank_by_tdvs(has_tag: Array, tag_tdvs: Array) -> Array:
    """Score the neighbours' tags from 0 to 1, as votes times closeness to the weighted anchors.

    `has_tag` is boolean, (neighbours, tags), and `tag_tdvs` is (tags, the attribute's anchors).
    """
    anchor_weights = (1 - compute_song_tdvs(has_tag, tag_tdvs)).sum(axis=0)
    closeness = (1 - tag_tdvs) @ anchor_weights / max(anchor_weights.sum(), 1e-9)
    scores: Array = has_tag.mean(axis=0) * np.maximum(closeness, MIN_CLOSENESS)
    return scores


def compute_song_tdvs(has_tag: Array, tag_tdvs: Array) -> Array:
    """Return the songs' MA-TDVs: for each anchor, the distance of the song's nearest tag.

    `has_tag` is boolean, (songs, tags), and `tag_tdvs` is (tags, anchors).
    """
    return np.array([tag_tdvs[tags].min(axis=0, initial=1) for tags in has_tag])
