"""Recommend for audio, as a whole or by segments."""

import os
from collections.abc import Iterable, Iterator
from io import BytesIO

from timbrel.common.api.protocols import FeatureApi, IndexApi
from timbrel.common.api.uploads import read_chunks
from timbrel.common.core.errors import convert_exception
from timbrel.common.core.feature_ids import TIMBRE
from timbrel.recommend.batches import (
    Result,
)
from timbrel.recommend.descriptors import add_file_descriptors
from timbrel.recommend.options import Options
from timbrel.recommend.recommender import Recommender
from timbrel.v1.feature_pb2 import ExtractRequest, ExtractResponse
from timbrel.v1.recommend_pb2 import (
    RecommendRequest,
    RecommendResponse,
)
from timbrel.v1.song_pb2 import FileChunk, Neighbour


class AudioRecommender:
    def __init__(self, feature: FeatureApi, index: IndexApi) -> None:
        self._feature, self._index = feature, index

    def try_recommend_request(self, recommender: Recommender, request: RecommendRequest) -> Result:
        chunks = read_chunks(BytesIO(request.audio)) if request.HasField("audio") else []
        try:
            return self.recommend_chunks(recommender, request, chunks)
        except Exception as error:
            return convert_exception(error)

    def recommend_chunks(
        self, recommender: Recommender, request: RecommendRequest, chunks: Iterable[FileChunk]
    ) -> RecommendResponse:
        options = recommender.parse_options(request)
        feature_ids, optional_feature_ids = recommender.list_feature_ids(options)
        # Segments do not identify a song, so its rejections are found by its cheapest feature.
        file_feature_ids = [TIMBRE] if request.segment_seconds and recommender.rejections else []

        def iterate_extract_requests() -> Iterator[ExtractRequest]:
            remaining_chunks = iter(chunks)
            yield ExtractRequest(
                feature_ids=feature_ids,
                optional_feature_ids=optional_feature_ids,
                file_feature_ids=file_feature_ids,
                descriptors=request.descriptors,
                segment_seconds=request.segment_seconds,
                address=os.fsencode(request.audio_address),
                chunk=next(remaining_chunks, None),
            )
            yield from (ExtractRequest(chunk=chunk) for chunk in remaining_chunks)

        extraction = self._feature.extract(iterate_extract_requests())
        if request.segment_seconds:
            response = _recommend_segments(recommender, extraction, options)
        else:
            (song,) = extraction.segments
            response = recommender.recommend_segment(song, song.vectors, options)
        response.warnings.extend(extraction.warnings)
        add_file_descriptors(self._index, extraction, response)
        return response


def _recommend_segments(
    recommender: Recommender, extraction: ExtractResponse, options: Options
) -> RecommendResponse:
    response = RecommendResponse(model=recommender.version)
    evidence: dict[str, Neighbour] = {}
    for extracted in extraction.segments:
        segment = response.segments.add(start=extracted.start, end=extracted.end)
        if extracted.vectors:
            segment_response = recommender.recommend_segment(
                extracted, extraction.file_vectors, options
            )
            segment.attributes.extend(segment_response.attributes)
            evidence |= {song.id: song for song in segment_response.evidence}
    response.evidence.extend(evidence.values())
    return response
