"""Send any number of songs as batches of BatchRecommend."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from timbrel.audio.file_range import open_audio_file
from timbrel.client.files import convert_path_to_id
from timbrel.common.api.protocols import PublicServices
from timbrel.common.api.uploads import read_chunks
from timbrel.common.core.errors import TimbrelError, deserialise_error
from timbrel.common.core.limits import MAX_BATCH_SONGS, MAX_MESSAGE_BYTES
from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import S3_SCHEME
from timbrel.v1.recommend_pb2 import (
    BatchRecommendRequest,
    RecommendRequest,
    RecommendResponse,
    RecommendUploadRequest,
)

type Result = RecommendResponse | TimbrelError
# A complete request, or the path or s3:// address of an audio file.
type BatchSong = RecommendRequest | str | os.PathLike[str]

# A batch of audio is small, so that its results arrive within seconds.
REMOTE_BATCH_FILES = 12
LOCAL_BATCH_FILES_PER_WORKER = 8
# One call is transferred while the server computes another.
CALLS_IN_FLIGHT = 2


def is_audio_address(name: str, settings: Settings) -> bool:
    """Return whether the services can open `name` themselves, so that it needs no upload."""
    is_readable_by_path = not settings.server and convert_path_to_id(name) == name
    return bool(name) and (is_readable_by_path or name.startswith(S3_SCHEME))


def upload_file(
    services: PublicServices, name: str, options: RecommendRequest
) -> RecommendResponse:
    with open_audio_file(Path(name)) as file:
        return services.recommend.recommend_upload(
            RecommendUploadRequest(request=options, chunk=chunk) for chunk in read_chunks(file)
        )


def run_calls[Response](calls: Iterable[Callable[[], Response]]) -> Iterator[Response]:
    """Yield the responses in order, with CALLS_IN_FLIGHT of the calls in progress."""
    with ThreadPoolExecutor(CALLS_IN_FLIGHT) as threads:
        yield from threads.map(operator.call, calls, buffersize=CALLS_IN_FLIGHT)


@dataclass
class _Batch:
    requests: list[RecommendRequest] = field(default_factory=list)
    byte_count: int = 0
    file_count: int = 0


class BatchSender:
    """`options` applies to the songs that are given as files."""

    def __init__(
        self, services: PublicServices, settings: Settings, options: RecommendRequest
    ) -> None:
        self._services, self._settings, self._options = services, settings, options
        self._max_file_count = REMOTE_BATCH_FILES
        if not settings.server:
            self._max_file_count = LOCAL_BATCH_FILES_PER_WORKER * settings.workers

    def iterate_results(self, songs: Iterable[BatchSong]) -> Iterator[Result]:
        calls = self._iterate_calls(songs)
        batches = run_calls(calls) if self._settings.server else map(operator.call, calls)
        for results in batches:
            yield from results

    def _iterate_calls(self, songs: Iterable[BatchSong]) -> Iterator[Callable[[], list[Result]]]:
        batch = _Batch()
        for song in songs:
            request = song if isinstance(song, RecommendRequest) else self._read_request(song)
            byte_count = request.ByteSize() if request else 0
            if batch.requests and (
                request is None
                or len(batch.requests) == MAX_BATCH_SONGS
                or batch.file_count == self._max_file_count
                or batch.byte_count + byte_count > MAX_MESSAGE_BYTES
            ):
                yield partial(self._send_batch, batch.requests)
                batch = _Batch()
            if request:
                batch.requests.append(request)
                batch.byte_count += byte_count
                batch.file_count += request.WhichOneof("song") in ("audio", "audio_address")
            elif not isinstance(song, RecommendRequest):
                yield partial(self._send_upload, os.fspath(song))
        if batch.requests:
            yield partial(self._send_batch, batch.requests)

    def _read_request(self, path: str | os.PathLike[str]) -> RecommendRequest | None:
        """Return None for a file that needs an upload, which also reports an unreadable one."""
        name, request = os.fspath(path), RecommendRequest()
        request.CopyFrom(self._options)
        if is_audio_address(name, self._settings):
            request.audio_address = name
            return request
        if request.segment_seconds and self._settings.server:
            return None  # Segments may take longer than a unary call's timeout.
        try:
            with open_audio_file(Path(name)) as file:
                if os.fstat(file.fileno()).st_size > MAX_MESSAGE_BYTES:
                    return None
                request.audio = file.read()
        except TimbrelError, OSError:
            return None
        return request

    def _send_batch(self, requests: list[RecommendRequest]) -> list[Result]:
        batch = self._services.recommend.batch_recommend(BatchRecommendRequest(requests=requests))
        return [
            deserialise_error(result.error.reason, result.error.message)
            if result.HasField("error")
            else result.response
            for result in batch.results
        ]

    def _send_upload(self, name: str) -> list[Result]:
        try:
            return [upload_file(self._services, name, self._options)]
        except TimbrelError as error:
            return [error]
