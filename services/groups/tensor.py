"""The sparse, binary user x song x tag tensor (the paper's Equation 1), and its decompositions."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from timbrel.common.core.arrays import Array

USERS, SONGS, TAGS = MODES = range(3)
OTHER_MODES = (SONGS, TAGS), (USERS, TAGS), (USERS, SONGS)
# The triplets plus rows in a block. Blocks depend only on the data, so the order of floating-point
# sums is independent of the thread count.
BLOCK_COST = 24_000
MAX_BLOCKS = 128
# A tile covers at least this many rows of a large factor, which then stay in the CPU's cache.
MIN_TILE_ROWS = 4096
# Each tile costs a pass over the unfolded mode's rows, so it needs this many triplets for each.
MIN_TILE_TRIPLETS_PER_ROW = 8
# Fewer tiles would not occupy the threads, and their factor fits the cache.
MIN_TILE_COUNT = 8


@dataclass(frozen=True)
class Unfolding:
    """One mode's unfolding in compressed sparse rows: row i is `offsets[i]:offsets[i + 1]`.

    With several tiles, each block is a tile: it has all of the mode's rows, but only the triplets
    in one range of the largest mode.
    """

    offsets: Array
    left_indices: Array  # The coordinates in the two `OTHER_MODES`.
    right_indices: Array
    blocks: list[slice]  # Row ranges of about equal cost.
    tile_count: int = 1


class Tensor:
    """`triplets` is (3, size): the distinct coordinates of the non-zero entries."""

    def __init__(self, triplets: Array, shape: tuple[int, ...]) -> None:
        # Unsigned, so that Numba omits its check for negative indices.
        self.triplets = np.asarray(triplets, np.uint32)
        self.shape = shape
        self.triplet_count = triplets.shape[1]

    def unfold_mode(self, mode: int) -> Unfolding:
        order = np.argsort(self.triplets[mode], kind="stable")
        left, right = (self.triplets[other][order] for other in OTHER_MODES[mode])
        offsets = np.append(0, self.count_triplets(mode).cumsum())
        cumulative_cost = offsets + np.arange(len(offsets))
        block_count = min(1 + cumulative_cost[-1] // BLOCK_COST, MAX_BLOCKS)
        targets = np.linspace(0, cumulative_cost[-1], block_count + 1)
        boundaries = np.unique(np.searchsorted(cumulative_cost, targets)).tolist()
        blocks = [slice(start, stop) for start, stop in pairwise(boundaries)]
        return Unfolding(offsets.astype(np.uint32), left, right, blocks)

    def unfold_mode_in_tiles(self, mode: int) -> Unfolding:
        """As `unfold_mode`, but tiled if each row would otherwise traverse a much larger factor."""
        row_count, largest_mode = self.shape[mode], int(np.argmax(self.shape))
        tile_count = min(
            self.shape[largest_mode] // MIN_TILE_ROWS,
            self.triplet_count // (MIN_TILE_TRIPLETS_PER_ROW * row_count),
        )
        if mode == largest_mode or tile_count < MIN_TILE_COUNT:
            return self.unfold_mode(mode)
        triplets, shape = self.triplets.copy(), list(self.shape)
        tile_rows = -(-shape[largest_mode] // tile_count)
        triplets[mode] += triplets[largest_mode] // tile_rows * row_count
        shape[mode] *= tile_count
        blocks = [slice(start, start + row_count) for start in range(0, shape[mode], row_count)]
        unfolding = Tensor(triplets, tuple(shape)).unfold_mode(mode)
        return replace(unfolding, blocks=blocks, tile_count=tile_count)

    def count_triplets(self, mode: int) -> Array:
        """Return the number of triplets in each row of `mode`."""
        return np.bincount(self.triplets[mode], minlength=self.shape[mode])

    def count_users(self, mode: int) -> Array:
        """Return the number of distinct users in each row of `mode`."""
        pairs = self.triplets[mode].astype(np.int64) * self.shape[USERS] + self.triplets[USERS]
        pairs.sort()
        unique_pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
        return np.bincount(unique_pairs // self.shape[USERS], minlength=self.shape[mode])

    def select_triplets(self, mask: Array) -> Tensor:
        return Tensor(self.triplets.compress(mask, axis=1), self.shape)

    @property
    def max_rank(self) -> int:
        """An upper bound on the tensor's rank."""
        smallest, middle, _ = sorted(self.shape)
        return min(self.triplet_count, smallest * middle)


def deduplicate_triplets(triplets: Array) -> Array:
    """Return the distinct columns of `triplets`, (3, n), in lexicographic order."""
    sorted_triplets = triplets.take(np.lexsort(triplets[::-1]), axis=1)
    is_first = np.ones(sorted_triplets.shape[1], bool)
    is_first[1:] = (sorted_triplets[:, 1:] != sorted_triplets[:, :-1]).any(axis=0)
    return sorted_triplets.compress(is_first, axis=1)


@dataclass(frozen=True)
class Decomposition:
    """Equation 8: the sum over r of weights[r] * users[:, r] o songs[:, r] o tags[:, r]."""

    weights: Array
    factors: list[Array]

    def sort_components(self) -> Decomposition:
        """Return a copy in descending order of absolute weight."""
        order = np.argsort(-abs(self.weights), kind="stable")
        factors = [factor.take(order, axis=1) for factor in self.factors]
        return Decomposition(self.weights[order], factors)


def generate_random_factors(shape: tuple[int, ...], rank: int, seed: int) -> list[Array]:
    rng = np.random.default_rng(seed)
    return [rng.random((row_count, rank), np.float32) for row_count in shape]
