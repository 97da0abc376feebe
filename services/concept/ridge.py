"""Concept scores by one-versus-rest kernel ridge regression.

All tags share one Gram matrix, so a thousand cost little more than one, and every penalty and
held-out fold comes from the same pass over the songs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.products import multiply_rows
from timbrel.common.storage.artifact import store_as

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
BATCH_SIZE = 4096
# Average precision is too noisy for a tag with fewer held-out examples.
MIN_RANKED_EXAMPLES = 5
NO_REJECTIONS = np.empty((2, 0), int)


def compute_kernel(points: Array, landmarks: Array, kernel_gamma: float) -> Array:
    """Return the Gaussian kernel between unit vectors, (points, landmarks).

    A shorter vector is treated as a unit vector whose remainder is orthogonal to all others.
    """
    values: Array = np.exp(kernel_gamma * (multiply_rows(points, landmarks.T) - 1))
    return values


@dataclass(frozen=True)
class KernelRidge:
    """`weights` is (landmarks, concepts), and `tags` holds each concept's tag code."""

    landmarks: Array = store_as("landmarks")
    kernel_gamma: Array = store_as("sharpness")
    weights: Array = store_as("weights")
    tags: Array = store_as("tags")

    def predict_scores(self, points: Array) -> Array:
        """Return (songs, concepts): each tag's probability, minus its frequency among all songs."""
        kernel = compute_kernel(points, self.landmarks, float(self.kernel_gamma))
        return multiply_rows(kernel, self.weights)


@dataclass(frozen=True)
class RidgeFit:
    weights: Array
    penalty: float
    error: float  # The least held-out squared error, relative to predicting each tag's frequency.
    held_out_scores: Array  # For each song with a fold, from the other folds.


def fit_ridge(
    points: Array,
    labels: Array,
    *,
    label_mask: Array,
    folds: Array,
    landmarks: Array,
    kernel_gamma: float,
    rejections: Array = NO_REJECTIONS,
) -> RidgeFit:
    """Fit boolean `labels`, (songs, concepts), where `label_mask` is set, with the best penalty.

    `folds` gives each song's fold, or -1 if it is never held out. `rejections` has the rows
    and the columns of negative examples that count whatever `label_mask` has, as (2, pairs).
    """
    # The Nystrom basis, in which the kernel norm is the Euclidean norm.
    eigenvalues, eigenvectors = np.linalg.eigh(
        compute_kernel(landmarks, landmarks, kernel_gamma).astype(np.float64)
    )
    is_significant = eigenvalues > 1e-6 * eigenvalues[-1]
    basis = (eigenvectors[:, is_significant] / np.sqrt(eigenvalues[is_significant])).astype(
        np.float32
    )

    def compute_basis_features(rows: Array) -> Array:
        basis_features: Array = compute_kernel(points[rows], landmarks, kernel_gamma) @ basis
        return basis_features

    def compute_moments(mask: Array) -> Array:
        """Sum x' [x, labels] over the songs in `mask`, where x is the basis and then a 1."""
        rows = np.flatnonzero(mask & label_mask)
        total = np.zeros((basis.shape[1] + 1, basis.shape[1] + 1 + labels.shape[1]))
        for batch in np.array_split(rows, 1 + len(rows) // BATCH_SIZE):
            inputs = np.hstack(
                [compute_basis_features(batch), np.ones((len(batch), 1), np.float32)]
            )
            total += np.hstack([inputs.T @ inputs, inputs.T @ labels[batch].astype(np.float32)])
        return total

    rejected_rows, rejected_columns = rejections[:, ~label_mask[rejections[0]]]
    rejected_inputs = compute_basis_features(rejected_rows)

    def solve_regression(moments: Array, is_included: Array) -> Iterator[Array]:
        mask = is_included[rejected_rows]
        return _solve_for_penalties(moments, rejected_inputs[mask], rejected_columns[mask])

    total_moments = compute_moments(np.ones(len(points), bool))
    held_out = np.flatnonzero(folds >= 0)
    frequencies = labels[label_mask].mean(axis=0)
    scores = np.zeros((len(PENALTIES), len(held_out), labels.shape[1]), np.float32)
    residuals = (labels[held_out] - frequencies).astype(np.float32)
    for fold in np.unique(folds[held_out]):
        rows = folds[held_out] == fold
        inputs = compute_basis_features(held_out[rows])
        for index, solution in enumerate(
            solve_regression(total_moments - compute_moments(folds == fold), folds != fold)
        ):
            scores[index, rows] = inputs @ solution

    is_evaluated = label_mask[held_out]
    variances = frequencies * (1 - frequencies) + 1e-3
    evaluated_scores, residuals = scores[:, is_evaluated], residuals[is_evaluated]
    errors = ((evaluated_scores - residuals) ** 2 / variances).sum(axis=(1, 2))
    best_index = _select_penalty(
        evaluated_scores,
        labels[held_out[is_evaluated]],
        errors,
        constant_error=(residuals**2 / variances).sum(),
    )
    weights = basis @ list(solve_regression(total_moments, np.ones(len(points), bool)))[best_index]
    return RidgeFit(
        weights,
        PENALTIES[best_index],
        float(errors.min()) / max(residuals.size, 1),
        scores[best_index],
    )


def _select_penalty(scores: Array, labels: Array, errors: Array, constant_error: float) -> int:
    """Return the index of the best penalty for held-out `scores`, (penalties, songs, concepts).

    The blend rescales the scores, so among the penalties whose squared error is below that of a
    constant, the one with the highest mean average precision is the best.
    """
    candidates = np.flatnonzero(errors < constant_error)
    columns = np.flatnonzero(labels.sum(axis=0) >= MIN_RANKED_EXAMPLES)
    if not len(candidates) or not len(columns):
        return int(errors.argmin())

    def compute_mean_precision(index: int) -> float:
        order = (-scores[index][:, columns]).argsort(axis=0, kind="stable")
        hits = np.take_along_axis(labels[:, columns], order, axis=0)
        precisions = hits * hits.cumsum(axis=0) / np.arange(1, len(hits) + 1)[:, None]
        return float((precisions.sum(axis=0) / hits.sum(axis=0)).mean())

    return int(max(candidates.tolist(), key=compute_mean_precision))


def _solve_for_penalties(
    moments: Array, rejected_inputs: Array, rejected_columns: Array
) -> Iterator[Array]:
    """Yield the weights for each penalty, for mean-centred labels.

    Each row of `rejected_inputs` is one more negative example, for one column only.
    """
    size = len(moments) - 1
    gram, sums, cross = moments[:size, :size], moments[:size, size], moments[:size, size + 1 :]
    counts = moments[size, size] + np.bincount(rejected_columns, minlength=cross.shape[1])
    means = moments[size, size + 1 :] / counts.clip(1)
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    rotated = eigenvectors.T @ (cross - np.outer(sums, means))
    rotated_inputs = rejected_inputs @ eigenvectors
    for penalty in PENALTIES:
        # In coordinates where the penalised Gram matrix is the identity, the extra examples are
        # a ridge regression on their residuals, with a penalty of 1.
        scales = (eigenvalues.clip(0) + penalty) ** -0.5
        solution = scales[:, None] * rotated
        for column in np.unique(rejected_columns):
            inputs = rotated_inputs[rejected_columns == column] * scales
            residuals = -means[column] - inputs @ solution[:, column]
            left, singular_values, right = np.linalg.svd(inputs, full_matrices=False)
            solution[:, column] += (
                residuals @ left / (1 + singular_values**2) * singular_values
            ) @ right
        yield (eigenvectors @ (scales[:, None] * solution)).astype(np.float32)
