"""Add the catalogue's tempo, key and duration to responses. The index supplies them."""

from collections.abc import Sequence

from timbrel.common.api.protocols import IndexApi
from timbrel.common.core.errors import TimbrelError
from timbrel.common.runtime.call_context import current_call
from timbrel.model.descriptors import apply_catalogue_values
from timbrel.v1.feature_pb2 import ExtractResponse
from timbrel.v1.index_pb2 import ListDescriptorsRequest
from timbrel.v1.recommend_pb2 import RecommendResponse
from timbrel.v1.song_pb2 import Descriptors


def add_song_descriptors(
    index: IndexApi, song_ids: Sequence[str], results: Sequence[RecommendResponse | TimbrelError]
) -> None:
    """Set the descriptors of each response in `results`, which has an item for each id."""
    pairs = [
        (song_id, result)
        for song_id, result in zip(song_ids, results, strict=True)
        if isinstance(result, RecommendResponse)
    ]
    if pairs:
        found_ids, responses = zip(*pairs, strict=True)
        request = ListDescriptorsRequest(model=responses[0].model, song_ids=found_ids)
        stored = _list_descriptors(index, request, responses)
        for response, descriptors in zip(responses, stored, strict=False):
            if descriptors.ByteSize():
                response.descriptors.CopyFrom(descriptors)


def add_file_descriptors(
    index: IndexApi, extraction: ExtractResponse, response: RecommendResponse
) -> None:
    """Set the file's descriptors, and then those of the songs that have its audio."""
    if extraction.HasField("descriptors"):
        response.descriptors.CopyFrom(extraction.descriptors)
        request = ListDescriptorsRequest(model=response.model, audio_hash=extraction.audio_hash)
        for descriptors in _list_descriptors(index, request, [response]):
            apply_catalogue_values(response.descriptors, descriptors)


def _list_descriptors(
    index: IndexApi, request: ListDescriptorsRequest, responses: Sequence[RecommendResponse]
) -> Sequence[Descriptors]:
    """If the index fails, add a warning to `responses`, whose tags are still valid."""
    try:
        return index.list_descriptors(request).descriptors
    except TimbrelError as error:
        current_call.get().raise_if_abandoned()
        for response in responses:
            response.warnings.append(
                f"The catalogue's tempo and key are omitted: the index failed with {error.reason}."
            )
        return []
