"""The gateway's part of a search: it analyses a reference file, and adds recommended tags."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from itertools import batched, chain

import numpy as np

from timbrel.common.api.protocols import FeatureApi, IndexApi
from timbrel.common.api.uploads import peek_stream, read_chunks
from timbrel.common.core import limits
from timbrel.common.core.arrays import decode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_count
from timbrel.common.runtime.call_context import current_call
from timbrel.model.pretrained import PRETRAINED_SIZES
from timbrel.model.song_log import SIMILARITY_FEATURE_ID
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.scoring import Scorer
from timbrel.recommend.song_ids import GetSong, resolve_song_ids
from timbrel.v1 import search_pb2 as pb
from timbrel.v1.feature_pb2 import ExtractRequest
from timbrel.v1.index_pb2 import IndexPlaylistRequest, IndexSearchSongsRequest
from timbrel.v1.recommend_pb2 import RecommendRequest
from timbrel.v1.song_pb2 import FileChunk

MAX_TOP_N = 20
# With recommended tags, a page has at most this many, which keeps it within 4 MiB.
MAX_TAGS_PER_ATTRIBUTE_AND_PAGE = 5000


class SongSearch:
    """Serves the calls for one recommender's model."""

    def __init__(
        self, recommender: Recommender, index: IndexApi, feature: FeatureApi, get_song: GetSong
    ) -> None:
        self._recommender, self._index = recommender, index
        self._feature, self._get_song = feature, get_song

    def search_songs(self, request: pb.SearchSongsRequest) -> pb.SearchSongsResponse:
        top_n = validate_count("top_n", request.top_n, default=0, maximum=MAX_TOP_N)
        call = IndexSearchSongsRequest(model=self._recommender.version, request=request)
        if top_n and request.page_size <= limits.MAX_HITS:
            max_page_size = MAX_TAGS_PER_ATTRIBUTE_AND_PAGE // top_n
            call.request.page_size = min(request.page_size, max_page_size)
        response = self._send_query(call.request.query, lambda: self._index.search_songs(call))
        response.model = call.model
        _redact_paths(response.hits)
        if top_n:
            self._add_recommended_tags(response.hits, top_n)
        return response

    def build_playlist(self, request: pb.BuildPlaylistRequest) -> pb.Playlist:
        call = IndexPlaylistRequest(model=self._recommender.version, request=request)
        playlist = self._send_query(call.request.query, lambda: self._index.build_playlist(call))
        playlist.model = call.model
        _redact_paths(playlist.songs)
        return playlist

    def analyse_reference(self, chunks: Iterable[FileChunk]) -> pb.ReferenceSong:
        scorer, feature_ids = self._recommender.scorer, [SIMILARITY_FEATURE_ID]
        if isinstance(scorer, Scorer):
            feature_ids = scorer.manifest.feature_ids
        first_chunk, chunks = peek_stream(chunks)
        next(chunks)
        first_request = ExtractRequest(
            feature_ids=feature_ids,
            optional_feature_ids=[name for name in PRETRAINED_SIZES if name not in feature_ids],
            descriptors=True,
            chunk=first_chunk,
        )
        requests = chain([first_request], (ExtractRequest(chunk=chunk) for chunk in chunks))
        extraction = self._feature.extract(requests)
        vectors = extraction.segments[0].vectors
        return pb.ReferenceSong(vectors=vectors, descriptors=extraction.descriptors)

    def _send_query[Response](self, query: pb.SongQuery, send: Callable[[], Response]) -> Response:
        """Call `send`, after replacing the reference in `query` with one that the index reads."""
        if query.HasField("like_audio"):
            reference = self.analyse_reference(read_chunks(BytesIO(query.like_audio)))
            query.like_reference.CopyFrom(reference)
        elif query.HasField("like_reference"):
            _validate_reference(query.like_reference)
        try:
            return send()
        except TimbrelError as error:
            if error.reason != Reason.SONG_NOT_FOUND:
                raise
            resolution = next(resolve_song_ids(self._get_song, [query.like_id]), "")
            if isinstance(resolution, TimbrelError):
                raise resolution from None
            if resolution in ("", query.like_id):
                raise
            query.like_id = resolution
            return send()

    def _add_recommended_tags(self, hits: Sequence[pb.SongHit], top_n: int) -> None:
        options = self._recommender.parse_options(RecommendRequest(top_n=top_n))
        for batch in batched(hits, limits.MAX_BATCH_SONGS, strict=False):
            results = self._recommender.recommend_by_ids([hit.id for hit in batch], options)
            for hit, result in zip(batch, results, strict=True):
                for attribute in () if isinstance(result, TimbrelError) else result.attributes:
                    for tag in attribute.tags:
                        tag.ClearField("evidence")
                    hit.attributes.append(attribute)


def _redact_paths(hits: Iterable[pb.SongHit]) -> None:
    for hit in () if current_call.get().is_admin else hits:
        hit.ClearField("path")


def _validate_reference(reference: pb.ReferenceSong) -> None:
    for name, vector in reference.vectors.items():
        is_valid = len(vector) == 4 * PRETRAINED_SIZES.get(name, len(vector) // 4)
        maximum = 1 if name in PRETRAINED_SIZES else limits.MAX_MAGNITUDE
        if not (is_valid and (np.abs(decode_vector(vector)) <= maximum).all()):
            message = f"like_reference's vector {name[:40]!r} is not one of AnalyseReference's."
            raise TimbrelError(Reason.BAD_VECTOR, message)
