"""Rank tags by one calibrated probability, from priors, concept scores, votes and co-occurrence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from timbrel.common.api.protocols import CooccurApi
from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.common.storage.artifact import store_as
from timbrel.model.affinity import TagAffinity
from timbrel.model.manifest import Model
from timbrel.model.priors import TagPriors
from timbrel.model.search import TAGGED_SONGS
from timbrel.model.tags import ModelTags
from timbrel.recommend.neighbours import NeighbourLists
from timbrel.recommend.prior_features import (
    PriorCalibration,
    PriorRegression,
    add_prior_features,
    compute_prior_logits,
)
from timbrel.recommend.ranking_features import TagFrequencies, compute_ranking_features
from timbrel.v1.cooccur_pb2 import AssociateRequest


@dataclass(frozen=True)
class BlendWeights:
    """Each is (ranking features + 1, tags).

    The last row is the hinge coefficient. It lowers high probabilities, since annotators omit even
    tags that clearly apply.
    """

    without_known_tags: Array = store_as("unaided")
    with_known_tags: Array = store_as("aided")


class BlendRanker:
    allows_pretrained_tags = True

    def __init__(self, model: Model, tags: ModelTags, cooccur: CooccurApi) -> None:
        self._version, self._cooccur = model.manifest.version, cooccur
        self._frequencies = model.load_arrays("priors", TagFrequencies)
        self._weights = model.load_arrays("blend", BlendWeights)
        self._affinity = model.load_arrays("spread", TagAffinity)
        # Absent in format 1, and in a model of a user's vectors.
        self.uses_priors = model.has_arrays("tag_priors")
        if self.uses_priors:
            self._priors = model.load_arrays("tag_priors", TagPriors)
            self._calibration = model.load_arrays("prior_calibration", PriorCalibration)
            self._regression = model.load_arrays("prior_regression", PriorRegression)

    def get_space_name(self, attribute: str) -> str:
        return TAGGED_SONGS

    def score_tags(
        self,
        concept_scores: Array,
        neighbours: Mapping[str, NeighbourLists],
        known_tags: Sequence[Sequence[int]],
        pretrained_outputs: Array | None = None,
        points: Array | None = None,
    ) -> Array:
        implied_scores: Array | float = 0
        weights = self._weights.without_known_tags[:, None]
        if any(known_tags):
            counts = [len(codes) for codes in known_tags]
            request = AssociateRequest(
                model=self._version, known_tags=chain(*known_tags), known_tag_counts=counts
            )
            response = self._cooccur.associate(request)
            implied_scores = decode_vector(response.implied).reshape(concept_scores.shape)
            has_known_tags = np.array(counts, bool)[:, None]
            weights = np.where(has_known_tags, self._weights.with_known_tags[:, None], weights)
        features = compute_ranking_features(
            self._frequencies,
            self._affinity,
            concept_scores,
            neighbours[TAGGED_SONGS],
            implied_scores,
        )
        if self.uses_priors:
            if pretrained_outputs is not None:
                prior_logits = compute_prior_logits(self._priors, pretrained_outputs)
            elif points is not None:
                prior_logits = self._regression.estimate_logits(points)
            else:
                raise ValueError("A model with priors needs `pretrained_outputs` or `points`.")
            features = add_prior_features(
                features, prior_logits, self._calibration, self._frequencies
            )
        logits = (features * weights[:-1]).sum(axis=0)
        return compute_sigmoid(logits + weights[-1] * compute_logit_hinge(logits))


def compute_logit_hinge(logits: Array) -> Array:
    """Return max(logit + 1, 0), which is positive above a probability of about 0.27."""
    hinge: Array = np.maximum(logits + 1, 0)
    return hinge
