"""Build and store the index of each of a model's spaces."""

from collections.abc import Mapping

import msgspec
import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType
from timbrel.common.core.progress import ProgressCallback
from timbrel.index.neighbour_index import INDEXES
from timbrel.index.spaces import SPACES_FILE, Space, SpaceEntry, SpaceMembers
from timbrel.model.manifest import ModelWriter

# Up to this many songs, exact search is about as fast as an approximate index.
MAX_EXACT_SONGS = 20_000


def resolve_index_type(requested: IndexType, approximate: IndexType, song_count: int) -> IndexType:
    """Return the type for a space of `song_count` songs. AUTO uses `approximate` if it is large."""
    if requested == IndexType.AUTO:
        return approximate if song_count > MAX_EXACT_SONGS else IndexType.EXACT
    # An approximate index cannot be built without points.
    return requested if song_count else IndexType.EXACT


def write_spaces(
    writer: ModelWriter,
    points: Array,
    spaces: Mapping[str, tuple[Space, Array, IndexType]],
    progress: ProgressCallback,
) -> None:
    """`spaces` has each space with its members' rows and index type. Equal ones share files."""
    indexes: dict[tuple[object, ...], tuple[str, int]] = {}
    entries = {}
    for name, (space, rows, index_type) in spaces.items():
        key = space.column_range, rows.tobytes(), index_type
        if key not in indexes:
            directory = f"space-{len(indexes)}"
            writer.save_arrays(directory, SpaceMembers(rows.astype(np.int32)))
            search_budget = INDEXES[index_type].write_files(
                writer, directory, space.select_columns(points), rows, progress
            )
            indexes[key] = directory, search_budget
        entries[name] = SpaceEntry(space, *indexes[key], index_type)
    with writer.create_file(SPACES_FILE) as path:
        path.write_bytes(msgspec.json.encode(entries))
