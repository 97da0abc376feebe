"""Songs' pretrained outputs and neighbours before the first training, from the index service."""

from collections.abc import Sequence

import numpy as np

from timbrel.common.api.protocols import IndexApi
from timbrel.common.core.arrays import Array, encode_vector
from timbrel.model.pretrained import PRETRAINED_DTYPE
from timbrel.model.search import ALL_SONGS, NO_MODEL_VERSION
from timbrel.recommend.neighbours import NeighbourLists
from timbrel.recommend.options import Options
from timbrel.recommend.scoring import ScoredSongs, search_song_ids
from timbrel.v1.index_pb2 import SearchRequest, SearchResponse


class UntrainedScorer:
    """Its results have no model scores, and no neighbours other than `similar`."""

    def __init__(self, index: IndexApi) -> None:
        self._index = index

    def score_ids(self, song_ids: Sequence[str], options: Options) -> ScoredSongs:
        return search_song_ids(self._index, _build_request(options), song_ids, _unpack_response)

    def score_vector(self, feature_id: str, vector: Array, options: Options) -> ScoredSongs:
        """Return the songs that are similar to `vector`, if `options` need them."""
        response = SearchResponse()
        if options.similar_search_count:
            request = _build_request(options)
            request.feature_id, request.point = feature_id, encode_vector(vector)
            response = self._index.search(request)
        return _unpack_response(1, response)


def _build_request(options: Options) -> SearchRequest:
    count = options.similar_search_count
    return SearchRequest(model=NO_MODEL_VERSION, counts={ALL_SONGS: count} if count else {})


def _unpack_response(song_count: int, response: SearchResponse) -> ScoredSongs:
    outputs = np.frombuffer(response.pretrained, PRETRAINED_DTYPE).reshape(song_count, -1)
    similar = NeighbourLists.unpack_message(response.spaces[ALL_SONGS]) if response.spaces else None
    return ScoredSongs(np.empty((song_count, 0)), {}, similar, outputs)
