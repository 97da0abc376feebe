"""Split a batch into the groups of requests that can be scored together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.job_pb2 import Error
from timbrel.v1.recommend_pb2 import BatchRecommendResponse, RecommendRequest, RecommendResponse

type Result = RecommendResponse | TimbrelError


def validate_batch_size(song_count: int, maximum: int) -> None:
    if song_count > maximum:
        message = f"A batch may have {maximum:,} songs; got {song_count:,}."
        raise TimbrelError(Reason.BATCH_TOO_LARGE, message)


def group_requests(requests: Sequence[RecommendRequest]) -> tuple[list[list[int]], list[int]]:
    """Return groups of indices whose requests differ only in the song, and those with audio."""
    groups: dict[tuple[str | None, bytes], list[int]] = defaultdict(list)
    audio_indices = []
    for index, request in enumerate(requests):
        if (song_field := request.WhichOneof("song")) in ("audio", "audio_address"):
            audio_indices.append(index)
        else:
            groups[song_field, serialise_options(request)].append(index)
    return list(groups.values()), audio_indices


def serialise_options(request: RecommendRequest) -> bytes:
    options = RecommendRequest()
    options.CopyFrom(request)
    options.ClearField("song")
    return options.SerializeToString()


def build_batch_response(model: str, results: Iterable[Result]) -> BatchRecommendResponse:
    response = BatchRecommendResponse(model=model)
    add_result = response.results.add
    for result in results:
        if isinstance(result, TimbrelError):
            add_result(error=Error(reason=result.reason, message=result.message))
        else:
            add_result(response=result)
    return response
