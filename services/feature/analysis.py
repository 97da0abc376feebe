"""From an audio file to feature vectors."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from threadpoolctl import ThreadpoolController

from timbrel.audio.excerpt_spec import ExcerptSpec
from timbrel.audio.excerpts import iterate_segment_excerpts, read_song_audio
from timbrel.common.core.arrays import Arrays
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.registry import build_extractors, list_audio_feature_ids

# Extractors, each with the ids that are requested from it.
type ExtractorCalls = list[tuple[FeatureExtractor, list[str]]]


@dataclass(frozen=True)
class Segment:
    """A time range of a recording, in seconds. A silent one has no features."""

    start: float
    end: float
    features: Arrays


def analyse_file(path: Path, feature_ids: Sequence[str], settings: Settings) -> Arrays:
    """Return a finite float32 vector for each id, decoding once for each excerpt spec."""
    features: Arrays = {}
    calls_by_spec = _group_calls(feature_ids, settings)
    with _get_thread_pools().limit(limits=1):
        for spec, calls in calls_by_spec.items():
            for extractor, _ in calls:
                _start_imports(tuple(extractor.preloaded_modules))
            passage_seconds = max(extractor.passage_seconds for extractor, _ in calls)
            song = read_song_audio(path, spec, passage_seconds)
            excerpts = Excerpts(song.excerpts, settings.cache, song.passages, song.duration_seconds)
            features |= _run_extractors(excerpts, calls)
    return features


def analyse_segments(
    path: Path, feature_ids: Sequence[str], segment_seconds: float, settings: Settings
) -> Iterator[Segment]:
    """Yield the features of consecutive segments, in constant memory."""
    calls_by_spec = _group_calls(feature_ids, settings)
    passes = [iterate_segment_excerpts(path, spec, segment_seconds) for spec in calls_by_spec]
    parts_by_segment = zip(*passes, strict=False)
    while True:
        features: Arrays = {}
        with _get_thread_pools().limit(limits=1):
            if (parts := next(parts_by_segment, None)) is None:
                return
            if all(len(part.excerpts) for part in parts):
                for part, calls in zip(parts, calls_by_spec.values(), strict=True):
                    excerpts = Excerpts(part.excerpts, settings.cache, (), part.end - part.start)
                    features |= _run_extractors(excerpts, calls)
        yield Segment(parts[0].start, parts[0].end, features)


def _group_calls(
    feature_ids: Sequence[str], settings: Settings
) -> dict[ExcerptSpec, ExtractorCalls]:
    available_ids = list_audio_feature_ids(settings)
    if unknown_ids := set(feature_ids).difference(available_ids):
        raise TimbrelError(
            Reason.WRONG_FEATURE_ID,
            f"The feature {min(unknown_ids)!r} cannot be computed from audio; "
            f"these can: {', '.join(available_ids)}.",
        )
    calls_by_spec: dict[ExcerptSpec, ExtractorCalls] = {}
    for extractor in build_extractors(settings):
        if requested_ids := [name for name in extractor.feature_ids if name in feature_ids]:
            calls_by_spec.setdefault(extractor.excerpt_spec, []).append((extractor, requested_ids))
    return calls_by_spec


def _run_extractors(excerpts: Excerpts, calls: ExtractorCalls) -> Arrays:
    features: Arrays = {}
    for extractor, requested_ids in calls:
        _start_imports(tuple(extractor.preloaded_modules)).result()
        vectors = extractor.extract_features(excerpts, requested_ids)
        features |= {feature_id: vectors[feature_id] for feature_id in requested_ids}
    return features


@cache
def _start_imports(module_names: tuple[str, ...]) -> Future[list[ModuleType]]:
    """Import the modules in a thread, once for each process."""
    threads = ThreadPoolExecutor(1)
    imports = threads.submit(lambda: list(map(import_module, module_names)))
    threads.shutdown(wait=False)
    return imports


@cache
def _get_thread_pools() -> ThreadpoolController:
    """One BLAS thread gives the same sums for any core count. Songs are the unit of parallelism."""
    return ThreadpoolController()
