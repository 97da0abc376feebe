"""IVF-Flat: points are partitioned by k-means, and a search scans the nearest few lists.

A list's points are contiguous in memory, so scanning thousands of them costs less than the hundreds
of random accesses that a tree index makes.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as

# The list count is this factor times the square root of the point count.
LIST_COUNT_FACTOR = 4
KMEANS_SAMPLES_PER_LIST = 40
KMEANS_ITERATIONS = 8
BATCH_SIZE = 512


@dataclass(frozen=True)
class InvertedLists:
    """List i has the points `rows[offsets[i]:offsets[i + 1]]`.

    `centroids` and `blocks` are in the form of `_augment_points`, `blocks` list by list.
    """

    centroids: Array = store_as("centres")
    offsets: Array = store_as("starts")
    rows: Array = store_as("rows")
    blocks: Array = store_as("blocks")

    @cached_property
    def contents(self) -> list[tuple[Array, Array]]:
        """Each list's rows and augmented points."""
        height = len(self.centroids)
        return [
            (self.rows[start:stop], self.blocks[start * height : stop * height].reshape(height, -1))
            for start, stop in pairwise(self.offsets.tolist())
        ]

    def select_lists(self, queries: Array, probe_count: int) -> Array:
        """Return the `probe_count` nearest lists of one augmented query, or of each."""
        return _select_smallest(queries @ self.centroids, probe_count)

    def find_nearest(self, point: Array, count: int, budget: int) -> tuple[list[int], list[float]]:
        """`budget` is the number of lists to scan."""
        query, contents = augment_queries(point), self.contents
        lists = [contents[index] for index in self.select_lists(query, budget).tolist()]
        partial_distances = np.concatenate([query @ block for _, block in lists])
        nearest = _select_smallest(partial_distances, count)
        nearest = nearest[partial_distances[nearest].argsort()]
        rows = np.concatenate([rows for rows, _ in lists])[nearest]
        return rows.tolist(), convert_partial_distances(partial_distances[nearest], point).tolist()


def build_inverted_lists(points: Array) -> InvertedLists:
    list_count = min(round(LIST_COUNT_FACTOR * len(points) ** 0.5), len(points))
    permutation = np.random.default_rng(0).permutation(len(points))
    sample = points[permutation[: list_count * KMEANS_SAMPLES_PER_LIST]].astype(np.float32)
    centroids: Array = sample[:list_count]
    for _ in range(KMEANS_ITERATIONS):
        _, rows, offsets = _assign_to_lists(sample, centroids)
        centroids = np.add.reduceat(sample[rows], offsets[:-1]) / np.diff(offsets)[:, None]
    non_empty, rows, offsets = _assign_to_lists(points, centroids)
    blocks = [_augment_points(points[rows[slice(*span)]]).ravel() for span in pairwise(offsets)]
    return InvertedLists(
        _augment_points(centroids[non_empty]),
        offsets,
        rows.astype(np.int32),
        np.concatenate(blocks),
    )


def _assign_to_lists(points: Array, centroids: Array) -> tuple[Array, Array, Array]:
    """Return the non-empty lists, the points' rows in list order, and the lists' offsets."""
    columns = _augment_points(centroids)
    batches = np.array_split(points, 1 + len(points) // BATCH_SIZE)
    lists = np.concatenate([(augment_queries(batch) @ columns).argmin(axis=1) for batch in batches])
    non_empty, sizes = np.unique(lists, return_counts=True)
    return non_empty, lists.argsort(kind="stable"), np.append(0, sizes.cumsum())


def _augment_points(points: Array) -> Array:
    """Return a column (-2p, p.p) for each point p.

    Its product with an augmented query (q, 1) is the partial squared distance |p - q|^2 - q.q.
    """
    points = points.astype(np.float32)
    return np.ascontiguousarray(np.vstack([-2 * points.T, (points**2).sum(axis=1)]))


def augment_queries(points: Array) -> Array:
    queries = np.ones((*points.shape[:-1], points.shape[-1] + 1), np.float32)
    queries[..., :-1] = points
    return queries


def convert_partial_distances(partial_distances: Array, query_points: Array) -> Array:
    """Return the Euclidean distances that correspond to partial squared distances."""
    squared_norms = np.square(query_points, dtype=np.float32).sum(axis=-1, keepdims=True)
    distances: Array = np.sqrt(abs(partial_distances + squared_norms))
    return distances


def _select_smallest(values: Array, count: int) -> Array:
    return values.argpartition(min(count, values.shape[-1] - 1))[..., :count]
