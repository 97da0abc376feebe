"""The gateway service, where a recommendation request enters."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import batched

from timbrel.common.api.protocols import CatalogApi, FeatureApi
from timbrel.common.api.uploads import peek_stream
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_BATCH_SONGS, MAX_EXPORT_SONGS
from timbrel.common.core.settings import Settings
from timbrel.common.runtime.call_context import current_call
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.model.manifest import Model
from timbrel.model.rejections import RejectionLoader
from timbrel.recommend.batches import (
    Result,
    build_batch_response,
    group_requests,
    serialise_options,
    validate_batch_size,
)
from timbrel.recommend.by_audio import AudioRecommender
from timbrel.recommend.coalescer import Coalescer
from timbrel.recommend.descriptors import add_song_descriptors
from timbrel.recommend.export import build_export_response
from timbrel.recommend.id_fallback import IdFallback
from timbrel.recommend.options import Options
from timbrel.recommend.recommender import FindGroups, Recommender
from timbrel.recommend.review.queue import ReviewQueue
from timbrel.recommend.scoring import Backends, Scorer
from timbrel.recommend.search import SongSearch
from timbrel.recommend.server_info import build_server_info
from timbrel.recommend.suggestions.source import SuggesterSource
from timbrel.recommend.untrained import UntrainedScorer
from timbrel.v1 import review_pb2, search_pb2
from timbrel.v1.catalog_pb2 import GetSongRequest, Song
from timbrel.v1.export_pb2 import ExportRecommendationsRequest, ExportRecommendationsResponse
from timbrel.v1.recommend_pb2 import (
    BatchRecommendRequest,
    BatchRecommendResponse,
    RecommendRequest,
    RecommendResponse,
    RecommendUploadRequest,
)
from timbrel.v1.server_info_pb2 import GetServerInfoRequest, ServerInfo
from timbrel.v1.song_pb2 import FileChunk
from timbrel.v1.suggest_pb2 import SuggestTagsRequest, SuggestTagsResponse
from timbrel.vocabulary.vocabulary import Vocabulary

# The songs of a batch that are scored at once. Other callers run between chunks.
CHUNK_SONGS = 128
EXPORT_CHUNK_SONGS = 250


class RecommendService:
    """`audio_concurrency` is the number of files that one batch has in analysis at a time."""

    def __init__(
        self,
        settings: Settings,
        blobs: BlobStore,
        feature: FeatureApi,
        backends: Backends,
        find_groups: FindGroups,
        get_catalog: Callable[[], CatalogApi],
        audio_concurrency: int,
        suggesters: SuggesterSource,
    ) -> None:
        self._blobs, self._feature, self._backends = blobs, feature, backends
        self._find_groups, self._get_catalog = find_groups, get_catalog
        self._coalescer = Coalescer[str, Result]()
        self._settings, self._audio_concurrency = settings, audio_concurrency
        self._head, self._exported_version = Head(), ""
        self._rejections, self._suggesters = RejectionLoader(blobs), suggesters
        self._audio = AudioRecommender(feature, backends.index)
        self._id_fallback = IdFallback(suggesters, self._rejections, self._get_song)
        self._loaded_recommender: Recommender | None = None
        self._review_queue: ReviewQueue | None = None

    def refresh(self, head: Head) -> None:
        """Switch atomically once every backend has loaded the model. On failure, do not switch."""
        current = self._loaded_recommender
        self._suggesters.refresh(head)
        # Rejections come first, so that a model that fails to load does not delay them.
        self._rejections.refresh(head)
        if current:
            current.rejections = self._rejections.index
        if current and (head.model, head.vocabulary) == (self._head.model, self._head.vocabulary):
            return
        self._loaded_recommender, self._head = self._create_recommender(head), head
        self._review_queue = None

    def export_metrics(self, head: Head) -> None:
        from timbrel.common.runtime import metrics

        scorer = self._recommender.scorer
        if isinstance(scorer, Scorer) and head.model != self._exported_version:
            self._exported_version, manifest = head.model, scorer.manifest
            metrics.MODEL_CREATED.clear()
            metrics.MODEL_CREATED.labels(manifest.version, manifest.preset).set(manifest.created)

    @property
    def _recommender(self) -> Recommender:
        return self._loaded_recommender or self._initial_recommender

    @cached_property
    def _initial_recommender(self) -> Recommender:
        """Serves the calls that arrive before the first refresh."""
        return self._create_recommender(Head())

    def _create_recommender(self, head: Head) -> Recommender:
        scorer = (
            Scorer(Model(self._blobs, head.model), self._backends)
            if head.model
            else UntrainedScorer(self._backends.index)
        )
        vocabulary = Vocabulary.from_json(head.vocabulary)
        recommender = Recommender(
            scorer, vocabulary, self._settings, self._find_groups, self._suggesters
        )
        recommender.rejections = self._rejections.index
        return recommender

    def recommend(self, request: RecommendRequest) -> RecommendResponse:
        if request.WhichOneof("song") in ("audio", "audio_address"):
            result = self._audio.try_recommend_request(self._recommender, request)
        else:
            (result,) = self._recommend_group(self._recommender, [request])
        if isinstance(result, TimbrelError):
            raise result
        return result

    def batch_recommend(self, request: BatchRecommendRequest) -> BatchRecommendResponse:
        recommender, requests, call = self._recommender, request.requests[:], current_call.get()
        validate_batch_size(len(requests), MAX_BATCH_SONGS)
        groups, audio_indices = group_requests(requests)
        results: dict[int, Result] = {}
        for group in groups:
            for indices in batched(group, CHUNK_SONGS, strict=False):
                call.raise_if_abandoned()
                chunk = [requests[index] for index in indices]
                results.update(zip(indices, self._recommend_group(recommender, chunk), strict=True))

        def recommend_file(index: int) -> Result:
            call.raise_if_abandoned()
            with current_call.set(call):
                return self._audio.try_recommend_request(recommender, requests[index])

        if audio_indices:
            with ThreadPoolExecutor(self._audio_concurrency) as threads:
                audio_results = threads.map(recommend_file, audio_indices)
                results.update(zip(audio_indices, audio_results, strict=True))
            call.raise_if_abandoned()
        return build_batch_response(recommender.version, map(results.__getitem__, sorted(results)))

    def export_recommendations(
        self, request: ExportRecommendationsRequest
    ) -> ExportRecommendationsResponse:
        recommender, song_ids = self._recommender, request.song_ids[:]
        validate_batch_size(len(song_ids), MAX_EXPORT_SONGS)
        options = recommender.parse_options(
            RecommendRequest(
                top_n=request.top_n, attributes=request.attributes, min_score=request.min_score
            )
        )
        chunks, results = [], dict[int, Result]()
        for start in range(0, len(song_ids), EXPORT_CHUNK_SONGS):
            current_call.get().raise_if_abandoned()
            chunk_ids = song_ids[start : start + EXPORT_CHUNK_SONGS]
            rows, unscored_indices = recommender.export_by_ids(chunk_ids, options)
            chunks.append(rows._replace(song_indices=rows.song_indices + start))
            if indices := sorted(start + index for index in unscored_indices):
                ids_or_paths = [song_ids[index] for index in indices]
                errors = recommender.recommend_by_ids(ids_or_paths, options)
                other_results = self._id_fallback.recover_failures(
                    recommender, ids_or_paths, errors, options
                )
                results |= dict(zip(indices, other_results, strict=True))
        response = build_export_response(recommender.candidates, chunks, results)
        response.model = recommender.version
        response.attributes.extend(options.attributes)
        return response

    def get_server_info(self, request: GetServerInfoRequest) -> ServerInfo:
        return build_server_info(self._recommender, self._feature, self._settings)

    def recommend_upload(self, requests: Iterable[RecommendUploadRequest]) -> RecommendResponse:
        first, requests = peek_stream(requests)
        if field_name := first.request.WhichOneof("song"):
            message = f"An upload sends its audio in chunks, so request.{field_name} must be unset."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        chunks = (upload.chunk for upload in requests)
        return self._audio.recommend_chunks(self._recommender, first.request, chunks)

    def list_review_queue(
        self, request: review_pb2.ListReviewQueueRequest
    ) -> review_pb2.ListReviewQueueResponse:
        return self._get_review_queue().list_items(request)

    def accept_suggestions(
        self, request: review_pb2.AcceptSuggestionsRequest
    ) -> review_pb2.ReviewTagsResponse:
        return self._get_review_queue().accept_suggestions(request)

    def _get_review_queue(self) -> ReviewQueue:
        recommender, queue = self._recommender, self._review_queue
        if queue is None or queue.recommender is not recommender:
            queue = ReviewQueue(recommender, self._get_catalog())
            self._review_queue = queue
        return queue

    def search_songs(
        self, request: search_pb2.SearchSongsRequest
    ) -> search_pb2.SearchSongsResponse:
        return self._create_search().search_songs(request)

    def build_playlist(self, request: search_pb2.BuildPlaylistRequest) -> search_pb2.Playlist:
        return self._create_search().build_playlist(request)

    def analyse_reference(self, chunks: Iterable[FileChunk]) -> search_pb2.ReferenceSong:
        return self._create_search().analyse_reference(chunks)

    def _create_search(self) -> SongSearch:
        return SongSearch(self._recommender, self._backends.index, self._feature, self._get_song)

    def _get_song(self, request: GetSongRequest) -> Song:
        return self._get_catalog().get_song(request)

    def suggest_tags(self, request: SuggestTagsRequest) -> SuggestTagsResponse:
        return self._suggesters.get_suggester().suggest_tags(request)

    def _recommend_group(
        self, recommender: Recommender, requests: Sequence[RecommendRequest]
    ) -> list[Result]:
        """`requests` have no audio, and differ only in their song."""
        try:
            options = _parse_options_without_audio(recommender, requests[0])
        except TimbrelError as error:
            return [error] * len(requests)
        if requests[0].HasField("song_id"):
            song_ids = [request.song_id for request in requests]
            recommend_by_ids = partial(recommender.recommend_by_ids, options=options)
            if len(song_ids) == 1:
                key = recommender, serialise_options(requests[0])
                results = [self._coalescer.submit_item(key, song_ids[0], recommend_by_ids)]
            else:
                results = recommend_by_ids(song_ids)
            results = self._id_fallback.recover_failures(recommender, song_ids, results, options)
            if options.includes_descriptors:
                add_song_descriptors(self._backends.index, song_ids, results)
            return results
        vectors = [request.features for request in requests]
        return recommender.recommend_by_vectors(vectors, options)


def _parse_options_without_audio(recommender: Recommender, request: RecommendRequest) -> Options:
    if not request.HasField("song"):
        message = "The request must set one of audio, song_id, features or audio_address."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    if request.segment_seconds:
        message = "segment_seconds requires audio or audio_address, not song_id or features."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    return recommender.parse_options(request)
