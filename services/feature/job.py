"""Audio analysis as jobs with a map and no reduce. A song's error is returned as its result."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from timbrel.common.core.arrays import Arrays, decode_json_array, encode_json_array
from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.job import Job, Pair, Runner
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.feature.isolation import open_audio_address, run_in_subprocess

# One or two seconds of work.
MAX_SONGS_PER_SPLIT = {"identify": 32, "analyse": 8}
# A split takes at most this share of the remaining songs, so that the workers finish together.
MAX_SPLIT_SHARE = 0.25
# These do not depend on the song, so they fail the job.
FATAL_REASONS = {Reason.ENCODER_UNAVAILABLE, Reason.WRONG_FEATURE_ID, Reason.STORAGE_FAILED}
# In a result, the messages of the unavailable encoders. A feature id cannot contain "+".
WARNINGS_KEY = "+warnings"


def build_analysis_context(settings: Settings, feature_ids: Sequence[str]) -> Arrays:
    # Kafka's workers are on other machines, with their own copies of the weights.
    overrides = settings.weights_settings | {"encoder": settings.encoder}
    return {
        "feature_ids": encode_json_array(feature_ids),
        "settings": encode_json_array({} if settings.kafka_brokers else overrides),
    }


def run_on_audio(
    job: Job,
    addresses: Sequence[bytes],
    context: Arrays,
    runner: Runner,
    progress: ProgressCallback,
) -> Iterator[tuple[int, Arrays | TimbrelError]]:
    """Yield each address's index with its result, as soon as it is ready."""
    splits = _iterate_splits(addresses, MAX_SONGS_PER_SPLIT[job.name])
    for index, result in runner.run(job, context, splits, progress):
        if "error" in result:
            reason, message = decode_json_array(result["error"])
            yield index, deserialise_error(reason, message)
        else:
            yield index, result


def _iterate_splits(addresses: Sequence[bytes], max_size: int) -> Iterator[Arrays]:
    start = 0
    while start < len(addresses):
        stop = start + min(max_size, math.ceil(MAX_SPLIT_SHARE * (len(addresses) - start)))
        yield {"first": np.array(start), "addresses": np.array(addresses[start:stop], bytes)}
        start = stop


def _map_songs(
    function: Callable[[Path, Arrays], Arrays], context: Arrays, split: Arrays
) -> Iterator[Pair]:
    for index, address in enumerate(split["addresses"].tolist(), int(split["first"])):
        try:
            with open_audio_address(address) as path:
                yield index, run_in_subprocess(_get_decoder_pool(), function, path, context)
        except TimbrelError as error:
            if error.reason in FATAL_REASONS:
                raise
            yield index, {"error": encode_json_array([error.reason, error.message])}


@cache
def _get_decoder_pool() -> ProcessPool:
    return ProcessPool(1)


def _identify_song(path: Path, context: Arrays) -> Arrays:
    from timbrel.audio.metadata import read_metadata

    return {"identity": encode_json_array(asdict(read_metadata(path)))}


def _analyse_song(path: Path, context: Arrays) -> Arrays:
    from timbrel.feature.analysis import analyse_file
    from timbrel.feature.registry import prepare_extractors

    settings = replace(Settings.read_environment(), **decode_json_array(context["settings"]))
    feature_ids = decode_json_array(context["feature_ids"])
    unavailable = prepare_extractors(settings, feature_ids)
    result = analyse_file(path, [name for name in feature_ids if name not in unavailable], settings)
    if unavailable:
        result[WARNINGS_KEY] = encode_json_array(sorted(set(unavailable.values())))
    return result


IDENTIFY = Job("identify", partial(_map_songs, _identify_song))
ANALYSE = Job("analyse", partial(_map_songs, _analyse_song))
