"""Embed features as their principal components, normalised to at most unit length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.scaling import compute_mean_and_scale
from timbrel.common.storage.artifact import store_as

MAX_DIMENSIONS = 128
# Standardised features are clipped to this many standard deviations.
MAX_Z_SCORE = 6
# A constant first coordinate preserves the distance from the mean through normalisation.
BIAS_COORDINATE = 0.5


@dataclass(frozen=True)
class Projection:
    """Divides the components by their own norm, as format 1 does."""

    mean: Array = store_as("mean")
    scale: Array = store_as("scale")
    axes: Array = store_as("axes")

    def embed_features(self, features: Array) -> Array:
        """Return points, (songs, up to MAX_DIMENSIONS), with axes in order of variance."""
        z_scores = ((features - self.mean) / self.scale).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        components = z_scores @ self.axes
        augmented = np.hstack(
            [np.full((len(features), 1), BIAS_COORDINATE, np.float32), components]
        )
        points: Array = augmented / self._compute_norms(z_scores, augmented)
        return points

    def _compute_norms(self, z_scores: Array, augmented: Array) -> Array:
        norms: Array = np.linalg.norm(augmented, axis=1, keepdims=True)
        return norms


@dataclass(frozen=True)
class FullNormProjection(Projection):
    """Divides by a norm that includes the discarded components, so points are in the unit ball.

    The components capture less of a new song than of a training song. Scaling both to unit length
    would make the new song's scores more extreme than those on which the blend was calibrated.
    """

    column_weights: Array = store_as("column_weights")  # On the squared z-scores.
    component_weights: Array = store_as("component_weights")  # On the squared coordinates.

    def _compute_norms(self, z_scores: Array, augmented: Array) -> Array:
        squares = z_scores**2 @ self.column_weights + augmented**2 @ self.component_weights
        norms: Array = np.sqrt(squares)[:, None]
        return norms


def fit_projection(
    features: Array, block_sizes: Sequence[int], *, whitening: float
) -> FullNormProjection:
    """Fit to (songs, d) features that concatenate blocks of `block_sizes` columns.

    A block's total variance is the square root of its size, so a wide block does not dominate.
    `whitening` runs from 0, which keeps each axis's variance, to 1, which makes them all equal.
    """
    mean, scale = compute_mean_and_scale(features)
    weights = np.repeat(np.power(block_sizes, -0.25), block_sizes).astype(np.float32)
    centred = ((features - mean) / scale).clip(-MAX_Z_SCORE, MAX_Z_SCORE) * weights
    _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    components = np.flatnonzero(singular_values > 1e-4 * singular_values[0])[: MAX_DIMENSIONS - 1]
    axis_scales = singular_values[components] ** -whitening
    axis_scales *= np.sqrt(len(features)) / np.linalg.norm(
        singular_values[components] * axis_scales
    ).clip(1e-30)
    # The discarded components are scaled as the last one is.
    residual_weight = axis_scales[-1] ** 2 if len(components) else 0
    return FullNormProjection(
        mean,
        scale,
        (weights[:, None] * axes[components].T * axis_scales).astype(np.float32),
        (residual_weight * weights**2).astype(np.float32),
        np.append(1, 1 - residual_weight / axis_scales**2).astype(np.float32),
    )
