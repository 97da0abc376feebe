"""A real worker with injected faults: `python -m ... ROLE DIRECTORY FAULTS_AS_JSON`."""

import json
import logging
import os
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from prometheus_client import REGISTRY, write_to_textfile

from tests.common.mapreduce.kafka.jobs import EMPTY_SPLIT_INDEX
from tests.common.mapreduce.kafka.scripted_jobs import SCRIPTED_JOBS
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka import cluster, consumer, shuffle, stage_store, worker
from timbrel.common.runtime.logs import configure_json_logging
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.jobs.registry import MAPREDUCE_JOBS

role, directory, faults = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
done_counts, assignment_numbers = Counter(), count(1)
job_name = None
is_armed = is_reporting = False
# Unlike an assignment, its `setattr` raises AttributeError for a missing name.
monkeypatch = pytest.MonkeyPatch()


def wrap_function(owner, name):
    """Return a decorator that replaces `owner.name`, and passes the original as first argument."""
    original = getattr(owner, name)
    return lambda wrapper: monkeypatch.setattr(
        owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs)
    )


def trigger_fault_point(point):
    """Signal this process at `point` of an armed task, once per job among all workers."""
    if point == faults.get("point") and is_armed:
        with suppress(FileExistsError):
            (directory / f"triggered-{job_name}").touch(exist_ok=False)
            os.kill(os.getpid(), faults["signal"])


@wrap_function(worker._Worker, "_execute_task")
def execute_task(original, self, attempt_id):
    """Arm the fault if this attempt's output can affect the result, whatever the order of tasks.

    It must follow a winning attempt, to be inside the offset range that reducers read, and must
    not be that of the empty split.
    """
    global job_name, is_armed
    job_name = self.task.job
    is_empty = role == "mapper" and self.task.index == EMPTY_SPLIT_INDEX
    is_armed = done_counts[job_name] > 0 and not is_empty
    is_blocked = done_counts.total() >= faults.get("block_after", float("inf"))
    while is_blocked and not (directory / "unblock").exists():
        self._check_interruption()
        time.sleep(0.02)
    return original(self, attempt_id)


@wrap_function(worker._Worker, "_record_outcome")
def record_outcome(original, self, outcome, seconds):
    done_counts[self.task.job] += outcome is worker.Outcome.DONE
    original(self, outcome, seconds)


@wrap_function(ProcessPool, "call_function")
def call_function(original, self, function, *arguments, check):
    """Compute the real jobs in this process, which has their imports, unless `child_process`."""
    if job_name in MAPREDUCE_JOBS and not faults.get("child_process"):
        check()
        return function(*arguments)
    return original(self, function, *arguments, check=check)


@wrap_function(cluster.Cluster, "send_messages")
def send_messages(original, self, producer, topic, messages):
    messages = list(messages)
    trigger_fault_point("before output")
    for half in messages[::2], messages[1::2]:
        yield from original(self, producer, topic, half)
        trigger_fault_point("during output")
        if faults.get("duplicate_chunks"):
            list(original(self, producer, topic, half))
    trigger_fault_point("after output")


@wrap_function(stage_store.StageStore, "put_blob")
def put_blob(original, self, name, content):
    global is_reporting
    if is_reporting := role == "reducer" and name.startswith("reports/"):
        trigger_fault_point("before output")
    original(self, name, content)
    if is_reporting:
        trigger_fault_point("after output")


@wrap_function(os, "fsync")
def sync_file(original, descriptor):
    if is_reporting:
        trigger_fault_point("during output")
    original(descriptor)


@wrap_function(consumer.TaskConsumer, "commit_message")
def commit_message(original, self):
    trigger_fault_point("before commit")
    original(self)


class StallingAssignor(consumer.RoundRobinPartitionAssignor):
    """Makes the second join outlast the poll that starts it."""

    def assign(self, *args):
        if next(assignment_numbers) == 2:
            time.sleep(2 * consumer.POLL_TIMEOUT_MS / 1000)
        return super().assign(*args)


if faults.get("stall_rejoin"):
    monkeypatch.setattr(consumer, "RoundRobinPartitionAssignor", StallingAssignor)

    @wrap_function(cluster.Cluster, "create_consumer")
    def create_consumer(original, self, **options):
        return original(self, **options, metadata_max_age_ms=500)


if "chunk_bytes" in faults:
    monkeypatch.setattr(shuffle, "CHUNK_BYTES", faults["chunk_bytes"])
if "poll_interval_ms" in faults:
    monkeypatch.setattr(consumer, "MAX_POLL_INTERVAL_MS", faults["poll_interval_ms"])
if faults.get("every_attempt_wins"):
    monkeypatch.setattr(shuffle, "_is_winning_chunk", lambda chunk, winning_ids: True)


logging.basicConfig(level=logging.DEBUG, format="%(asctime)s %(name)s %(message)s")
if faults.get("json_logging"):
    configure_json_logging("info")
stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())
worker.run_worker(
    role,
    Settings.read_environment(),
    stop,
    MAPREDUCE_JOBS | {job.name: job for job in SCRIPTED_JOBS},
)
write_to_textfile(str(directory / f"{os.getpid()}.prom"), REGISTRY)
