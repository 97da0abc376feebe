"""The feature service."""

from collections.abc import Iterable
from pathlib import Path
from threading import BoundedSemaphore

from timbrel.audio.excerpt_spec import validate_segment_seconds
from timbrel.audio.metadata import read_metadata
from timbrel.common.api.uploads import peek_stream, receive_file
from timbrel.common.core import limits
from timbrel.common.core.arrays import Arrays, encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.feature.isolation import open_audio_address, run_in_subprocess
from timbrel.feature.registry import build_extractors, list_audio_feature_ids, prepare_extractors
from timbrel.model.descriptors import (
    OPTIONAL_FEATURE_IDS,
    REQUIRED_FEATURE_IDS,
    Source,
    estimate_descriptors,
    set_bpm,
    set_key,
)
from timbrel.model.encoders.files import EncoderState, read_encoder_state
from timbrel.v1.feature_pb2 import (
    ExtractRequest,
    ExtractResponse,
    ListEncodersRequest,
    ListEncodersResponse,
)

# Files that may be uploading or queued, for each one that is being analysed.
QUEUE_PER_WORKER = 8
SEGMENTS_TIMEOUT_SECONDS = 15 * 60


class FeatureService:
    def __init__(self, settings: Settings, allowlist: AudioAllowlist, *, sheds_load: bool) -> None:
        self._settings, self._allowlist, self._sheds_load = settings, allowlist, sheds_load
        self._prepared_ids: set[str] = set()
        self._pool = ProcessPool(settings.workers)
        self._slots = BoundedSemaphore(QUEUE_PER_WORKER * settings.workers)

    def extract(self, requests: Iterable[ExtractRequest]) -> ExtractResponse:
        first_request, requests = peek_stream(requests)
        segment_seconds = first_request.segment_seconds
        if segment_seconds:
            validate_segment_seconds(segment_seconds)
        feature_ids, warnings = self._select_feature_ids(first_request)
        descriptor_ids = self._select_descriptor_ids() if first_request.descriptors else []
        if not self._slots.acquire(blocking=not self._sheds_load):
            worker_count = self._settings.workers
            raise TimbrelError(
                Reason.OVERLOADED,
                f"The feature queue is full ({QUEUE_PER_WORKER * worker_count} files for "
                f"TIMBREL_WORKERS={worker_count}). Retry with backoff.",
            )
        try:
            if first_request.address:
                source = open_audio_address(self._allowlist.resolve_address(first_request.address))
            else:
                source = receive_file(request.chunk for request in requests)
            with source as path:
                if segment_seconds:
                    response = self._analyse_segments(
                        path, feature_ids, descriptor_ids, first_request
                    )
                else:
                    response = self._analyse_file(path, feature_ids, descriptor_ids)
                response.warnings.extend(warnings)
                return response
        finally:
            self._slots.release()

    def _analyse_file(
        self, path: Path, feature_ids: list[str], descriptor_ids: list[str]
    ) -> ExtractResponse:
        arguments = path, feature_ids, descriptor_ids, self._settings
        timeout = limits.MAX_DECODE_SECONDS
        return run_in_subprocess(self._pool, _extract_file, *arguments, timeout=timeout)

    def _analyse_segments(
        self, path: Path, feature_ids: list[str], descriptor_ids: list[str], request: ExtractRequest
    ) -> ExtractResponse:
        """Omit the whole file's results if its excerpts are silent, as its segments need not be."""
        arguments = path, feature_ids, request.segment_seconds, self._settings
        response = run_in_subprocess(
            self._pool, _extract_segments, *arguments, timeout=SEGMENTS_TIMEOUT_SECONDS
        )
        if request.file_feature_ids or descriptor_ids:
            try:
                file = self._analyse_file(path, list(request.file_feature_ids), descriptor_ids)
            except TimbrelError as error:
                if error.reason != Reason.AUDIO_SILENT:
                    raise
            else:
                response.file_vectors.update(file.segments.pop().vectors)
                response.MergeFrom(file)
        return response

    def list_encoders(self, request: ListEncodersRequest) -> ListEncodersResponse:
        response = ListEncodersResponse()
        for extractor in build_extractors(self._settings):
            feature_ids = extractor.feature_ids
            if name := extractor.encoder_name:
                state, _ = read_encoder_state(name, self._settings)
                response.encoders.add(name=name, state=state, feature_ids=feature_ids)
            elif extractor.is_main_encoder:
                state = EncoderState.INSTALLED
                response.encoders.add(name=feature_ids[0], state=state, feature_ids=feature_ids)
        return response

    def close(self) -> None:
        self._pool.close()

    def _select_descriptor_ids(self) -> list[str]:
        request = ExtractRequest(
            feature_ids=REQUIRED_FEATURE_IDS, optional_feature_ids=OPTIONAL_FEATURE_IDS
        )
        return self._select_feature_ids(request)[0]

    def _select_feature_ids(self, request: ExtractRequest) -> tuple[list[str], list[str]]:
        """Return the ids to compute, and a warning for each encoder that is omitted.

        Weights are fetched in this process, outside any decoding timeout. An unavailable encoder
        is checked again for each request, so that installing it needs no restart.
        """
        known_ids = list_audio_feature_ids(self._settings)
        optional_ids = [name for name in request.optional_feature_ids if name in known_ids]
        requested_ids = [*request.feature_ids, *optional_ids]
        unavailable = prepare_extractors(self._settings, set(requested_ids) - self._prepared_ids)
        for name in request.feature_ids:
            if name in unavailable:
                message = f"The model needs the feature {name}. {unavailable[name]}"
                raise TimbrelError(Reason.ENCODER_UNAVAILABLE, message)
        feature_ids = [name for name in requested_ids if name not in unavailable]
        warnings = list(dict.fromkeys(unavailable.values()))
        if warnings and not feature_ids:
            raise TimbrelError(Reason.ENCODER_UNAVAILABLE, " ".join(warnings))
        self._prepared_ids.update(name for name in feature_ids if name in known_ids)
        return feature_ids, warnings


def _extract_file(
    path: Path, feature_ids: list[str], descriptor_ids: list[str], settings: Settings
) -> ExtractResponse:
    """`descriptor_ids` are the features to estimate descriptors from, or empty for none."""
    from timbrel.feature.analysis import analyse_file

    vectors = _encode_vectors(analyse_file(path, feature_ids + descriptor_ids, settings))
    response = ExtractResponse()
    response.segments.add(vectors={name: vectors[name] for name in feature_ids})
    if descriptor_ids:
        metadata, descriptors = read_metadata(path), estimate_descriptors(vectors)
        set_bpm(descriptors, metadata.bpm, Source.FILE)
        set_key(descriptors, metadata.key, Source.FILE)
        response.descriptors.CopyFrom(descriptors)
        response.audio_hash = metadata.audio_hash
    return response


def _extract_segments(
    path: Path, feature_ids: list[str], segment_seconds: float, settings: Settings
) -> ExtractResponse:
    from timbrel.feature.analysis import analyse_segments

    response = ExtractResponse()
    for segment in analyse_segments(path, feature_ids, segment_seconds, settings):
        vectors = _encode_vectors(segment.features)
        response.segments.add(start=segment.start, end=segment.end, vectors=vectors)
    return response


def _encode_vectors(features: Arrays) -> dict[str, bytes]:
    return {feature_id: encode_vector(vector) for feature_id, vector in features.items()}
