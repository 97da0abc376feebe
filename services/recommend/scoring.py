"""One model's tag scores for a batch of songs, from the concept, index and cooccur services."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from timbrel.common.api.protocols import ConceptApi, CooccurApi, IndexApi
from timbrel.common.core.arrays import Array, decode_vector, encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.model.manifest import Model
from timbrel.model.pretrained import PRETRAINED_DTYPE
from timbrel.model.search import ALL_SONGS, compute_fingerprint
from timbrel.model.tags import ModelTags
from timbrel.recommend.neighbours import NeighbourLists, Neighbours
from timbrel.recommend.options import Options
from timbrel.recommend.ranker import load_ranker
from timbrel.v1.concept_pb2 import DetectRequest
from timbrel.v1.index_pb2 import SearchRequest, SearchResponse
from timbrel.v1.model_pb2 import LoadRequest


@dataclass(frozen=True)
class Backends:
    """Each is the service itself, or a gRPC client with the same methods."""

    concept: ConceptApi
    index: IndexApi
    cooccur: CooccurApi


@dataclass(slots=True)
class ScoredSong:
    scores: Array  # By tag code.
    neighbours: dict[str, Neighbours]  # By attribute.
    similar: Neighbours | None  # Among all songs, if the options need them.
    pretrained_outputs: Array  # Empty unless the index stores them for the song.


@dataclass(slots=True)
class ScoredSongs:
    """The fields of `ScoredSong` for a batch, with a row for each song that was found.

    Iteration yields an item for each song that was requested, which is None if it is missing.
    """

    scores: Array
    neighbours: dict[str, NeighbourLists]
    similar: NeighbourLists | None
    pretrained_outputs: Array
    missing_indices: Sequence[int] = ()

    def list_found_indices(self) -> list[int]:
        indices = range(len(self.scores) + len(self.missing_indices))
        return list(filterfalse(set(self.missing_indices).__contains__, indices))

    def __iter__(self) -> Iterator[ScoredSong | None]:
        split = {lists: list(lists) for lists in {*self.neighbours.values(), self.similar} if lists}
        songs: list[ScoredSong | None] = [
            ScoredSong(
                self.scores[row],
                {name: split[lists][row] for name, lists in self.neighbours.items()},
                split[self.similar][row] if self.similar else None,
                self.pretrained_outputs[row],
            )
            for row in range(len(self.scores))
        ]
        for index in self.missing_indices:
            songs.insert(index, None)
        return iter(songs)


def search_song_ids(
    index: IndexApi,
    request: SearchRequest,
    song_ids: Sequence[str],
    score_songs: Callable[[int, SearchResponse], ScoredSongs],
) -> ScoredSongs:
    """`score_songs` takes the number of songs that exist."""
    if len(song_ids) == 1:
        request.song_id = song_ids[0]
    else:
        request.song_ids.extend(song_ids)
    try:
        response = index.search(request)
    except TimbrelError as error:
        if error.reason != Reason.SONG_NOT_FOUND:
            raise
        return ScoredSongs(np.empty((0, 0)), {}, None, np.empty((0, 0)), range(len(song_ids)))
    songs = score_songs(len(song_ids) - len(response.missing_indices), response)
    songs.missing_indices = response.missing_indices[:]
    return songs


class Scorer:
    """Every call names this model's version, so one response never mixes two models.

    A batch of one uses the requests' singular fields, which every release reads.
    """

    def __init__(self, model: Model, backends: Backends) -> None:
        self.manifest = model.manifest
        self.tags = ModelTags.read_tags(model)
        self.ranker = load_ranker(model, self.tags, backends.cooccur)
        self._space_names = {name: self.ranker.get_space_name(name) for name in self.tags.spans}
        self._backends = backends
        for backend in (backends.concept, backends.index, backends.cooccur):
            backend.load(LoadRequest(model=self.manifest.version))

    def score_ids(self, song_ids: Sequence[str], options: Options) -> ScoredSongs:
        return search_song_ids(
            self._backends.index,
            self._build_search_request(options),
            song_ids,
            lambda count, response: self._rank_tags(count, response.concepts, response, options),
        )

    def score_features(
        self, features: Array, options: Options, pretrained_outputs: Array | None = None
    ) -> ScoredSongs:
        """Return a result for each row of `features`, (songs, the model's dimensions).

        `pretrained_outputs` has the manifest's columns. Without it, the priors are estimated.
        """
        detection = self._backends.concept.detect(
            DetectRequest(model=self.manifest.version, features=encode_vector(features))
        )
        request = self._build_search_request(options)
        request.point = detection.point
        if len(features) == 1:
            request.fingerprint = compute_fingerprint(features[0])
        else:
            request.fingerprints.extend(map(compute_fingerprint, features))
        response = self._backends.index.search(request)
        points = decode_vector(detection.point).reshape(len(features), -1)
        return self._rank_tags(
            len(features), detection.scores, response, options, pretrained_outputs, points
        )

    def _build_search_request(self, options: Options) -> SearchRequest:
        space_names = self._space_names
        counts = {
            space_names[name]: options.neighbour_count
            for name in options.attributes
            if name in space_names
        }
        if similar_count := options.similar_search_count:
            counts[ALL_SONGS] = similar_count
        return SearchRequest(model=self.manifest.version, counts=counts)

    def _rank_tags(
        self,
        song_count: int,
        concept_scores: bytes,
        response: SearchResponse,
        options: Options,
        outputs: Array | None = None,
        points: Array | None = None,
    ) -> ScoredSongs:
        if outputs is None:
            outputs = np.frombuffer(response.pretrained, PRETRAINED_DTYPE).reshape(song_count, -1)
        neighbours = {
            name: NeighbourLists.unpack_message(space) for name, space in response.spaces.items()
        }
        by_attribute = {
            name: neighbours[self._space_names[name]]
            for name in options.attributes
            if name in self._space_names
        }
        similar = neighbours.pop(ALL_SONGS, None)
        if neighbours:
            known_tags = self.tags.find_codes(options.known_tags) if options.known_tags else []
            concepts = decode_vector(concept_scores).reshape(song_count, -1)
            scores = self.ranker.score_tags(
                concepts,
                neighbours,
                [known_tags] * song_count,
                outputs if outputs.size else None,
                points,
            )
        else:
            scores = np.zeros((song_count, len(self.tags)))
        return ScoredSongs(scores, by_attribute, similar, outputs)
