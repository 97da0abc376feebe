"""Pegasos, the SVM solver of Shalev-Shwartz, Singer and Srebro (2007), as a compiled kernel."""

import numba
import numpy as np

from timbrel.common.core.arrays import Array


def fit_svm(
    samples: Array,
    signs: Array,
    *,
    regularisation: float,
    iterations: int,
    batch_size: int,
    seed: int,
) -> Array:
    """Minimise regularisation / 2 * |w|^2 + mean(max(0, 1 - sign * w . [sample, 1])).

    `samples` is (n, d) and `signs` is (n,), each +1 or -1. Returns (d + 1,), with the bias last:
    the mean of the second half of the iterates, which has far less variance than the last one.
    """
    batches = np.random.default_rng(seed).integers(len(samples), size=(iterations, batch_size))
    return _run_subgradient_descent(
        np.ascontiguousarray(samples, np.float32), signs.astype(np.float32), batches, regularisation
    )


@numba.njit(cache=True, fastmath=True)
def _run_subgradient_descent(
    samples: Array, signs: Array, batches: Array, regularisation: float
) -> Array:
    # With steps of 1 / (regularisation * t), the iterate is the sum of all violating samples so
    # far times a scale, so weight decay is a scalar update.
    dimensions = samples.shape[1]
    iterations, batch_size = batches.shape
    gradient_sum = np.zeros(dimensions + 1, np.float32)
    average = np.zeros(dimensions + 1, np.float32)
    violates_margin = np.zeros(batch_size, np.bool_)
    scale = np.float32(0)
    for step in range(iterations):
        for batch_index in range(batch_size):
            row = batches[step, batch_index]
            margin = gradient_sum[dimensions]
            for column in range(dimensions):
                margin += gradient_sum[column] * samples[row, column]
            violates_margin[batch_index] = signs[row] * margin * scale < 1
        for batch_index in range(batch_size):
            if violates_margin[batch_index]:
                row = batches[step, batch_index]
                sign = signs[row]
                gradient_sum[dimensions] += sign
                for column in range(dimensions):
                    gradient_sum[column] += sign * samples[row, column]
        scale = np.float32(1 / (regularisation * (step + 1) * batch_size))
        if step >= iterations // 2:
            for column in range(dimensions + 1):
                average[column] += scale * gradient_sum[column]
    return average / np.float32(iterations - iterations // 2)
