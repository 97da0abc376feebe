"""Exact search, which scans every member of the space and stores no files."""

from timbrel.common.core.arrays import Array
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.model.manifest import Model, ModelWriter


class ExactIndex:
    def __init__(
        self, model: Model, directory: str, points: Array, rows: Array, search_budget: int
    ) -> None:
        self._search = ExactSearch(points[rows])

    @staticmethod
    def write_files(
        writer: ModelWriter, directory: str, points: Array, rows: Array, progress: ProgressCallback
    ) -> int:
        return 0

    def find_nearest(
        self, point: Array, count: int, query_row: int | None
    ) -> tuple[list[int], list[float]]:
        return self._search.find_nearest(point, count)

    def find_nearest_batch(
        self, points: Array, count: int, query_rows: Array
    ) -> tuple[Array, Array] | None:
        return self._search.find_nearest_batch(points, count)
