"""Standardising features."""

import numpy as np

from timbrel.common.core.arrays import Array

SAMPLE_SIZE = 50_000


def compute_mean_and_scale(features: Array) -> tuple[Array, Array]:
    """Return each column's mean and deviation, from evenly spread rows of (songs, d).

    A constant column gets the scale 1, so that rounding noise is not amplified.
    """
    sample = features[:: 1 + len(features) // SAMPLE_SIZE].astype(np.float64)
    mean, deviation = sample.mean(axis=0), sample.std(axis=0)
    scale = np.where(deviation > 1e-6 * np.abs(mean) + 1e-30, deviation, 1)
    return mean.astype(np.float32), scale.astype(np.float32)
