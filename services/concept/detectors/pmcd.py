"""PMCD's pairwise classifiers. A song's point is its MA-FMSV, so there are no separate scores."""

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.concept.fmsv import PairClassifiers
from timbrel.model.manifest import Model


class PmcdDetector:
    def __init__(self, model: Model) -> None:
        self._classifiers = model.load_arrays("classifiers", PairClassifiers)

    def embed_features(self, features: Array) -> Array:
        return self._classifiers.compute_memberships(features)

    def score_concepts(self, points: Array) -> Array:
        return np.empty((len(points), 0), np.float32)
