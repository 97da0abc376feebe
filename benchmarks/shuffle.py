"""Audio analysis of panda4q over Kafka, compared with the process pool."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import DATA_DIRECTORY, Row, get_cpu_seconds
from tests.support.kafka_broker import KafkaBroker
from tests.support.processes import ServiceProcesses
from tests.support.servers import HOST
from timbrel import Client
from timbrel.tables.manifest import Manifest
from timbrel.v1.catalog_pb2 import AddSongsRequest, NewSong, Song

WARM_UP_SONGS = 96


def measure_ingest(directory, mapper_count, **settings):
    """Return the second job's wall and CPU seconds, and a mapper's megabytes after each job."""
    rows = Manifest(DATA_DIRECTORY / "panda4q" / "songs.csv", []).songs
    songs = [NewSong(song=Song(id=row.id), address=row.address.encode()) for row in rows]
    directory.mkdir()
    with ServiceProcesses(
        directory, ["catalog"], audio_roots=DATA_DIRECTORY, **settings
    ) as services:
        for number in range(mapper_count):
            services.start("mapper", f"mapper {number}")
        time.sleep(10)  # Wait for the consumer group to rebalance.
        pids = [process.pid for process in services.processes.values()]
        megabytes = []
        with Client(f"{HOST}:{services.ports['catalog']}") as client:
            for batch in (songs[:WARM_UP_SONGS], songs[WARM_UP_SONGS:]):
                start_time, start_cpu = time.perf_counter(), get_cpu_seconds(*pids)
                job = client.services.catalog.add_songs(
                    iter([AddSongsRequest(songs=batch, last=True)])
                )
                assert client.follow(job.id).state == "succeeded"
                costs = time.perf_counter() - start_time, get_cpu_seconds(*pids) - start_cpu
                mapper = psutil.Process(pids[-1])
                megabytes.append(
                    sum(process.memory_info().rss for process in (mapper, *mapper.children(True)))
                    / 1e6
                )
    return *costs, megabytes


def run_benchmark():
    with TemporaryDirectory() as directory, KafkaBroker(directory) as broker:
        _, pool_cpu, _ = measure_ingest(Path(directory, "pool"), 0)
        kafka = {"kafka_brokers": broker.address}
        one_mapper_seconds, _, megabytes = measure_ingest(
            Path(directory, "one"), 1, kafka_prefix="one", **kafka
        )
        two_mapper_seconds, kafka_cpu, _ = measure_ingest(
            Path(directory, "two"), 2, kafka_prefix="two", **kafka
        )
    yield Row("Analysing audio over Kafka; in the process pool", kafka_cpu, pool_cpu, "CPU s")
    yield Row("The same with two mappers; with one", two_mapper_seconds, one_mapper_seconds, "s")
    yield Row(
        f"A mapper after a job of 539 songs; after one of {WARM_UP_SONGS}", *megabytes[::-1], "MB"
    )
