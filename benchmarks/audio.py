"""From a file to tags, beside the original musicnn; and the 64 features, beside librosa."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from benchmarks.harness import (
    DATA_DIRECTORY,
    Row,
    get_cpu_seconds,
    list_clips,
    measure_cpu_ms_per_item,
    measure_seconds,
    open_temporary_client,
)
from benchmarks.peers import run_musicnn
from tests.support.features import compute_frames_with_librosa
from tests.support.processes import COMMAND, is_serving, make_environment, start_timbrel
from tests.support.servers import HOST, find_free_ports, wait_until
from timbrel import Client
from timbrel.audio.excerpts import read_song_audio
from timbrel.feature.extractors import timbre
from timbrel.feature.spectrum import PATCH_SPEC

TRAINED_ATTRIBUTES = ["genre", "mood"]


def run_original(files):
    """Return the milliseconds of processor time for each file."""
    return [1000 * result["cpu_seconds"] for result in run_musicnn(files)]


def run_benchmark():
    # The original reads the others only through an FFmpeg program, which it would be charged for.
    tracks = sorted((DATA_DIRECTORY / "tracks").glob("*.mp3"))
    longest = max(tracks, key=lambda path: path.stat().st_size)
    with open_temporary_client() as client, threadpool_limits(1):
        client.add(DATA_DIRECTORY / "panda4q" / "songs.csv")
        client.train()
        for name, files in {"30 s clip": list_clips(12), "3 min track": [longest] * 8}.items():
            peer = fmean(run_original([files[0], *files])[1:])
            for label, attributes in {
                "genre and mood": TRAINED_ATTRIBUTES,
                "all six attributes": [],
            }.items():
                ours = measure_cpu_ms_per_item(
                    partial(client.recommend, attributes=attributes), files
                )
                yield Row(f"File to {label}, {name}; original musicnn", ours, peer, "CPU ms")

        env = make_environment(home=client.settings.home)
        command = [*COMMAND, "recommend", list_clips(12)[0]]
        ours = measure_seconds(
            lambda: subprocess.run(command, env=env, capture_output=True, check=True), 5
        )
        peer = measure_seconds(lambda: run_original(list_clips(12)[:1]), 5)
        yield Row("Process start to first answer; original musicnn", ours, peer, "s")
        yield from measure_over_grpc(client, env)
        yield from measure_timbre_features(client.settings.cache, list_clips(12))


def measure_over_grpc(local, env):
    (port,) = find_free_ports(1)
    files = list_clips(4)
    with start_timbrel("serve", "--port", port, env=env, stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: is_serving(port))
        with Client(f"{HOST}:{port}") as remote, ThreadPoolExecutor(4) as threads:

            def send_requests(client):
                list(threads.map(partial(client.recommend, attributes=TRAINED_ATTRIBUTES), files))

            send_requests(remote)
            initial_cpu_seconds = get_cpu_seconds(server.pid)
            elapsed = measure_seconds(lambda: send_requests(remote), 1)
            ours = get_cpu_seconds(server.pid) - initial_cpu_seconds
    with ThreadPoolExecutor(4) as threads:
        peer = measure_cpu_ms_per_item(lambda _: send_requests(local), [None]) / len(files)
    label = f"Recommend by audio over gRPC, using {ours / elapsed:.2f} cores; the same in process"
    yield Row(label, 1000 * ours / len(files), peer, "CPU ms")


def measure_timbre_features(cache_directory, files):
    filter_bank = timbre.MEL.load_filter_bank(cache_directory)
    songs = [read_song_audio(file, PATCH_SPEC).excerpts for file in files]

    def extract_with_librosa(excerpts):
        frames = compute_frames_with_librosa(excerpts.ravel())
        windows = sliding_window_view(frames, timbre.TEXTURE_FRAMES, axis=0)
        textures = np.hstack([windows.mean(axis=-1), windows.std(axis=-1)])
        return np.concatenate([textures.mean(axis=0), textures.std(axis=0)])

    ours = measure_cpu_ms_per_item(
        lambda excerpts: timbre.extract_timbre_features(excerpts, filter_bank), songs * 10
    )
    yield Row(
        "The 64 features; librosa sharing one STFT",
        ours,
        measure_cpu_ms_per_item(extract_with_librosa, songs * 10),
        "CPU ms",
    )
