"""A space is a subset of the songs, searched on a range of their points' columns."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct, field

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType
from timbrel.common.storage.artifact import store_as
from timbrel.index.neighbour_index import INDEXES, NeighbourIndex
from timbrel.model.manifest import Model

SPACES_FILE = "spaces.json"


class Space(Struct, frozen=True):
    """Both ranges are (start, stop). A member has a tag code in `tag_range`, unless it is None."""

    column_range: tuple[int, int] = field(name="columns")
    tag_range: tuple[int, int] | None = field(name="tags", default=None)

    def is_member(self, tags: Iterable[int]) -> bool:
        return self.tag_range is None or any(
            self.tag_range[0] <= tag < self.tag_range[1] for tag in tags
        )

    def select_columns(self, points: Array) -> Array:
        return points[..., slice(*self.column_range)]


class SpaceEntry(Struct, frozen=True):
    """The value for one space's name in spaces.json."""

    space: Space = field(name="space")
    directory: str = field(name="folder")
    search_budget: int = field(name="effort")
    # Absent in format 1, where a space without a search budget is searched exactly.
    index_type: str | None = field(name="index_type", default=None)


@dataclass(frozen=True)
class SpaceMembers:
    """The rows of a space's songs in the model's song table."""

    rows: Array = store_as("rows")


@dataclass(frozen=True)
class IndexedSpace:
    space: Space
    rows: Array
    index: NeighbourIndex

    def find_nearest(
        self, point: Array, count: int, query_row: int | None
    ) -> tuple[list[int], list[float]]:
        """As `NeighbourIndex.find_nearest`, but return rows of the song table."""
        members, distances = self.index.find_nearest(point, count, query_row)
        return self.rows[members].tolist(), distances


def read_spaces(model: Model, points: Array) -> dict[str, IndexedSpace]:
    """Open each space's index, by the space's name. `points` is the song table's."""
    indexes: dict[str, tuple[Array, NeighbourIndex]] = {}
    spaces = {}
    for name, entry in model.read_json(SPACES_FILE, dict[str, SpaceEntry]).items():
        if entry.directory not in indexes:
            indexes[entry.directory] = _open_index(model, entry, entry.space.select_columns(points))
        spaces[name] = IndexedSpace(entry.space, *indexes[entry.directory])
    return spaces


def _open_index(model: Model, entry: SpaceEntry, points: Array) -> tuple[Array, NeighbourIndex]:
    default_type = model.manifest.components.index if entry.search_budget else IndexType.EXACT
    index_class = model.get_component(INDEXES, entry.index_type or default_type)
    rows = model.load_arrays(entry.directory, SpaceMembers).rows
    return rows, index_class(model, entry.directory, points, rows, entry.search_budget)
