"""The compiled loops over the triplets of an `Unfolding`.

Each writes only its own block of rows and releases the GIL, so Python threads run them in parallel.
Numba's threading layer would abort the process if two jobs ran at once.

Both are unrolled by four triplets: the loop over the rank is short, and the cache misses overlap.
`left` and `right` are the factors of the other two modes, (rows, rank).
"""

import numba
import numpy as np

from timbrel.common.core.arrays import Array


@numba.njit(cache=True, fastmath=True, nogil=True)
def compute_mttkrp(
    offsets: Array, left_indices: Array, right_indices: Array, left: Array, right: Array
) -> Array:
    """Return the unfolded tensor times the factors' Khatri-Rao product, without forming either."""
    rank = left.shape[1]
    result = np.zeros((len(offsets) - 1, rank), np.float32)
    for row in range(len(result)):
        start, stop = np.int64(offsets[row]), np.int64(offsets[row + 1])
        for index in range(start, stop - 3, 4):
            j0, k0 = left_indices[index], right_indices[index]
            j1, k1 = left_indices[index + 1], right_indices[index + 1]
            j2, k2 = left_indices[index + 2], right_indices[index + 2]
            j3, k3 = left_indices[index + 3], right_indices[index + 3]
            for r in range(rank):
                first_two = left[j0, r] * right[k0, r] + left[j1, r] * right[k1, r]
                last_two = left[j2, r] * right[k2, r] + left[j3, r] * right[k3, r]
                result[row, r] += first_two + last_two
        for index in range(stop - (stop - start) % 4, stop):
            j, k = left_indices[index], right_indices[index]
            for r in range(rank):
                result[row, r] += left[j, r] * right[k, r]
    return result


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def update_factor_rows(
    offsets: Array,
    left_indices: Array,
    right_indices: Array,
    weights: Array,
    left: Array,
    right: Array,
    scale: Array,
    floor: float,
    rows: Array,
) -> Array:
    """Apply the multiplicative update to `rows` in place, and return their column sums.

    Component r predicts rows[i, r] * left[j, r] * right[k, r] * scale[r]. Each triplet's weight is
    divided among the components in proportion, and row i becomes the sum over its triplets.
    """
    rank = len(scale)
    scaled_row, multipliers = np.empty(rank, np.float32), np.empty(rank, np.float32)
    totals = np.zeros(rank)
    for row in range(len(rows)):
        for r in range(rank):
            scaled_row[r], multipliers[r] = rows[row, r] * scale[r], 0
        start, stop = np.int64(offsets[row]), np.int64(offsets[row + 1])
        for index in range(start, stop - 3, 4):
            j0, k0 = left_indices[index], right_indices[index]
            j1, k1 = left_indices[index + 1], right_indices[index + 1]
            j2, k2 = left_indices[index + 2], right_indices[index + 2]
            j3, k3 = left_indices[index + 3], right_indices[index + 3]
            p0 = p1 = p2 = p3 = np.float32(0)
            for r in range(rank):
                p0 += scaled_row[r] * left[j0, r] * right[k0, r]
                p1 += scaled_row[r] * left[j1, r] * right[k1, r]
                p2 += scaled_row[r] * left[j2, r] * right[k2, r]
                p3 += scaled_row[r] * left[j3, r] * right[k3, r]
            q0, q1 = weights[index] / p0, weights[index + 1] / p1
            q2, q3 = weights[index + 2] / p2, weights[index + 3] / p3
            for r in range(rank):
                first_two = q0 * left[j0, r] * right[k0, r] + q1 * left[j1, r] * right[k1, r]
                last_two = q2 * left[j2, r] * right[k2, r] + q3 * left[j3, r] * right[k3, r]
                multipliers[r] += first_two + last_two
        for index in range(stop - (stop - start) % 4, stop):
            j, k = left_indices[index], right_indices[index]
            prediction = np.float32(0)
            for r in range(rank):
                prediction += scaled_row[r] * left[j, r] * right[k, r]
            ratio = weights[index] / prediction
            for r in range(rank):
                multipliers[r] += ratio * left[j, r] * right[k, r]
        for r in range(rank):
            rows[row, r] = max(scaled_row[r] * multipliers[r], floor)
            totals[r] += rows[row, r]
    return totals
