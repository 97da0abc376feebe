"""Exact nearest neighbours: for small sets, and as the reference for approximate indexes."""

from math import isqrt

import numpy as np

from timbrel.common.core.arrays import Array

# Two squared distances that differ by less may be ordered differently by different BLAS kernels.
ROUNDING_MARGIN = 1e-5


class ExactSearch:
    def __init__(self, points: Array) -> None:
        self._points = points.astype(np.float32)
        self._half_norms = (self._points**2).sum(axis=1) / 2

    def find_nearest(self, point: Array, count: int) -> tuple[list[int], list[float]]:
        """Return up to `count` rows, nearest first, and their Euclidean distances."""
        rows = np.arange(len(self._points))
        if count < len(rows):
            rows = np.sort((self._half_norms - self._points @ point).argpartition(count)[:count])
        distances = np.sqrt(((self._points[rows] - point) ** 2).sum(axis=1))
        order = distances.argsort(kind="stable")
        return rows[order].tolist(), distances[order].tolist()

    def find_nearest_batch(self, points: Array, count: int) -> tuple[Array, Array]:
        """Return `find_nearest`'s rows and distances for each point, both (points, count).

        A point's rows are -1 where only rounding decides which rows are included.
        """
        if count >= len(self._points):
            return np.full((len(points), count), -1), np.zeros((len(points), count), np.float32)
        half_distances = points @ self._points.T
        np.subtract(self._half_norms, half_distances, out=half_distances)
        rows = np.sort(_find_smallest_columns(half_distances, count + 1))
        squared_distances = ((self._points[rows] - points[:, None]) ** 2).sum(axis=2)
        order = np.sqrt(squared_distances).argsort(kind="stable")
        rows = np.take_along_axis(rows, order, 1)[:, :count]
        squared_distances = np.take_along_axis(squared_distances, order, 1)
        gaps = squared_distances[:, count] - squared_distances[:, count - 1]
        rows[gaps < ROUNDING_MARGIN * np.maximum(1, (points**2).sum(axis=1))] = -1
        return rows, np.sqrt(squared_distances[:, :count])

    def has_point_within(self, points: Array, distances: Array) -> Array:
        """Return whether each of `points` has a stored point within its distance, or nearly."""
        squared_norms = (points**2).sum(axis=1)
        nearest = 2 * (self._half_norms - points @ self._points.T).min(axis=1) + squared_norms
        is_within: Array = nearest < distances**2 + ROUNDING_MARGIN * np.maximum(1, squared_norms)
        return is_within


def _find_smallest_columns(values: Array, count: int) -> Array:
    """Return the columns of each row's `count` smallest values, in any order.

    They lie in the `count` groups of columns with the smallest minima, or beyond the last whole
    group. Partitioning only those takes a fifth of the time.
    """
    row_count, column_count = values.shape
    group_size = isqrt(column_count // count)
    group_count = column_count // group_size
    grouped = values[:, : group_size * group_count].reshape(row_count, group_size, group_count)
    groups = grouped.min(axis=1).argpartition(count - 1)[:, :count]
    members = groups[:, :, None] + group_count * np.arange(group_size)
    remainder = np.tile(np.arange(group_size * group_count, column_count), (row_count, 1))
    columns = np.hstack([members.reshape(row_count, -1), remainder])
    smallest = np.take_along_axis(values, columns, 1).argpartition(count - 1)[:, :count]
    return np.take_along_axis(columns, smallest, 1)
