"""A model's tag levels for the songs of a table."""

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.index.id_lookup import find_first_rows
from timbrel.index.live import DeltaSong
from timbrel.index.records import append_song_records
from timbrel.index.search import levels
from timbrel.index.search.columns import SongColumns
from timbrel.index.songs import SongTable
from timbrel.index.spaces import SPACES_FILE, SpaceEntry, SpaceMembers
from timbrel.model.bulk_scorer import BulkScorer
from timbrel.model.manifest import Model
from timbrel.model.search import TAGGED_SONGS
from timbrel.v1.index_pb2 import Neighbourhood

_CHUNK_SONGS = 512
MAX_SAMPLE_SONGS = 4096


def read_tagged_sample(model: Model) -> tuple[Array, Array]:
    """Return evenly spaced tagged songs' points, and a boolean matrix (songs, tags)."""
    table, songs = model.load_arrays("songs", SongTable), Neighbourhood()
    directory = model.read_json(SPACES_FILE, dict[str, SpaceEntry])[TAGGED_SONGS].directory
    rows = model.load_arrays(directory, SpaceMembers).rows
    rows = rows[:: 1 + len(rows) // MAX_SAMPLE_SONGS]
    append_song_records(songs, table.get_records(rows))
    labels = np.zeros((len(rows), model.manifest.tags), bool)
    labels[np.arange(len(rows)).repeat(songs.tag_counts[:]), songs.tags[:]] = True
    return table.points[rows].astype(np.float32), labels


def compute_model_levels(
    columns: SongColumns,
    scorer: BulkScorer,
    table: SongTable,
    stale_rows: frozenset[int],
    delta_songs: dict[str, DeltaSong],
) -> Array:
    """Return (the scorer's tags, songs). A song without a point is UNSCORED."""
    result = np.full((len(scorer.tags), len(columns)), levels.UNSCORED, np.uint8)

    if not len(result):
        return result

    def fill_levels(rows: Array, points: Array, outputs: Array) -> None:
        logits = scorer.compute_logits(points.astype(np.float32), outputs)
        result[:, rows] = levels.quantise_logits(logits).T

    table_rows = find_first_rows(table.id_lookup, columns.id_hashes)
    is_trained = (table_rows >= 0) & ~np.isin(table_rows, list(stale_rows))
    for rows in _split_rows(np.flatnonzero(is_trained)):
        fill_levels(rows, table.points[table_rows[rows]], table.pretrained[table_rows[rows]])
    songs, delta_rows = list(delta_songs.values()), columns.find_rows(delta_songs)
    for indices in _split_rows(np.flatnonzero(delta_rows >= 0)):
        points = np.array([songs[index].point for index in indices])
        outputs = np.array([songs[index].pretrained for index in indices])
        fill_levels(delta_rows[indices], points, outputs)
    return result


def _split_rows(rows: Array) -> list[Array]:
    return [rows[start : start + _CHUNK_SONGS] for start in range(0, len(rows), _CHUNK_SONGS)]
