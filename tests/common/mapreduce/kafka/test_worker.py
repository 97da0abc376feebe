import json
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from prometheus_client import REGISTRY

from tests.common.mapreduce.kafka.harness import PARTITION_COUNT, TIMEOUT_SECONDS, KafkaJobHarness
from tests.common.mapreduce.kafka.scripted_jobs import COUNT, SCRIPTED_MAP, create_action_split
from tests.support.errors import assert_raises_reason
from tests.support.servers import HOST, wait_until
from timbrel.common.core.errors import Reason
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.cluster import Cluster
from timbrel.common.mapreduce.kafka.worker import run_worker
from timbrel.common.runtime.logs import RepeatFilter
from timbrel.v1.shuffle_pb2 import Task

pytestmark = pytest.mark.kafka


def count_task_starts(signal_path):
    file = Path(f"{signal_path}.starts")
    return len(file.read_text().split()) if file.exists() else 0


def test_worker_fails_a_task_that_keeps_killing_it(harness):
    future = harness.submit_job(SCRIPTED_MAP, [create_action_split("kill the worker")])
    for _ in range(3):
        assert harness.start_worker("mapper").wait() == -signal.SIGKILL
    harness.start_worker("mapper")
    message = "^Task 0 of scripted-map failed 3 times on a mapper: its worker died$"
    with assert_raises_reason(Reason.JOB_FAILED, message):
        future.result(TIMEOUT_SECONDS)
    assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 8)) == 8


def test_worker_releases_its_task_and_leaves_the_group_on_sigterm(broker, tmp_path):
    with closing(KafkaJobHarness(broker, tmp_path, kafka_session_seconds=100)) as harness:
        signal_path = tmp_path / "signal"
        future = harness.submit_job(SCRIPTED_MAP, [create_action_split("wait for", signal_path)])
        mapper = harness.start_worker("mapper")
        wait_until(lambda: count_task_starts(signal_path))
        mapper.stop_gracefully()
        assert harness.count_members("mapper") == 0
        assert not [key for key in harness.blobs.list_keys("runs") if "attempts" in key]
        signal_path.touch()
        harness.start_worker("mapper")
        assert len(future.result(TIMEOUT_SECONDS)) == 1


def test_worker_runs_a_task_longer_than_the_poll_interval_once(broker, tmp_path):
    with closing(KafkaJobHarness(broker, tmp_path, kafka_session_seconds=10)) as harness:
        mappers = [harness.start_worker("mapper", poll_interval_ms=2000) for _ in range(2)]
        wait_until(lambda: harness.count_members("mapper") == 2)
        signal_path = tmp_path / "signal"
        future = harness.submit_job(SCRIPTED_MAP, [create_action_split("wait for", signal_path)])
        wait_until(lambda: count_task_starts(signal_path))
        time.sleep(3.5)  # The task's duration.
        signal_path.touch()
        assert len(future.result(TIMEOUT_SECONDS)) == count_task_starts(signal_path) == 1

        assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 6)) == 6
        for mapper in mappers:
            mapper.stop_gracefully()
        assert sorted(mapper.count_outcome("done") for mapper in mappers) == [3, 4]


def test_worker_recovers_from_a_stalled_join(harness):
    mapper = harness.start_worker("mapper", stall_rejoin=True)
    assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")])) == 1
    with harness.open_admin_client() as admin:  # The metadata change starts the second join.
        admin.delete_topics([harness.get_topic_name("mapper")])
    wait_until(lambda: "rebalance timed out" in mapper.log_path.read_text())
    assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 8)) == 8


def test_worker_logs_the_job_id_with_each_attempt(harness):
    mapper = harness.start_worker("mapper", json_logging=True)
    runner = harness.runner_factory.create_runner("job 7")
    splits = [create_action_split("raise once", harness.directory / "raised")]
    assert len(list(runner.run(SCRIPTED_MAP, {}, splits))) == 1
    mapper.stop_gracefully()
    entries = map(json.loads, mapper.log_path.read_text().splitlines())
    job_ids = [entry["job_id"] for entry in entries if entry["message"].startswith("Task 0")]
    assert len(job_ids) >= 3  # The traceback, and each attempt's outcome.
    assert set(job_ids) == {"job 7"}


def test_run_worker_logs_one_line_for_repeated_connection_failures(tmp_path, monkeypatch, caplog):
    def count_failures():
        labels = {"dependency": "kafka"}
        return REGISTRY.get_sample_value("timbrel_dependency_failures_total", labels) or 0

    monkeypatch.setattr("timbrel.common.mapreduce.kafka.worker.RECONNECT_SECONDS", 0.01)
    monkeypatch.setattr(caplog.handler, "filters", [RepeatFilter()])
    initial_count, stop = count_failures(), threading.Event()
    with socket.socket() as unlistening_socket, ThreadPoolExecutor() as executor:
        unlistening_socket.bind((HOST, 0))
        address = f"{HOST}:{unlistening_socket.getsockname()[1]}"
        settings = Settings(kafka_brokers=address, blobs=str(tmp_path))
        future = executor.submit(run_worker, "mapper", settings, stop, {})
        try:
            wait_until(lambda: future.done() or count_failures() >= initial_count + 10)
        finally:
            stop.set()
        future.result()
    (message,) = caplog.messages
    assert f"kafka failed: KafkaConnectionError: No broker is reachable. {address}" in message


def test_worker_drops_invalid_messages(harness):
    cluster = Cluster(harness.settings)
    escaping_task = Task(run="../outside", job=SCRIPTED_MAP.name).SerializeToString()
    messages = [
        (partition, value)
        for partition in range(PARTITION_COUNT)
        for value in (b"", b"\xff\xff", escaping_task)
    ]
    with cluster.open_producer() as producer:
        list(cluster.send_messages(producer, "mapper", messages))
    mapper = harness.start_worker("mapper")
    assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 8)) == 8
    assert mapper.log_path.read_text().count("Dropping a message") >= len(messages)


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_worker_memory_does_not_grow_with_the_job(harness):
    workers = [psutil.Process(harness.start_worker(role).pid) for role in ("mapper", "reducer")]

    def measure_peak_megabytes(split_count):
        # Each split sends 4 MB, with a distinct key, to the same partition.
        splits = [{"rows": np.array([[8 * number, 1]])} for number in range(split_count)]
        results = dict(harness.runner.run(COUNT, {"width": np.array(500_000)}, splits))
        assert len(results) == split_count
        processes = workers + [child for worker in workers for child in worker.children()]
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
        return (
            np.array([int(status.partition("VmHWM:")[2].split()[0]) for status in statuses]) / 1024
        )

    baseline = measure_peak_megabytes(4)
    assert (measure_peak_megabytes(40) - baseline).max() < 40
