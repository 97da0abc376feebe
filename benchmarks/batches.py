"""BatchRecommend by id, compared with unary calls: python -m benchmarks.batches [SONG_COUNT...]"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from threading import Event

import numpy as np

from benchmarks.harness import Row, measure_seconds
from benchmarks.serving import start_single_process
from tests.support.servers import HOST
from timbrel import Client, TimbrelError

SONG_COUNTS = (10_000, 40_000)
UNARY_CALLS, BATCH_SONGS, ROUNDS = 1000, 5000, 5
CALLER_COUNT = 16


def measure_round(client, song_ids):
    """Return the ms per song of batches, of one unary caller, and of CALLER_COUNT of them."""

    def send_batches():
        results = client.iterate_recommendations(ids=song_ids)
        assert not any(isinstance(result, TimbrelError) for result in results)

    def send_calls(caller_count):
        with ThreadPoolExecutor(caller_count) as threads:
            list(threads.map(client.recommend_by_id, song_ids[:UNARY_CALLS]))

    return (
        1000 * measure_seconds(send_batches, 1) / len(song_ids),
        1000 * measure_seconds(lambda: send_calls(1), 1) / UNARY_CALLS,
        1000 * measure_seconds(lambda: send_calls(CALLER_COUNT), 1) / UNARY_CALLS,
    )


def measure_latency_beside_batches(client, song_ids):
    """Return the median ms of a unary call while another caller sends batches without pause."""
    is_finished = Event()

    def send_batches():
        for _ in client.iterate_recommendations(ids=cycle(song_ids)):
            if is_finished.is_set():
                return

    with ThreadPoolExecutor(1) as threads:
        batches = threads.submit(send_batches)
        try:
            seconds = measure_seconds(lambda: client.recommend_by_id(song_ids[0]), 100)
        finally:
            is_finished.set()
        batches.result()
    return 1000 * seconds


def run_benchmark(song_counts=SONG_COUNTS):
    for song_count in song_counts:
        numbers = np.random.default_rng(0).permutation(song_count)
        song_ids = [f"song-{number}" for number in islice(numbers, BATCH_SONGS)]
        with start_single_process(song_count) as (port, *_), Client(f"{HOST}:{port}") as client:
            rounds = [measure_round(client, song_ids) for _ in range(1 + ROUNDS)]
            latency = measure_latency_beside_batches(client, song_ids)
        batch, serial, concurrent = np.median(rounds[1:], axis=0)
        description = f"BatchRecommend by id, {song_count:,} songs"
        yield Row(f"{description}; one unary caller", batch, serial, "ms a song")
        yield Row(f"{description}; {CALLER_COUNT} unary callers", batch, concurrent, "ms a song")
        yield Row("A unary call beside those batches; alone", latency, serial, "ms")


if __name__ == "__main__":
    for row in run_benchmark(list(map(int, sys.argv[1:])) or SONG_COUNTS):
        print(row, flush=True)
