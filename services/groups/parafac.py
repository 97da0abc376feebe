"""PARAFAC by alternating least squares: the paper's method."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.groups.kernels import compute_mttkrp
from timbrel.groups.tensor import MODES, OTHER_MODES, Decomposition, Tensor, generate_random_factors

MAX_ITERATIONS = 100
TOLERANCE = 1e-5
# A Gram matrix's eigenvalues below this fraction of the largest are float32 rounding error.
EIGENVALUE_CUTOFF = 1e-6


class AlternatingLeastSquares:
    """The solver is initialised with a copy of `factors`."""

    def __init__(self, tensor: Tensor, factors: list[Array], executor: Executor) -> None:
        self._triplet_count, self._executor = tensor.triplet_count, executor
        self._unfoldings = [tensor.unfold_mode(mode) for mode in MODES]
        self._factors = [np.array(factor, np.float32, order="C") for factor in factors]
        self._grams = [_compute_gram(factor) for factor in self._factors]

    def run_iteration(self) -> float:
        """Solve for each mode, and return the fit, 1 - |X - model| / |X|."""
        for mode in MODES:
            self._solve_mode(mode)
        # A least-squares residual is orthogonal to the model, and |X|^2 is the triplet count.
        explained_fraction = np.prod(self._grams, axis=0).sum() / self._triplet_count
        return float(1 - np.sqrt(max(1 - explained_fraction, 0)))

    def build_decomposition(self) -> Decomposition:
        """Return unit columns, signed so that their dominant entries are positive."""
        scales = [
            np.sqrt(gram.diagonal()) * np.copysign(1, np.einsum("ir,ir->r", factor, abs(factor)))
            for factor, gram in zip(self._factors, self._grams, strict=True)
        ]
        factors = [
            factor * _invert_nonzero(scale).astype(np.float32)
            for factor, scale in zip(self._factors, scales, strict=True)
        ]
        return Decomposition(np.prod(scales, axis=0), factors).sort_components()

    def _solve_mode(self, mode: int) -> None:
        unfolding, factor = self._unfoldings[mode], self._factors[mode]
        left, right = OTHER_MODES[mode]
        indices = unfolding.left_indices, unfolding.right_indices
        fixed_factors = self._factors[left], self._factors[right]
        inverse = _invert_gram(self._grams[left] * self._grams[right])

        def solve_block(rows: slice) -> Array:
            offsets = unfolding.offsets[rows.start : rows.stop + 1]
            np.matmul(compute_mttkrp(offsets, *indices, *fixed_factors), inverse, out=factor[rows])
            return _compute_gram(factor[rows])

        self._grams[mode] = np.sum(list(self._executor.map(solve_block, unfolding.blocks)), axis=0)


def fit_parafac(
    tensor: Tensor, rank: int, *, seed: int, executor: Executor, on_iteration: Callable[[], None]
) -> Decomposition:
    """Return `rank` components. `on_iteration` may raise to stop the fit."""
    solver = AlternatingLeastSquares(
        tensor, generate_random_factors(tensor.shape, rank, seed), executor
    )
    fit = -np.inf
    for _ in range(MAX_ITERATIONS):
        on_iteration()
        previous_fit, fit = fit, solver.run_iteration()
        # The tolerance is relative: the fit to a sparse tensor is near 0, especially at first.
        if abs(fit - previous_fit) < TOLERANCE * fit:
            break
    return solver.build_decomposition()


def _compute_gram(factor: Array) -> Array:
    gram: Array = (factor.T @ factor).astype(float)
    return gram


def _invert_gram(gram: Array) -> Array:
    """Return the pseudo-inverse. A unit diagonal keeps weak components above the cutoff."""
    scale = _invert_nonzero(np.sqrt(gram.diagonal()))
    scales = np.outer(scale, scale)
    inverse: Array = np.linalg.pinv(gram * scales, EIGENVALUE_CUTOFF, hermitian=True) * scales
    return inverse.astype(np.float32)


def _invert_nonzero(values: Array) -> Array:
    """Return the reciprocals, with 0 for 0."""
    result: Array = np.divide(1, values, out=np.zeros_like(values), where=values != 0)
    return result
