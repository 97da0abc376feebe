"""The search budget that an approximate index needs to reach the target recall."""

from typing import Protocol

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.exact_search import ExactSearch

TARGET_RECALL = 0.99
MAX_QUERY_COUNT = 400
# The result count that a budget is tuned for: the query song and its 15 neighbours.
TUNED_COUNT = 16
DISTANCE_TOLERANCE = 1e-5
MIN_BUDGET, MAX_BUDGET = 4, 1024


class ApproximateSearch(Protocol):
    def find_nearest(
        self, point: Array, count: int, budget: int
    ) -> tuple[list[int], list[float]]: ...


def scale_search_budget(budget: int, count: int) -> int:
    """Return the budget for `count` results, given the budget for TUNED_COUNT."""
    return budget * max(count, TUNED_COUNT) // TUNED_COUNT


def tune_search_budget(search: ApproximateSearch, points: Array) -> int:
    """Return the smallest budget that reaches TARGET_RECALL on a sample of `points`."""
    count = min(TUNED_COUNT, len(points))
    if count < 2:
        return MIN_BUDGET
    exact_search = ExactSearch(points)
    queries = points[:: 1 + len(points) // MAX_QUERY_COUNT].astype(np.float32)
    # Results are compared by distance, since equidistant songs are equally correct.
    radii = [
        exact_search.find_nearest(query, count)[1][-1] + DISTANCE_TOLERANCE for query in queries
    ]

    def measure_recall(query: Array, radius: float) -> float:
        rows, _ = search.find_nearest(query, count, budget)
        is_correct = np.linalg.norm(points[rows] - query, axis=1) <= radius
        # Exclude the query, which is one of the points.
        return float(is_correct.sum() - 1) / (count - 1)

    budget = MIN_BUDGET
    while (
        budget < MAX_BUDGET
        and np.mean(list(map(measure_recall, queries, radii, strict=True))) < TARGET_RECALL
    ):
        budget += 1 + budget // 6
    return budget
