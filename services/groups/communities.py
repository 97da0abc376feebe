"""The default method: a non-negative PARAFAC with Kullback-Leibler loss.

Least squares favours a dense block, which a single heavy tagger provides. This loss must explain
every triplet. A triplet's weight is 1 / sqrt(its user's triplet count), and less if its song or
tag has few users, so a group needs the agreement of many users.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import reduce

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.groups.kernels import update_factor_rows
from timbrel.groups.tensor import (
    MIN_TILE_ROWS,
    MODES,
    OTHER_MODES,
    SONGS,
    TAGS,
    USERS,
    Decomposition,
    Tensor,
    generate_random_factors,
)

# A random initialisation often joins two topics and splits a third. Extra components prevent the
# former, and merging them repairs the latter.
EXTRA_COMPONENTS = 20
INITIAL_ITERATIONS, ITERATIONS_PER_MERGE, FINAL_ITERATIONS = 25, 2, 30
# A song or tag with this many users has weight 0.5.
HALF_WEIGHT_USERS = 3
# The first two components have fixed distributions: uniform, and proportional to item frequency.
# They absorb noise triplets, which would otherwise blur the groups or form one.
BACKGROUND_COUNT = 2
# A multiplicative update cannot increase a zero, and arithmetic on denormals is slow.
FLOOR = 1e-6


def compute_item_weights(tensor: Tensor) -> list[Array]:
    """Return each mode's row weights. A triplet's weight is the product of its three rows'."""
    weights = [np.maximum(tensor.count_triplets(USERS), 1) ** -0.5]
    for mode in (SONGS, TAGS):
        user_counts = tensor.count_users(mode)
        weights.append(user_counts / (user_counts + HALF_WEIGHT_USERS))
    return [(row_weights / row_weights.max()).astype(np.float32) for row_weights in weights]


class Mixture:
    """Entry (i, r) of a factor is the weight of item i's triplets that component r explains."""

    def __init__(
        self,
        tensor: Tensor,
        rank: int,
        *,
        seed: int,
        executor: Executor,
        on_iteration: Callable[[], None],
    ) -> None:
        """Fit `rank + EXTRA_COMPONENTS` groups. `on_iteration` may raise to stop the fit."""
        self._unfoldings = [tensor.unfold_mode_in_tiles(mode) for mode in MODES]
        self._executor, self._on_iteration = executor, on_iteration
        # With one user, the user factor is constant.
        self._fitted_modes = MODES if tensor.shape[USERS] > 1 else (SONGS, TAGS)
        weights = compute_item_weights(tensor)
        self._triplet_weights = [
            np.repeat(np.tile(row_weights, unfolding.tile_count), np.diff(unfolding.offsets))
            * weights[left][unfolding.left_indices]
            * weights[right][unfolding.right_indices]
            for row_weights, unfolding, (left, right) in zip(
                weights, self._unfoldings, OTHER_MODES, strict=True
            )
        ]
        self._backgrounds = [_build_background(tensor.count_triplets(mode)) for mode in MODES]
        component_count = BACKGROUND_COUNT + rank + EXTRA_COMPONENTS
        self._factors = generate_random_factors(tensor.shape, component_count, seed)
        for factor in self._factors:
            factor += FLOOR
        self._totals = [factor.sum(axis=0, dtype=float) for factor in self._factors]
        self.run_iterations(INITIAL_ITERATIONS)

    @property
    def rank(self) -> int:
        return len(self._totals[0]) - BACKGROUND_COUNT

    def run_iterations(self, count: int) -> None:
        """Apply Lee and Seung's multiplicative update to each mode, `count` times."""
        for _ in range(count):
            self._on_iteration()
            for mode in self._fitted_modes:
                self._update_factor(mode)

    def reduce_rank(self, rank: int) -> None:
        """Merge components until `rank` groups remain."""
        while self.rank > rank:
            target, source = self._find_cheapest_merge()
            remaining = np.delete(np.arange(len(self._totals[0])), source)
            for mode, factor in enumerate(self._factors):
                factor[:, target] += factor[:, source]
                self._totals[mode][target] += self._totals[mode][source]
                self._factors[mode] = factor.take(remaining, axis=1)
                self._totals[mode] = self._totals[mode][remaining]
            self.run_iterations(ITERATIONS_PER_MERGE)

    def build_decomposition(self) -> Decomposition:
        """Return the background components, then the groups. Weights and columns each sum to 1."""
        factors = list(map(_normalise_columns, self._factors, self._totals, strict=True))
        return Decomposition(self._totals[-1] / self._totals[-1].sum(), factors)

    def _update_factor(self, mode: int) -> None:
        unfolding, factor = self._unfoldings[mode], self._factors[mode]
        left, right = OTHER_MODES[mode]
        triplets = unfolding.left_indices, unfolding.right_indices, self._triplet_weights[mode]
        fixed_factors = self._factors[left], self._factors[right]
        scale = (1 / (self._totals[left] * self._totals[right])).astype(np.float32)

        def update_rows(rows: slice, values: Array, floor: float) -> Array:
            offsets = unfolding.offsets[rows.start : rows.stop + 1]
            return update_factor_rows(offsets, *triplets, *fixed_factors, scale, floor, values)

        def update_block(rows: slice) -> Array:
            return update_rows(rows, factor[rows], FLOOR)

        def compute_tile_term(rows: slice) -> Array:
            update_rows(rows, term := factor.copy(), 0.0)
            return term

        if unfolding.tile_count > 1:
            # The update is a sum over the triplets, so it is the sum of the tiles' updates.
            terms = self._executor.map(compute_tile_term, unfolding.blocks)
            np.maximum(reduce(np.add, terms), FLOOR, out=factor)
            totals = factor.sum(axis=0, dtype=float)
        else:
            totals = np.sum(list(self._executor.map(update_block, unfolding.blocks)), axis=0)
        factor[:, :BACKGROUND_COUNT] = self._backgrounds[mode] * totals[:BACKGROUND_COUNT]
        self._totals[mode] = totals

    def _find_cheapest_merge(self) -> tuple[int, int]:
        """Return the (target, source) components whose merge has the least estimated loss.

        The loss of likelihood grows with the components' sizes and their dissimilarity.
        """
        sizes, background = self._totals[-1], slice(BACKGROUND_COUNT)
        overlaps = np.array([self._compute_overlaps(mode) for mode in MODES])
        entropy = sizes[:, None] * np.log1p(sizes / sizes[:, None])
        entropy += entropy.T
        # Two components that differ in only one mode sum to a rank-one tensor, at no loss.
        cost = entropy * ((1 - overlaps).sum(axis=0) - 1)
        # A group may be merged into a background component, whose distribution stays fixed.
        divergence = -2 * np.log(overlaps[:, background]).sum(axis=0)
        cost[background] = sizes * divergence - entropy[background]
        cost[:, background] = np.inf
        np.fill_diagonal(cost, np.inf)
        return divmod(int(cost.argmin()), len(sizes))

    def _compute_overlaps(self, mode: int) -> Array:
        """Return the Bhattacharyya coefficient of each pair of the factor's columns."""
        factor, totals = self._factors[mode], self._totals[mode]

        def multiply_roots(start: int) -> Array:
            square_roots = np.sqrt(factor[start : start + MIN_TILE_ROWS])
            products: Array = square_roots.T @ square_roots
            return products

        terms = self._executor.map(multiply_roots, range(0, len(factor), MIN_TILE_ROWS))
        overlaps: Array = reduce(np.add, terms) / np.sqrt(np.outer(totals, totals))
        return overlaps


def fit_communities(
    tensor: Tensor, rank: int, *, seed: int, executor: Executor, on_iteration: Callable[[], None]
) -> Decomposition:
    """Return `rank` groups, without the background components."""
    mixture = Mixture(tensor, rank, seed=seed, executor=executor, on_iteration=on_iteration)
    mixture.reduce_rank(rank)
    mixture.run_iterations(FINAL_ITERATIONS)
    model = mixture.build_decomposition()
    factors = [factor[:, BACKGROUND_COUNT:] for factor in model.factors]
    return Decomposition(model.weights[BACKGROUND_COUNT:], factors).sort_components()


def _normalise_columns(factor: Array, totals: Array) -> Array:
    """Return `factor / totals`. Entries at `FLOOR` become 0, unless their whole column is."""
    is_nonzero = (factor > np.float32(FLOOR)) | (factor == factor.max(axis=0))
    columns: Array = factor * is_nonzero / totals.astype(np.float32)
    return columns


def _build_background(counts: Array) -> Array:
    """Return the uniform and the empirical distribution of a mode's items, (items, 2)."""
    columns = np.column_stack([np.ones(len(counts)), counts + FLOOR])
    distributions: Array = (columns / columns.sum(axis=0)).astype(np.float32)
    return distributions
