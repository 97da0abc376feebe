"""The paper's stability experiment: refit the groups on random samples of the triplets."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from timbrel.common.core.arrays import Array
from timbrel.groups.tensor import TAGS, Decomposition, Tensor

SAMPLE_FRACTIONS = 0.9, 0.8, 0.7, 0.6, 0.5


def measure_stability(
    tensor: Tensor, tag_factor: Array, fit_sample: Callable[[Tensor, int], Decomposition]
) -> Array:
    """Return the mean cosine between each column of `tag_factor` and its match in each sample.

    `tag_factor` is fitted to all of `tensor`. `fit_sample(sample, seed)` uses a new initialisation,
    so a group that is an artefact of one initialisation also scores low.
    """
    permutation = np.random.default_rng(0).permutation(tensor.triplet_count).astype(np.uint32)
    samples = (
        tensor.select_triplets(permutation < fraction * tensor.triplet_count)
        for fraction in SAMPLE_FRACTIONS
    )
    cosines = [
        compute_matched_cosines(tag_factor, fit_sample(sample, seed).factors[TAGS])
        for seed, sample in enumerate(samples, start=1)
    ]
    mean: Array = np.mean(cosines, axis=0)
    return mean


def compute_matched_cosines(first: Array, second: Array) -> Array:
    """Match the columns one to one, and return the cosine for each column of `first`."""
    norms = np.outer(np.linalg.norm(first, axis=0), np.linalg.norm(second, axis=0))
    cosines = first.T @ second / np.maximum(norms, np.finfo(np.float32).tiny)
    matched_cosines: Array = cosines[linear_sum_assignment(cosines, maximize=True)]
    return matched_cosines.clip(0, 1)
