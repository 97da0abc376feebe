"""Choose the songs whose labels would teach the model most.

This is greedy variance reduction under a Gaussian process on
the songs' scores. It prefers a song that resembles many others and no labelled one.
"""

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array

NOISE_VARIANCE = 0.5


def select_teaching_songs(scores: sparse.csr_array, labelled_count: int, count: int) -> list[int]:
    """Return up to `count` rows of `scores`, (songs, tags), most informative first.

    The first `labelled_count` rows are labelled already, and are not returned.
    """
    kernel = _compute_kernel(scores)
    known, cross = kernel[:labelled_count, :labelled_count], kernel[:labelled_count]
    noise = NOISE_VARIANCE * np.eye(labelled_count, dtype=kernel.dtype)
    covariance = kernel - cross.T @ np.linalg.solve(known + noise, cross)
    variances, squared_norms = covariance.diagonal().copy(), (covariance**2).sum(axis=0)
    is_taken = np.arange(len(kernel)) < labelled_count
    # Each choice subtracts the outer product of one of these rows from `covariance`.
    factors = np.zeros((min(count, len(kernel) - labelled_count), len(kernel)), kernel.dtype)
    rows = []
    for step, factor in enumerate(factors):
        gains = squared_norms / (variances + NOISE_VARIANCE)
        rows.append(row := int(np.where(is_taken, -np.inf, gains).argmax()))
        is_taken[row], earlier = True, factors[:step]
        factor[:] = covariance[row] - earlier[:, row] @ earlier
        factor /= np.sqrt(variances[row] + NOISE_VARIANCE)
        product = covariance @ factor - (earlier @ factor) @ earlier
        squared_norms -= factor * (2 * product - factor * (factor @ factor))
        variances -= factor**2
    return rows


def _compute_kernel(scores: sparse.csr_array) -> Array:
    """Return the Gaussian kernel whose scale is the mean squared distance."""
    gram = (scores @ scores.T).toarray()
    squared_distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    kernel: Array = np.exp(-squared_distances / max(squared_distances.mean(), 1e-9))
    return kernel
