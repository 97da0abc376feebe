import numpy as np
import pytest

from timbrel.common.numerics.exact_search import ExactSearch


@pytest.mark.parametrize(("point_count", "count"), [(3, 2), (17, 16), (100, 16), (2003, 16)])
def test_find_nearest_batch_equals_find_nearest(point_count, count):
    points = np.random.default_rng(0).normal(size=(point_count, 8)).astype(np.float32) / 3
    search = ExactSearch(points)
    queries = points[-40:]
    for point, rows, distances in zip(
        queries, *search.find_nearest_batch(queries, count), strict=True
    ):
        assert (rows.tolist(), distances.tolist()) == search.find_nearest(point, count)


def test_find_nearest_batch_leaves_a_tie_or_a_short_list_undecided():
    points = np.array([[0], [1], [2], [2]], np.float32)
    search = ExactSearch(points)
    assert search.find_nearest_batch(points[[0, 2]], 3)[0].tolist() == [[-1] * 3, [2, 3, 1]]
    assert search.find_nearest_batch(points[:1], 4)[0].tolist() == [[-1] * 4]


def test_has_point_within_includes_the_boundary():
    search = ExactSearch(np.array([[3, 4], [30, 40]]))
    is_within = search.has_point_within(np.zeros((3, 2), np.float32), np.array([4.9, 5, 6]))
    assert is_within.tolist() == [False, True, True]
