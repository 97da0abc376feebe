"""The reference song of a query, and the matches that are most similar to it."""

from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.limits import MAX_NEIGHBOURS
from timbrel.index.records import append_song_records
from timbrel.index.search import levels
from timbrel.index.search.columns import build_columns
from timbrel.index.search.library import LibrarySnapshot, SongLibrary, SongRef
from timbrel.index.search.similarity import ReferencePoint, SoundSpace
from timbrel.index.search.table import SearchTable
from timbrel.index.search.tags import QueryTag
from timbrel.model.search import make_song_not_found_error
from timbrel.model.song_log import build_segment
from timbrel.v1.index_pb2 import Neighbourhood
from timbrel.v1.model_pb2 import Change
from timbrel.v1.search_pb2 import SongQuery

# Up to this many matches are measured one by one, and more are found by the neighbour index.
MAX_MEASURED_SONGS = 2000
# Two decodings of one file are nearer than this.
COPY_DISTANCE = 1e-3


@dataclass(frozen=True)
class Reference:
    song: SongRef
    location: ReferencePoint

    def compute_level(self, tag: QueryTag) -> int:
        return int(self.song.table.compute_scored_levels(tag)[self.song.row])


def find_reference(
    query: SongQuery, library: SongLibrary, snapshot: LibrarySnapshot, space: SoundSpace
) -> Reference:
    if query.HasField("like_id"):
        (song,) = snapshot.find_songs([query.like_id])
        if song is None:
            raise make_song_not_found_error(query.like_id)
        return Reference(song, space.locate_song(query.like_id))
    vectors, descriptors = query.like_reference.vectors, query.like_reference.descriptors
    location = space.locate_vectors(vectors)
    change = Change(vectors=vectors, descriptors=descriptors)
    columns, _ = build_columns([build_segment([change], (), start=0, end=0)])

    def compute_model_levels() -> Array:
        assert library.trained
        assert location.scorer_inputs
        logits = library.trained.scorer.compute_logits(*location.scorer_inputs)
        return levels.quantise_logits(logits).T

    table = SearchTable(columns, snapshot.resolver, compute_model_levels)
    return Reference(SongRef(table, 0), location)


def find_nearest_matches(
    reference: Reference, tables: list[SearchTable], masks: list[Array]
) -> list[tuple[Array, Array]]:
    """Return, for each table, the ascending rows among the nearest matches, and their distances."""
    match_count, song_count = sum(map(np.count_nonzero, masks)), sum(map(len, tables))
    # Twice the number of neighbours that would hold enough matches if they were spread evenly.
    count = 2 * MAX_NEIGHBOURS * song_count // max(match_count, 1)
    while True:
        is_measured = match_count <= max(MAX_MEASURED_SONGS, count)
        if is_measured:
            song_ids, distances = _measure_matches(reference.location, tables, masks)
        else:
            song_ids, distances = _list_neighbours(reference.location, count)
        rows_by_table = [table.columns.find_rows(song_ids) for table in tables]
        is_match = np.array(
            [np.append(mask, False)[rows] for mask, rows in zip(masks, rows_by_table, strict=True)]
        )
        is_match &= distances > COPY_DISTANCE
        indices = np.flatnonzero(is_match.any(axis=0))
        if is_measured or len(indices) >= MAX_NEIGHBOURS or len(song_ids) < count:
            break
        count *= 4
    indices = indices[distances[indices].argsort(kind="stable")[:MAX_NEIGHBOURS]]
    results = []
    for rows, is_in_table in zip(rows_by_table, is_match, strict=True):
        selected = indices[is_in_table[indices]]
        selected = selected[rows[selected].argsort()]
        results.append((rows[selected], distances[selected]))
    return results


def _measure_matches(
    location: ReferencePoint, tables: list[SearchTable], masks: list[Array]
) -> tuple[list[str], Array]:
    song_ids = [
        table.columns.read_song(row).id
        for table, mask in zip(tables, masks, strict=True)
        for row in np.flatnonzero(mask).tolist()
    ]
    points = zip(song_ids, location.find_points(song_ids), strict=True)
    found = {song_id: point for song_id, point in points if point is not None}
    matrix = np.array(list(found.values()), np.float32).reshape(len(found), len(location.point))
    return list(found), np.linalg.norm(matrix - location.point, axis=1)


def _list_neighbours(location: ReferencePoint, count: int) -> tuple[list[str], Array]:
    neighbours, neighbourhood = location.find_neighbours(count), Neighbourhood()
    append_song_records(neighbourhood, [record for _, record in neighbours])
    distances = np.array([distance for distance, _ in neighbours])
    return [song.id for song in neighbourhood.songs], distances
