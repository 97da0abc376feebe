"""`add`, and tempo and key, beside the original musicnn and Essentia.

For a smaller run: python -m benchmarks.ingest CLIP_COUNT
"""

import os
import sys
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import av
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    DATA_DIRECTORY,
    Row,
    list_clips,
    measure_cpu_ms_per_item,
    measure_seconds,
    open_temporary_client,
)
from benchmarks.peers import run_essentia, run_musicnn
from timbrel.audio.excerpts import read_song_audio
from timbrel.common.core.feature_ids import KEY, TEMPO
from timbrel.common.core.settings import Settings
from timbrel.feature.analysis import analyse_file
from timbrel.feature.spectrum import PATCH_SPEC

# The peers run on this fraction of the files.
PEER_STEP = 20


def run_benchmark(clip_count=400):
    clips = list_clips(1)[:clip_count]
    with TemporaryDirectory() as directory:
        tracks = write_distinct_tracks(Path(directory), max(clip_count // 4, 2))
        for name, files in {"30 s clip": clips, "3 min track": tracks}.items():
            sample = files[::PEER_STEP]
            essentia = run_essentia([files[0], *sample])[1:]
            essentia_ms = 1000 * fmean(result["cpu_seconds"] for result in essentia)
            decoding_ms = 1000 * fmean(result["decoding_seconds"] for result in essentia)
            yield from measure_descriptors(name, sample, essentia_ms, essentia_ms - decoding_ms)

            results = [run_musicnn([files[0], *sample], network)[1:] for network in ("MSD", "MTT")]
            networks_ms = [1000 * fmean(item["cpu_seconds"] for item in rows) for rows in results]
            # The peers are charged for one decoding, which is MSD's.
            decoding_ms += 1000 * fmean(item["decoding_seconds"] for item in results[1])
            peer_ms = sum(networks_ms) + essentia_ms - decoding_ms
            one_core_ms = measure_add_ms(files, core_count=1)
            label = f"`add` on one core, {name}; both original musicnn networks and Essentia"
            yield Row(label, one_core_ms, peer_ms, "ms")
            label = f"`add` on two cores, {name}; on one"
            yield Row(label, measure_add_ms(files, core_count=2), one_core_ms, "ms")


def write_distinct_tracks(directory, count):
    """Copy the longest MP3 track, each time without one more packet, so each hash is new."""
    source = max((DATA_DIRECTORY / "tracks").glob("*.mp3"), key=lambda path: path.stat().st_size)
    paths = [directory / f"{index}.mp3" for index in range(count)]
    for index, path in enumerate(paths):
        with av.open(source) as reader, av.open(path, "w") as writer:
            stream = writer.add_stream_from_template(reader.streams.audio[0])
            packets = [packet for packet in reader.demux(audio=0) if packet.size]
            for packet in packets[: len(packets) - index]:
                packet.stream = stream
                writer.mux(packet)
    return paths


def measure_descriptors(name, files, essentia_ms, essentia_analysis_ms):
    settings, files = Settings.read_environment(), list(islice(cycle(files), 2 * len(files)))
    with threadpool_limits(1):
        extract = partial(analyse_file, feature_ids=[TEMPO, KEY], settings=settings)
        total_ms = measure_cpu_ms_per_item(extract, files)
        shared_ms = measure_cpu_ms_per_item(partial(read_song_audio, spec=PATCH_SPEC), files)
    yield Row(f"File to tempo and key, {name}; Essentia", total_ms, essentia_ms, "CPU ms")
    label = f"What tempo and key add to tagging, {name}; Essentia without its decoding"
    yield Row(label, total_ms - shared_ms, essentia_analysis_ms, "CPU ms")


def measure_add_ms(files, *, core_count):
    """Return the wall-clock time for each file, starting the workers and the catalogue included."""

    def add_files():
        with open_temporary_client(workers=core_count) as client:
            assert client.add(*files).added == len(files)

    with pin_to_cores(core_count):
        return 1000 * measure_seconds(add_files, 1) / len(files)


@contextmanager
def pin_to_cores(core_count):
    """Restrict this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:core_count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


if __name__ == "__main__":
    for row in run_benchmark(*map(int, sys.argv[1:])):
        print(row, flush=True)
