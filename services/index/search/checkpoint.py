"""The search columns and tag levels that a model stores, so that a replica only maps them.

Both can be derived from the song log, as they are for a model that has no checkpoint.
"""

from dataclasses import dataclass

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import read_head
from timbrel.index.search.columns import SongColumns, build_columns
from timbrel.index.search.model_levels import compute_model_levels
from timbrel.index.search.prior_columns import compute_output_digest
from timbrel.index.songs import SongTable
from timbrel.model.bulk_scorer import BulkScorer
from timbrel.model.manifest import Model, ModelWriter
from timbrel.model.song_log import iterate_song_segments


@dataclass(frozen=True)
class _Levels:
    values: Array = store_as("levels")


def write_checkpoint(
    blobs: BlobStore, writer: ModelWriter, model: Model, scorer: BulkScorer
) -> None:
    """The head must have reached the model's sequence number, after which readers apply changes."""
    columns, _ = build_columns(iterate_song_segments(blobs, read_head(blobs), after=0))
    table = model.load_arrays("songs", SongTable)
    levels = compute_model_levels(columns, scorer, table, frozenset(), {})
    writer.save_arrays(_format_directory(), columns)
    writer.save_arrays(_format_directory(), _Levels(levels))


def read_checkpoint_columns(model: Model) -> SongColumns | None:
    directory = _format_directory()
    return model.load_arrays(directory, SongColumns) if model.has_arrays(directory) else None


def read_checkpoint_levels(model: Model) -> Array:
    return model.load_arrays(_format_directory(), _Levels).values


def _format_directory() -> str:
    return f"search-{compute_output_digest()}"
