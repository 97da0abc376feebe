"""The index service."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from timbrel.common.core.arrays import decode_vector, encode_vector
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_changes
from timbrel.index.live import LiveIndex, Song, SongNeighbours, unzip_neighbours
from timbrel.index.records import append_song_records
from timbrel.index.untrained import UntrainedIndex, UntrainedSnapshot, encode_pretrained_outputs
from timbrel.model.detector import ConceptDetector
from timbrel.model.manifest import Model
from timbrel.model.search import ALL_SONGS, NO_MODEL_VERSION, make_song_not_found_error
from timbrel.model.service_base import ModelServiceBase
from timbrel.v1 import index_pb2, search_pb2
from timbrel.v1.index_pb2 import Neighbourhood, SearchRequest, SearchResponse
from timbrel.v1.song_pb2 import Descriptors

if TYPE_CHECKING:
    from timbrel.index.search.engine import SearchEngine
    from timbrel.index.search.service import SearchService


class IndexService(ModelServiceBase[LiveIndex]):
    """Without `song_search`, as in an evaluation, it serves only Search."""

    def __init__(
        self,
        blobs: BlobStore,
        load_detector: Callable[[Model], ConceptDetector],
        song_search: SearchService | None = None,
    ) -> None:
        super().__init__(blobs)
        self._song_search = song_search
        self._load_detector = load_detector
        self._epoch = ""
        self._untrained_index = UntrainedIndex(blobs)

    def _read_component(self, model: Model) -> LiveIndex:
        index = LiveIndex(model, self._load_detector(model))
        index.apply_changes(read_changes(self._blobs, after=index.sequence))
        return index

    def refresh(self, head: Head) -> None:
        if head.epoch != self._epoch:  # A restore has replaced the change log.
            self._reload_component(head.model)
            self._epoch = head.epoch
        # Apply changes first, so that a model that fails to load does not delay a removal.
        for index in self._components.values():
            if index.sequence < head.sequence:
                index.apply_changes(read_changes(self._blobs, after=index.sequence))
        super().refresh(head)
        self._untrained_index.refresh(head)
        if self._song_search:
            self._song_search.refresh(head, self._components)

    def export_metrics(self, head: Head) -> None:
        from timbrel.common.runtime import metrics

        if current_index := self._components.get(head.model):
            snapshot = current_index.snapshot
            trained_count = len(snapshot.table.points) - len(snapshot.stale_rows)
            metrics.INDEX_SONGS.labels("trained").set(trained_count)
            metrics.INDEX_SONGS.labels("fresh").set(len(snapshot.delta_songs))

    def search(self, request: SearchRequest) -> SearchResponse:
        if request.model == NO_MODEL_VERSION:
            snapshot = self._untrained_index.load_snapshot()
            return _search_untrained_index(snapshot, request)
        index = self._get_component(request.model)
        return _search_index(index, request)

    def search_songs(
        self, request: index_pb2.IndexSearchSongsRequest
    ) -> search_pb2.SearchSongsResponse:
        return self._open_engine(request.model).search_songs(request.request)

    def build_playlist(self, request: index_pb2.IndexPlaylistRequest) -> search_pb2.Playlist:
        return self._open_engine(request.model).build_playlist(request.request)

    def list_descriptors(
        self, request: index_pb2.ListDescriptorsRequest
    ) -> index_pb2.ListDescriptorsResponse:
        snapshot = self._get_song_search().load_snapshot(
            request.model, self._get_index(request.model)
        )
        songs = snapshot.find_songs(request.song_ids[:]) + snapshot.find_songs_with_audio(
            request.audio_hash
        )
        return index_pb2.ListDescriptorsResponse(
            descriptors=[song.read_descriptors() if song else Descriptors() for song in songs]
        )

    def _get_song_search(self) -> SearchService:
        assert self._song_search
        return self._song_search

    def _get_index(self, version: str) -> LiveIndex | UntrainedIndex:
        return (
            self._untrained_index if version == NO_MODEL_VERSION else self._get_component(version)
        )

    def _open_engine(self, version: str) -> SearchEngine:
        return self._get_song_search().open_engine(version, self._get_index(version))


def _search_index(index: LiveIndex, request: SearchRequest) -> SearchResponse:
    snapshot, response = index.snapshot, SearchResponse()
    songs: Sequence[Song | None]
    if request.HasField("point"):
        fingerprints = request.fingerprints or [request.fingerprint]
        songs = [snapshot.find_by_fingerprint(fingerprint) for fingerprint in fingerprints]
        points = decode_vector(request.point).reshape(len(songs), -1)
    else:
        songs = _find_songs(snapshot.find_by_ids, request, response)
        points, outputs = snapshot.get_matrices(songs)
        response.concepts = encode_vector(index.detector.score_concepts(points))
        response.pretrained = outputs.tobytes()
    for space_name, count in request.counts.items():
        neighbours = snapshot.find_neighbours_batch(space_name, points, count, songs)
        _fill_neighbourhood(response.spaces[space_name], neighbours)
    return response


def _search_untrained_index(snapshot: UntrainedSnapshot, request: SearchRequest) -> SearchResponse:
    response, count = SearchResponse(), request.counts.get(ALL_SONGS, 0)
    if request.HasField("point"):
        vector = decode_vector(request.point)
        neighbours = [snapshot.find_neighbours(request.feature_id, vector, count)]
    else:
        songs = _find_songs(partial(map, snapshot.songs.get), request, response)
        response.pretrained = b"".join(map(encode_pretrained_outputs, songs))
        neighbours = [snapshot.find_song_neighbours(song, count) for song in songs if count]
    if count:
        _fill_neighbourhood(response.spaces[ALL_SONGS], list(map(unzip_neighbours, neighbours)))
    return response


def _fill_neighbourhood(neighbourhood: Neighbourhood, neighbours: list[SongNeighbours]) -> None:
    distances, records = zip(*neighbours, strict=True)
    neighbourhood.neighbour_counts.extend(map(len, records))
    append_song_records(neighbourhood, chain(*records))
    neighbourhood.distances = encode_vector(np.fromiter(chain(*distances), np.float32))


def _find_songs[T](
    find_songs: Callable[[list[str]], Iterable[T | None]],
    request: SearchRequest,
    response: SearchResponse,
) -> list[T]:
    """Return the songs that exist, and record the others in `response`. Fail if none exists."""
    song_ids = [request.song_id] if request.HasField("song_id") else request.song_ids[:]
    songs = []
    for index, song in enumerate(find_songs(song_ids)):
        if song is None:
            response.missing_indices.append(index)
        else:
            songs.append(song)
    if not songs:
        raise make_song_not_found_error(song_ids[0] if song_ids else "")
    return songs
