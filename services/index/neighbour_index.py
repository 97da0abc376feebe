"""The interface of a space's nearest-neighbour index, and the registry of its types."""

from typing import Protocol

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType
from timbrel.common.core.progress import ProgressCallback
from timbrel.index.backends.annoy import AnnoyIndex
from timbrel.index.backends.exact import ExactIndex
from timbrel.index.backends.ivf import IvfIndex
from timbrel.model.manifest import Model, ModelWriter


class NeighbourIndex(Protocol):
    """`points` has a row for each song of the model, and `rows` selects the space's members."""

    def __init__(
        self, model: Model, directory: str, points: Array, rows: Array, search_budget: int
    ) -> None:
        """Open the files that `write_files` stored in `directory`."""

    @staticmethod
    def write_files(
        writer: ModelWriter, directory: str, points: Array, rows: Array, progress: ProgressCallback
    ) -> int:
        """Build and store the index. Return its search budget, or 0 if it has none."""

    def find_nearest(
        self, point: Array, count: int, query_row: int | None
    ) -> tuple[list[int] | Array, list[float]]:
        """Return up to `count` indices into `rows`, nearest first, and their Euclidean distances.

        `query_row` is the row of `point` in `points`, if it has one.
        """

    def find_nearest_batch(
        self, points: Array, count: int, query_rows: Array
    ) -> tuple[Array, Array] | None:
        """Return `find_nearest`'s results for songs of the model, both (points, count).

        A song whose last index is -1 needs `find_nearest`. With None, every song does.
        """


INDEXES: dict[str, type[NeighbourIndex]] = {
    IndexType.EXACT: ExactIndex,
    IndexType.ANNOY: AnnoyIndex,
    IndexType.IVF: IvfIndex,
}
