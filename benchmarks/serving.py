"""Recommend by id under ghz, compared with an empty call to a bare Python gRPC server."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import grpc
import numpy as np
import psutil

from benchmarks.generated import prepare_trained_home
from benchmarks.harness import ROOT, Row, get_cpu_seconds
from loadtest.run import run_ghz
from tests.support.processes import ServiceProcesses, is_serving, make_environment, start_timbrel
from tests.support.servers import HOST, find_free_ports, wait_until
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.common.storage.blobs import open_blob_store
from timbrel.common.storage.change_log import read_head
from timbrel.index.songs import SongTable
from timbrel.index.spaces import read_spaces
from timbrel.model.manifest import Model
from timbrel.model.search import TAGGED_SONGS
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendResponse

SERVICE = "timbrel.v1.RecommendService"
SMALL_SONG_COUNT, LARGE_SONG_COUNT = 10_000, 1_000_000
ROUNDS = 5


class LoadResult(NamedTuple):
    """In milliseconds, for each call."""

    interval: float
    cpu: float
    latency: float


def run_load_test(port, song_count, pids, *, concurrency, random):
    config = json.loads((ROOT / "loadtest/by-id.json").read_text())
    config |= {
        "host": f"{HOST}:{port}",
        "insecure": True,
        "concurrency": concurrency,
        "connections": 1,
    }
    config |= {"proto": "timbrel/v1/recommend.proto", "import-paths": [str(ROOT / "protos")]}
    ids = random.integers(song_count, size=10_000)
    before = get_cpu_seconds(*pids)
    report = run_ghz(
        config | {"duration": "3s"}, [RecommendRequest(song_id=f"song-{number}") for number in ids]
    )
    assert list(report["statusCodeDistribution"]) == ["OK"], report["errorDistribution"]
    response_count = report["count"]
    cpu = 1000 * (get_cpu_seconds(*pids) - before) / response_count
    return LoadResult(report["total"] / 1e6 / response_count, cpu, report["average"] / 1e6)


def compare_servers(*servers, concurrency=16):
    """Load the servers in turn, since a machine's speed drifts. The first round warms them."""
    random = np.random.default_rng(0)
    rounds = [
        [run_load_test(*server, concurrency=concurrency, random=random) for server in servers]
        for _ in range(1 + ROUNDS)
    ]
    return [LoadResult(*medians) for medians in np.median(rounds[1:], axis=0)]


def serve_empty_calls(port):
    handler = grpc.unary_unary_rpc_method_handler(
        lambda *_: RecommendResponse(),
        RecommendRequest.FromString,
        RecommendResponse.SerializeToString,
    )
    handlers = grpc.method_handlers_generic_handler(SERVICE, {"Recommend": handler})
    server = grpc.server(ThreadPoolExecutor(16), [handlers])
    server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    print(flush=True)
    server.wait_for_termination()


@contextmanager
def start_empty_server():
    (port,) = find_free_ports(1)
    with subprocess.Popen(
        [sys.executable, "-m", __name__, str(port)], stdout=subprocess.PIPE
    ) as server:
        try:
            server.stdout.readline()
            yield port, SMALL_SONG_COUNT, [server.pid]
        finally:
            server.kill()


@contextmanager
def start_single_process(song_count):
    (port,), env = find_free_ports(1), make_environment(home=prepare_trained_home(song_count))
    with start_timbrel("serve", "--port", port, env=env, stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: is_serving(port))
        yield port, song_count, [server.pid]


def measure_recall(song_count):
    """Return the mean fraction of a song's 15 true neighbours that a request by id finds."""
    blobs = open_blob_store(str(prepare_trained_home(song_count) / "blobs"))
    model = Model(blobs, read_head(blobs).model)
    points = model.load_arrays("songs", SongTable).points
    index = read_spaces(model, points)[TAGGED_SONGS]
    points = index.space.select_columns(points).astype(np.float32)
    exact, recalls = ExactSearch(points), []
    for row in np.random.default_rng(1).integers(song_count, size=500):
        actual, _ = index.find_nearest(points[row], 16, row)
        expected, _ = exact.find_nearest(points[row], 16)
        recalls.append(len({*actual} & {*expected} - {row}) / 15)
    return np.mean(recalls)


def run_benchmark():
    with start_empty_server() as bare_server:
        with (
            start_single_process(SMALL_SONG_COUNT) as small,
            start_single_process(LARGE_SONG_COUNT) as large,
        ):
            empty, *results = compare_servers(bare_server, small, large)
            serial_small, serial_large = compare_servers(small, large, concurrency=1)
        for song_count, result in zip((SMALL_SONG_COUNT, LARGE_SONG_COUNT), results, strict=True):
            recall = f"recall@15 {measure_recall(song_count):.3f}"
            description = f"Recommend by id, {song_count:,} songs, {recall}; an empty call"
            yield Row(description, result.interval, empty.interval, "ms between answers")
        description = f"Latency at {LARGE_SONG_COUNT:,} songs; at {SMALL_SONG_COUNT:,}"
        yield Row(description, serial_large.latency, serial_small.latency, "ms")

        with (
            TemporaryDirectory() as directory,
            ServiceProcesses(
                Path(directory), home=prepare_trained_home(LARGE_SONG_COUNT)
            ) as services,
        ):
            pids = [process.pid for process in services.processes.values()]
            empty, summed = compare_servers(
                bare_server, (services.ports["recommend"], LARGE_SONG_COUNT, pids)
            )
            memory = psutil.Process(services.processes["index"].pid).memory_info().rss / 1e9
    description = (
        f"The same as separate processes, the index holding {memory:.2f} GB; an empty call"
    )
    yield Row(description, summed.cpu, empty.cpu, "CPU ms")


if __name__ == "__main__":
    serve_empty_calls(sys.argv[1])
