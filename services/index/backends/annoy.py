"""The paper's LSH index: Annoy, a memory-mapped forest of random hyperplane trees."""

from timbrel.common.core.arrays import Array
from timbrel.common.core.progress import ProgressCallback
from timbrel.index.tuning import scale_search_budget, tune_search_budget
from timbrel.model.manifest import Model, ModelWriter

FOREST_FILE = "forest.annoy"
TREE_COUNT = 16
CANDIDATES_PER_BUDGET_UNIT = 64


class AnnoyIndex:
    def __init__(
        self, model: Model, directory: str, points: Array, rows: Array, search_budget: int
    ) -> None:
        self._forest, self._search_budget = _Forest(points.shape[1]), search_budget
        with model.fetch_file(f"{directory}/{FOREST_FILE}") as path:
            self._forest.trees.load(str(path))

    @staticmethod
    def write_files(
        writer: ModelWriter, directory: str, points: Array, rows: Array, progress: ProgressCallback
    ) -> int:
        forest, member_points = _Forest(points.shape[1]), points[rows]
        forest.trees.set_seed(1)
        for index, point in enumerate(member_points):
            forest.trees.add_item(index, point.tolist())
        # With more threads, the trees would depend on the machine.
        forest.trees.build(TREE_COUNT, n_jobs=1)
        with writer.create_file(f"{directory}/{FOREST_FILE}") as path:
            forest.trees.save(str(path))
            return tune_search_budget(forest, member_points)

    def find_nearest_batch(
        self, points: Array, count: int, query_rows: Array
    ) -> tuple[Array, Array] | None:
        return None

    def find_nearest(
        self, point: Array, count: int, query_row: int | None
    ) -> tuple[list[int], list[float]]:
        budget = scale_search_budget(self._search_budget, count)
        return self._forest.find_nearest(point, count, budget)


class _Forest:
    def __init__(self, dimensions: int) -> None:
        import annoy

        self.trees = annoy.AnnoyIndex(dimensions, "euclidean")

    def find_nearest(self, point: Array, count: int, budget: int) -> tuple[list[int], list[float]]:
        candidate_count = budget * CANDIDATES_PER_BUDGET_UNIT
        return self.trees.get_nns_by_vector(point.tolist(), count, candidate_count, True)
