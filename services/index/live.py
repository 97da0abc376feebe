"""A model's index, overlaid with the catalogue changes since training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.options import Preset
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.index.records import SongRecord, serialise_song_record
from timbrel.index.retagged import RetaggedSongs
from timbrel.index.songs import SongTable
from timbrel.index.spaces import IndexedSpace, read_spaces
from timbrel.model.detector import ConceptDetector, compute_embeddings
from timbrel.model.manifest import Model
from timbrel.model.pretrained import PRETRAINED_DTYPE, concatenate_pretrained_outputs
from timbrel.model.search import compute_fingerprint
from timbrel.model.tags import ModelTags
from timbrel.v1.index_pb2 import Neighbourhood
from timbrel.v1.model_pb2 import Change
from timbrel.vocabulary.spelling import Spelling

# An upper bound on the distance that an index reports between copies, rounding errors included.
MAX_COPY_DISTANCE = 0.02
MIN_DISTINCTIVE_DIMENSIONS = 8
# For fewer songs, NumPy's overhead exceeds the cost of a loop.
MIN_BATCH_SONGS = 4


@dataclass(frozen=True, slots=True)
class DeltaSong:
    """The current state of a song that was added, or whose features changed, after training."""

    point: Array
    pretrained: Array
    record: bytes
    fingerprint: int
    space_names: frozenset[str]


# An int is a row of the model's song table.
type Song = int | DeltaSong
# One song's neighbours, nearest first: their distances and their records.
type SongNeighbours = tuple[Sequence[float], Sequence[SongRecord]]


def unzip_neighbours(pairs: Sequence[tuple[float, SongRecord]]) -> SongNeighbours:
    return [distance for distance, _ in pairs], [record for _, record in pairs]


class Snapshot:
    """The songs at one sequence number. It is immutable, so searches need no lock."""

    def __init__(
        self,
        table: SongTable,
        spaces: dict[str, IndexedSpace],
        stale_rows: frozenset[int],
        delta_songs: dict[str, DeltaSong],
        retagged: RetaggedSongs,
        *,
        has_distinctive_points: bool,
    ) -> None:
        self._has_distinctive_points = has_distinctive_points
        self.table, self.spaces = table, spaces
        self.stale_rows, self.delta_songs = stale_rows, delta_songs
        self.retagged = retagged

    @cached_property
    def _delta_by_fingerprint(self) -> dict[int, DeltaSong]:
        return {song.fingerprint: song for song in self.delta_songs.values()}

    @cached_property
    def _delta_spaces(self) -> dict[str, tuple[list[Song], ExactSearch]]:
        """The members that each space's index lacks, which are searched exactly."""
        delta_spaces: dict[str, tuple[list[Song], ExactSearch]] = {}
        for name, indexed_space in self.spaces.items():
            songs = [song for song in self.delta_songs.values() if name in song.space_names]
            rows = sorted(self.retagged.joined_rows.get(name, ()))
            if songs or rows:
                points = np.vstack([self.table.points[rows], *(song.point for song in songs)])
                search = ExactSearch(indexed_space.space.select_columns(points))
                delta_spaces[name] = [*rows, *songs], search
        return delta_spaces

    def get_record(self, song: Song) -> SongRecord:
        if isinstance(song, DeltaSong):
            return song.record
        return self.retagged.records.get(song) or self.table.get_record(song)

    def find_by_id(self, song_id: str) -> Song | None:
        row = self.table.find_row(song_id)
        return self.delta_songs.get(song_id, None if row in self.stale_rows else row)

    def find_by_ids(self, song_ids: Sequence[str]) -> list[Song | None]:
        if len(song_ids) < MIN_BATCH_SONGS:
            return list(map(self.find_by_id, song_ids))
        return [
            self.delta_songs.get(song_id, None if row in self.stale_rows else row)
            for song_id, row in zip(song_ids, self.table.find_rows(song_ids), strict=True)
        ]

    def find_by_fingerprint(self, fingerprint: int) -> Song | None:
        rows = self.table.find_rows_by_fingerprint(fingerprint)
        current_rows = (row for row in rows if row not in self.stale_rows)
        return next(current_rows, self._delta_by_fingerprint.get(fingerprint))

    def get_point(self, song: Song) -> Array:
        point: Array = song.point if isinstance(song, DeltaSong) else self.table.points[song]
        return point

    def get_pretrained_outputs(self, song: Song) -> Array:
        return song.pretrained if isinstance(song, DeltaSong) else self.table.pretrained[song]

    def get_matrices(self, songs: Sequence[Song]) -> tuple[Array, Array]:
        """Return the songs' points as float32, and their pretrained outputs."""
        rows = np.array([song if isinstance(song, int) else 0 for song in songs])
        points, outputs = self.table.points[rows].astype(np.float32), self.table.pretrained[rows]
        for index, song in enumerate(songs):
            if isinstance(song, DeltaSong):
                # In a format 1 model of a user's vectors, only delta songs have pretrained columns.
                if padding := len(song.pretrained) - outputs.shape[1]:
                    outputs = np.pad(outputs, ((0, 0), (0, padding)))
                points[index], outputs[index] = song.point, song.pretrained
        return points, outputs

    def find_neighbours_batch(
        self, space_name: str, points: Array, count: int, songs: Sequence[Song | None]
    ) -> list[SongNeighbours]:
        """Return `find_neighbours`' result for each song, as its distances and its records."""
        results = {}
        indices = [index for index, song in enumerate(songs) if isinstance(song, int)]
        if len(indices) >= MIN_BATCH_SONGS:
            query_rows = np.array([songs[index] for index in indices])
            found = self._find_unchanged_neighbours(space_name, points[indices], count, query_rows)
            results = {indices[index]: neighbours for index, neighbours in found}
        return [
            results.get(index)
            or unzip_neighbours(self.find_neighbours(space_name, points[index], count, song))
            for index, song in enumerate(songs)
        ]

    def _find_unchanged_neighbours(
        self, space_name: str, points: Array, count: int, query_rows: Array
    ) -> Iterator[tuple[int, SongNeighbours]]:
        """Yield the index and neighbours of each song that no copy or changed song is near."""
        indexed_space = self.spaces[space_name]
        points = indexed_space.space.select_columns(points)
        if not (found := indexed_space.index.find_nearest_batch(points, count + 1, query_rows)):
            return
        members, distances = found
        if not len(indices := np.flatnonzero(members[:, -1] >= 0)):
            return
        rows, distances = indexed_space.rows[members[indices]], distances[indices]
        is_other = rows != query_rows[indices, None]
        is_affected = self._is_excluded[space_name][rows]
        is_affected |= is_other & (distances <= MAX_COPY_DISTANCE)
        is_valid = ~is_affected.any(axis=1)
        if space_name in self._delta_spaces:
            search = self._delta_spaces[space_name][1]
            is_valid &= ~search.has_point_within(points[indices], distances[:, -1])
        is_selected = is_other & (is_other.cumsum(axis=1) <= count) & is_valid[:, None]
        records = self.table.get_records(rows[is_selected])
        if new_records := self.retagged.records:
            records = list(map(new_records.get, rows[is_selected].tolist(), records, strict=False))
        selected_distances = distances[is_selected].reshape(-1, count).tolist()
        for offset, index in enumerate(indices[is_valid].tolist()):
            yield (
                index,
                (selected_distances[offset], records[offset * count : (offset + 1) * count]),
            )

    @cached_property
    def _is_excluded(self) -> dict[str, Array]:
        """For each space, a mask of the rows that its index has and that it no longer does."""
        masks = {name: np.zeros(len(self.table.points), bool) for name in self.spaces}
        for name, mask in masks.items():
            mask[[*self.stale_rows, *self.retagged.left_rows.get(name, ())]] = True
        return masks

    def find_neighbours(
        self, space_name: str, point: Array, count: int, query_song: Song | None
    ) -> list[tuple[float, SongRecord]]:
        """Return the distance and record of the `count` nearest songs.

        `query_song` and its copies are excluded or, if it is None, the copies of `point`.
        """
        indexed_space = self.spaces[space_name]
        is_copy = partial(self._is_copy, query_song, point)
        point, member_count = indexed_space.space.select_columns(point), len(indexed_space.rows)
        query_row = query_song if isinstance(query_song, int) else None
        left_rows = self.retagged.left_rows.get(space_name, ())
        get_record = self.get_record if self.retagged.records else self.table.get_record
        candidate_count = count + 1
        while True:
            rows, distances = indexed_space.find_nearest(point, candidate_count, query_row)
            neighbours = [
                (distance, get_record(row))
                for distance, row in zip(distances, rows, strict=True)
                if row != query_row
                and row not in self.stale_rows
                and row not in left_rows
                and (distance > MAX_COPY_DISTANCE or not is_copy(row))
            ]
            # An approximate index may return fewer rows than requested. Its budget grows with the
            # count, and covers the whole space at four times the member count.
            is_exhausted = len(rows) == member_count or candidate_count >= 4 * member_count
            if len(neighbours) >= count or is_exhausted:
                break
            candidate_count *= 4
        if space_name in self._delta_spaces:
            neighbours += self._find_delta_neighbours(space_name, point, count, is_copy)
            neighbours.sort(key=lambda neighbour: neighbour[0])
        return neighbours[:count]

    def _find_delta_neighbours(
        self, space_name: str, point: Array, count: int, is_copy: Callable[[Song], bool]
    ) -> list[tuple[float, SongRecord]]:
        songs, search = self._delta_spaces[space_name]
        candidate_count = count + 1
        while True:
            indices, distances = search.find_nearest(point, candidate_count)
            neighbours: list[tuple[float, SongRecord]] = [
                (distance, self.get_record(songs[index]))
                for distance, index in zip(distances, indices, strict=True)
                if distance > MAX_COPY_DISTANCE or not is_copy(songs[index])
            ]
            if len(neighbours) >= count or len(indices) == len(songs):
                return neighbours
            candidate_count *= 4

    def _is_copy(self, query_song: Song | None, query_point: Array, song: Song) -> bool:
        """Return whether `song` has the query's feature vector, to within rounding."""
        if query_song is None:
            # Another decoder or processor changes a vector's last digits, and so its fingerprint.
            return self._has_distinctive_points and _is_close(self.get_point(song), query_point)
        pair = song, query_song
        if self._get_fingerprint(song) == self._get_fingerprint(query_song):
            return True
        if not _is_close(*map(self.get_point, pair)):
            return False
        outputs = [self.get_pretrained_outputs(item) for item in pair]
        if all(row.any() for row in outputs):
            return _is_close(*outputs)
        return self._has_distinctive_points

    def _get_fingerprint(self, song: Song) -> int:
        return song.fingerprint if isinstance(song, DeltaSong) else self.table.get_fingerprint(song)


def _is_close(first: Array, second: Array) -> bool:
    """Return whether two float16 vectors differ by at most a unit in the last place."""
    return np.allclose(first.astype(np.float32), second.astype(np.float32), rtol=1e-3, atol=1e-4)


class LiveIndex:
    def __init__(self, model: Model, detector: ConceptDetector) -> None:
        self._feature_ids = model.manifest.feature_ids
        self._pretrained_sizes = dict(model.manifest.pretrained_columns)
        self._tags = ModelTags.read_tags(model)
        self.detector = detector
        self.sequence = model.manifest.sequence
        table = model.load_arrays("songs", SongTable)
        # Different songs may share a point if it holds saturated concept scores, or few values.
        self._create_snapshot = partial(
            Snapshot,
            table,
            read_spaces(model, table.points),
            has_distinctive_points=model.manifest.preset != Preset.PAPER
            and table.points.shape[1] >= MIN_DISTINCTIVE_DIMENSIONS,
        )
        self.snapshot = self._create_snapshot(frozenset(), {}, RetaggedSongs())

    def apply_changes(self, batches: Iterable[list[Change]]) -> None:
        """A song keeps its row while it has the model's features. Any other is a delta song."""
        previous, sequence = self.snapshot, self.sequence
        stale_rows, delta_songs = set(previous.stale_rows), dict(previous.delta_songs)
        retagged = previous.retagged.copy()
        for changes in batches:
            delta_changes = []
            for change in changes:
                delta_songs.pop(change.song.id, None)
                if (row := previous.table.find_row(change.song.id)) is not None:
                    retagged.discard_row(row)
                    if self._has_trained_features(change, row):
                        stale_rows.discard(row)
                        self._store_record(retagged, change, row)
                        continue
                    stale_rows.add(row)
                delta_changes.append(change)
            delta_songs |= self._build_delta_songs(delta_changes)
            sequence = changes[-1].sequence
        self.snapshot = self._create_snapshot(frozenset(stale_rows), delta_songs, retagged)
        self.sequence = sequence

    def _has_trained_features(self, change: Change, row: int) -> bool:
        table, vectors = self.snapshot.table, change.vectors
        if not all(name in vectors for name in self._feature_ids):
            return False
        features = decode_vector(b"".join(vectors[name] for name in self._feature_ids))
        if compute_fingerprint(features) != table.get_fingerprint(row):
            return False
        outputs = concatenate_pretrained_outputs(vectors, self._pretrained_sizes)
        return np.array_equal(outputs.astype(PRETRAINED_DTYPE), table.pretrained[row])

    def _store_record(self, retagged: RetaggedSongs, change: Change, row: int) -> None:
        trained = Neighbourhood.FromString(bytes(self.snapshot.table.get_record(row)))
        tags, trained_tags = self._find_tag_codes(change), trained.tags[:]
        if change.song != trained.songs[0] or set(tags) != set(trained_tags):
            record = serialise_song_record(change.song, tags)
            retagged.add_row(row, record, trained_tags, tags, self.snapshot.spaces)

    def _find_tag_codes(self, change: Change) -> list[int]:
        return self._tags.find_codes(
            Spelling(tag.text, tag.attribute or None) for tag in change.tags
        )

    def _build_delta_songs(self, changes: list[Change]) -> dict[str, DeltaSong]:
        """Return the songs that have a point, by id."""
        spaces, songs = self.snapshot.spaces, {}
        for change, point, fingerprint in self._iterate_points(changes):
            tags = self._find_tag_codes(change)
            songs[change.song.id] = DeltaSong(
                point,
                concatenate_pretrained_outputs(change.vectors, self._pretrained_sizes),
                serialise_song_record(change.song, tags),
                fingerprint,
                frozenset(name for name in spaces if spaces[name].space.is_member(tags)),
            )
        return songs

    def _iterate_points(self, changes: list[Change]) -> Iterator[tuple[Change, Array, int]]:
        """Yield each song that has a point, with it and its fingerprint."""
        feature_ids, table, complete = self._feature_ids, self.snapshot.table, []
        for change in changes:
            feature_count = sum(name in change.vectors for name in feature_ids)
            if feature_count == len(feature_ids):
                complete.append(change)
            elif feature_count and (row := table.find_row(change.song.id)) is not None:
                # Training imputed its missing features, so only the model has its point.
                yield change, table.points[row], table.get_fingerprint(row)
        if complete:
            blocks = (change.vectors[name] for change in complete for name in feature_ids)
            features = decode_vector(b"".join(blocks)).reshape(len(complete), -1)
            points = compute_embeddings(features, self.detector.embed_features)
            yield from zip(complete, points, map(compute_fingerprint, features), strict=True)
