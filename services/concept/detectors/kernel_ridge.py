"""Principal components as the point, and kernel ridge regression for the concept scores."""

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.concept.projection import FullNormProjection, Projection
from timbrel.concept.ridge import KernelRidge
from timbrel.model.manifest import Model


class KernelRidgeDetector:
    def __init__(self, model: Model) -> None:
        self._tag_count = model.manifest.tags
        self._projection = (
            model.load_arrays("projection", Projection)
            if model.has_arrays("projection")
            else model.load_arrays("full_norm_projection", FullNormProjection)
        )
        self._ridge = model.load_arrays("ridge", KernelRidge)

    def embed_features(self, features: Array) -> Array:
        return self._projection.embed_features(features)

    def score_concepts(self, points: Array) -> Array:
        """A tag with too few songs for a regression scores 0."""
        scores = np.zeros((len(points), self._tag_count), np.float32)
        scores[:, self._ridge.tags] = self._ridge.predict_scores(points)
        return scores
