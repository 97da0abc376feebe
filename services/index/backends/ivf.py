"""An inverted file index, with precomputed neighbours for the model's own songs."""

from dataclasses import dataclass

from timbrel.common.core.arrays import Array
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.storage.artifact import store_as
from timbrel.index.inverted_lists import InvertedLists, build_inverted_lists
from timbrel.index.tuning import TUNED_COUNT, scale_search_budget, tune_search_budget
from timbrel.model.manifest import Model, ModelWriter


@dataclass(frozen=True)
class NeighbourGraph:
    """Each song's nearest members of the space, padded with -1. Both are (songs, TUNED_COUNT)."""

    members: Array = store_as("members")
    distances: Array = store_as("distances")


class IvfIndex:
    def __init__(
        self, model: Model, directory: str, points: Array, rows: Array, search_budget: int
    ) -> None:
        self._lists = model.load_arrays(f"{directory}/cells", InvertedLists)
        self._graph = model.load_arrays(f"{directory}/graph", NeighbourGraph)
        self._search_budget = search_budget

    @staticmethod
    def write_files(
        writer: ModelWriter, directory: str, points: Array, rows: Array, progress: ProgressCallback
    ) -> int:
        from timbrel.index.neighbour_graph import build_neighbour_graph

        member_points = points[rows]
        lists = build_inverted_lists(member_points)
        budget = tune_search_budget(lists, member_points)
        writer.save_arrays(f"{directory}/cells", lists)
        graph = NeighbourGraph(*build_neighbour_graph(lists, points, TUNED_COUNT, budget, progress))
        writer.save_arrays(f"{directory}/graph", graph)
        return budget

    def find_nearest(
        self, point: Array, count: int, query_row: int | None
    ) -> tuple[list[int] | Array, list[float]]:
        if query_row is not None and count <= TUNED_COUNT:
            members = self._graph.members[query_row, :count]
            if members[-1] >= 0:
                return members, self._graph.distances[query_row, :count].tolist()
        budget = scale_search_budget(self._search_budget, count)
        return self._lists.find_nearest(point, count, budget)

    def find_nearest_batch(
        self, points: Array, count: int, query_rows: Array
    ) -> tuple[Array, Array] | None:
        if count > TUNED_COUNT:
            return None
        return self._graph.members[query_rows, :count], self._graph.distances[query_rows, :count]
