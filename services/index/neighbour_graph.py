"""Every song's neighbours, computed during training, so that a request by id needs no search.

The result equals a search of the inverted lists for each song. Processing all songs together, list
by list, takes a fifth of the time.
"""

from collections.abc import Iterator
from itertools import pairwise

import numba
import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.index.inverted_lists import (
    BATCH_SIZE,
    InvertedLists,
    augment_queries,
    convert_partial_distances,
)

# Bounds the memory use: the queries in one pass, times the lists that each scans.
MAX_PROBES_PER_PASS = 2_000_000


def build_neighbour_graph(
    lists: InvertedLists,
    points: Array,
    count: int,
    probe_count: int,
    progress: ProgressCallback = ignore_progress,
) -> tuple[Array, Array]:
    """Return rows and distances, both (points, count). Rows are padded with -1."""
    probe_count = min(probe_count, len(lists.contents))
    rows = np.empty((len(points), count), np.int32)
    distances = np.empty((len(points), count), np.float32)
    for start in range(0, len(points), step := MAX_PROBES_PER_PASS // probe_count):
        progress("neighbours", start, len(points))
        batch = slice(start, start + step)
        rows[batch], distances[batch] = _search_lists(lists, points[batch], count, probe_count)
    return rows, distances


def _search_lists(
    lists: InvertedLists, points: Array, count: int, probe_count: int
) -> tuple[Array, Array]:
    queries, list_count = augment_queries(points), len(lists.contents)
    batches = _iterate_batches(0, len(points))
    probes = np.concatenate(
        [lists.select_lists(queries[batch], probe_count).ravel() for batch in batches]
    )
    # NumPy uses a radix sort for integers of up to 16 bits.
    sort_keys = probes.astype(np.min_scalar_type(list_count))
    queries_by_list = sort_keys.argsort(kind="stable") // probe_count
    offsets = np.append(0, np.bincount(probes, minlength=list_count).cumsum())

    top_rows = np.full((len(points), count), -1, np.int32)
    top_distances = np.full((len(points), count), np.inf, np.float32)
    for span, (rows, block) in zip(pairwise(offsets), lists.contents, strict=True):
        for batch in _iterate_batches(*span):
            query_indices = queries_by_list[batch]
            partial_distances = queries.take(query_indices, axis=0) @ block
            _insert_candidates(partial_distances, rows, query_indices, top_distances, top_rows)
    return top_rows, convert_partial_distances(top_distances, points)


def _iterate_batches(start: int, stop: int) -> Iterator[slice]:
    offsets = range(start, stop, BATCH_SIZE)
    return (slice(offset, min(offset + BATCH_SIZE, stop)) for offset in offsets)


@numba.njit(cache=True, nogil=True)
def _insert_candidates(
    distances: Array, rows: Array, query_indices: Array, top_distances: Array, top_rows: Array
) -> None:
    """Merge `distances`, (queries, rows), into each query's sorted `top_distances` and rows."""
    last = top_distances.shape[1] - 1
    for index, query in enumerate(query_indices):
        # Most lists contain no nearer point, which this vectorised loop detects quickly.
        threshold, nearer_count = top_distances[query, last], 0
        for column in range(len(rows)):
            nearer_count += distances[index, column] < threshold
        for column in range(len(rows) if nearer_count else 0):
            distance, rank = distances[index, column], last
            if distance < top_distances[query, last]:
                while rank and top_distances[query, rank - 1] > distance:
                    top_distances[query, rank] = top_distances[query, rank - 1]
                    top_rows[query, rank] = top_rows[query, rank - 1]
                    rank -= 1
                top_distances[query, rank], top_rows[query, rank] = distance, rows[column]
