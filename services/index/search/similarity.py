"""Similarity in sound, from the model's index or, without a model, from the song log's vectors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.index.live import LiveIndex, Song
from timbrel.index.records import SongRecord
from timbrel.index.untrained import UntrainedSnapshot, find_vector
from timbrel.model.detector import compute_embeddings
from timbrel.model.manifest import ModelManifest
from timbrel.model.pretrained import concatenate_pretrained_outputs
from timbrel.model.search import ALL_SONGS, compute_fingerprint, make_song_not_found_error
from timbrel.model.song_log import SIMILARITY_FEATURE_ID

type FindPoints = Callable[[Sequence[str]], list[Array | None]]


@dataclass(frozen=True)
class ReferencePoint:
    """`find_points` returns the points of songs, by id, in the same space as `point`."""

    point: Array
    find_points: FindPoints
    find_neighbours: Callable[[int], list[tuple[float, SongRecord]]]
    # With a model, the inputs of its scorer for a reference that is not catalogued.
    scorer_inputs: tuple[Array, Array] | None = None


class SoundSpace(Protocol):
    def find_points(self, song_ids: Sequence[str]) -> list[Array | None]: ...
    def locate_song(self, song_id: str) -> ReferencePoint: ...
    def locate_vectors(self, vectors: Mapping[str, bytes]) -> ReferencePoint: ...


class ModelSpace:
    def __init__(self, index: LiveIndex, manifest: ModelManifest) -> None:
        self._detector, self._snapshot, self._manifest = index.detector, index.snapshot, manifest
        self._select_columns = self._snapshot.spaces[ALL_SONGS].space.select_columns

    def find_points(self, song_ids: Sequence[str]) -> list[Array | None]:
        songs = map(self._snapshot.find_by_id, song_ids)
        return [
            None if song is None else self._select_columns(self._snapshot.get_point(song))
            for song in songs
        ]

    def locate_song(self, song_id: str) -> ReferencePoint:
        if (song := self._snapshot.find_by_id(song_id)) is None:
            raise make_song_not_found_error(song_id)
        return self._build_reference(self._snapshot.get_point(song), song)

    def locate_vectors(self, vectors: Mapping[str, bytes]) -> ReferencePoint:
        manifest = self._manifest
        features = decode_vector(b"".join(vectors.get(name, b"") for name in manifest.feature_ids))
        if len(features) != manifest.dimensions:
            raise _make_feature_error(manifest.feature_id)
        points = compute_embeddings(features[None], self._detector.embed_features)
        outputs = concatenate_pretrained_outputs(vectors, dict(manifest.pretrained_columns))
        song = self._snapshot.find_by_fingerprint(compute_fingerprint(features))
        return self._build_reference(points[0], song, (points.astype(np.float32), outputs[None]))

    def _build_reference(
        self, point: Array, song: Song | None, scorer_inputs: tuple[Array, Array] | None = None
    ) -> ReferencePoint:
        point = point.astype(np.float32)
        return ReferencePoint(
            self._select_columns(point),
            self.find_points,
            partial(self._snapshot.find_neighbours, ALL_SONGS, point, query_song=song),
            scorer_inputs,
        )


class LogSpace:
    def __init__(self, snapshot: UntrainedSnapshot) -> None:
        self._snapshot = snapshot

    def find_points(self, song_ids: Sequence[str]) -> list[Array | None]:
        """Use the feature that the most songs have."""
        return self._find_points(next(iter(self._snapshot.feature_ids), ""), song_ids)

    def locate_song(self, song_id: str) -> ReferencePoint:
        song = self._snapshot.songs.get(song_id)
        for feature_id in self._snapshot.feature_ids:
            if song and (vector := find_vector(song, feature_id)) is not None:
                return self._build_reference(feature_id, vector)
        raise make_song_not_found_error(song_id)

    def locate_vectors(self, vectors: Mapping[str, bytes]) -> ReferencePoint:
        if SIMILARITY_FEATURE_ID not in vectors:
            raise _make_feature_error(SIMILARITY_FEATURE_ID)
        vector = decode_vector(vectors[SIMILARITY_FEATURE_ID])
        return self._build_reference(SIMILARITY_FEATURE_ID, vector)

    def _build_reference(self, feature_id: str, vector: Array) -> ReferencePoint:
        snapshot = self._snapshot
        return ReferencePoint(
            snapshot.get_space(feature_id).embed_vectors(vector)
            if snapshot.feature_ids
            else vector,
            partial(self._find_points, feature_id),
            partial(snapshot.find_neighbours, feature_id, vector),
        )

    def _find_points(self, feature_id: str, song_ids: Sequence[str]) -> list[Array | None]:
        songs = map(self._snapshot.songs.get, song_ids)
        vectors = [song and find_vector(song, feature_id) for song in songs]
        if not (found := [vector for vector in vectors if vector is not None]):
            return [None] * len(vectors)
        points = iter(self._snapshot.get_space(feature_id).embed_vectors(np.array(found)))
        return [None if vector is None else next(points) for vector in vectors]


def _make_feature_error(feature_id: str) -> TimbrelError:
    message = f"The reference song lacks the features {feature_id!r}. Analyse it again."
    return TimbrelError(Reason.WRONG_FEATURE_ID, message)
