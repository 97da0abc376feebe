"""One run: publish the map tasks, wait for them all, and do the same for the reduce tasks."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain
from typing import Any

from kafka.errors import KafkaError

from timbrel.common.core.arrays import Arrays, pack_arrays
from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Job, Pair
from timbrel.common.mapreduce.kafka.cluster import Cluster, Role
from timbrel.common.mapreduce.kafka.compute import read_pairs
from timbrel.common.mapreduce.kafka.metrics import TASK_LAG
from timbrel.common.mapreduce.kafka.stage_store import StageStore, compute_digest, delete_runs
from timbrel.common.runtime import dependencies
from timbrel.common.storage.blobs import BlobStore
from timbrel.v1.shuffle_pb2 import Report, Task, Winners

POLL_SECONDS = 0.05
PROGRESS_SECONDS = 0.25
# Tasks are republished in case the brokers lost them. Workers skip a duplicate.
REPUBLISH_SECONDS = 300.0
STORAGE_THREADS = 8


class Coordinator:
    """Blocking I/O runs on other threads, so that the calling thread keeps reporting progress."""

    def __init__(
        self,
        cluster: Cluster,
        blobs: BlobStore,
        closed: threading.Event,
        job_id: str,
        job: Job,
        context: Arrays,
        progress: ProgressCallback,
    ) -> None:
        self._cluster, self._blobs, self._closed = cluster, blobs, closed
        self._job_id = job_id
        self._job, self._context, self._progress = job, context, progress
        self._storage_executor = ThreadPoolExecutor(STORAGE_THREADS)
        self._publish_executor = ThreadPoolExecutor(1)
        self._has_broker = True

    def run_job(self, run_prefix: str, splits: Iterable[Arrays]) -> Iterator[Pair]:
        """Yield the results, resuming a run under `run_prefix` if it has the same input."""
        try:
            inputs = dict(enumerate(splits))
            self._report_progress(f"{self._job.name}: map", 0, len(inputs))
            self._run_id = self._run_blocking(self._claim_run_id, run_prefix, inputs.values())
            reports = self._run_stage("mapper", "map", inputs, pack_arrays)
            if self._job.reduce:
                winners: dict[int, Winners] = defaultdict(Winners)
                for report in reports:
                    for partition, shipment in report.shipments.items():
                        winners[partition].shipments.append(shipment)
                reports = self._run_stage("reducer", "reduce", winners, Winners.SerializeToString)
            for report in reports:
                yield from read_pairs(report.results)
        finally:
            self._publish_executor.shutdown(wait=False)
            self._storage_executor.shutdown(cancel_futures=True)
            if not self._closed.is_set():
                delete_runs(self._blobs, run_prefix)

    def _claim_run_id(self, run_prefix: str, splits: Iterable[Arrays]) -> str:
        """Return the run's id, after deleting any run under `run_prefix` with other input."""
        packed_inputs = map(pack_arrays, chain([self._context], splits))
        input_digest = compute_digest(chain([b"%d" % self._cluster.partition_count], packed_inputs))
        run_id = f"{run_prefix}/{input_digest}"
        if any(not key.startswith(run_id) for key in self._blobs.list_keys(run_prefix)):
            delete_runs(self._blobs, run_prefix)
        return run_id

    def _run_stage(
        self, role: Role, phase: str, inputs: Mapping[int, Any], serialise: Callable[[Any], bytes]
    ) -> Iterator[Report]:
        """Yield each task's report as it finishes, or raise the first failure."""
        stage, store = f"{self._job.name}: {phase}", StageStore(self._blobs, self._run_id, role)
        self._report_progress(stage, 0, len(inputs))
        # An open stage keeps its inputs, so that all its reducers read the same winning attempts.
        if not self._run_blocking(store.is_open):
            self._open_stage(store, role, inputs, serialise)
        indices = set(map(int, self._run_blocking(store.list_names, "inputs")))
        for done_count, index in enumerate(self._wait_for_tasks(store, role, set(indices)), 1):
            report = Report.FromString(self._run_blocking(store.get_blob, f"reports/{index}"))
            if report.HasField("failure"):
                raise deserialise_error(report.failure.reason, report.failure.message)
            self._report_progress(stage, done_count, len(indices))
            yield report

    def _open_stage(
        self,
        store: StageStore,
        role: Role,
        inputs: Mapping[int, Any],
        serialise: Callable[..., bytes],
    ) -> None:
        def upload_input(index: int) -> None:
            store.put_blob(f"inputs/{index}", serialise(inputs[index]))

        self._run_blocking(delete_runs, self._blobs, f"{self._run_id}/{role}")
        self._run_blocking(store.put_blob, "context", pack_arrays(self._context))
        for future in [self._storage_executor.submit(upload_input, index) for index in inputs]:
            self._wait_for_result(future)
        self._run_blocking(store.put_blob, "open", b"")

    def _wait_for_tasks(self, store: StageStore, role: Role, pending: set[int]) -> Iterator[int]:
        """Yield each index in `pending` once it has a report, and publish those that have none."""
        lag = TASK_LAG.labels(role)
        lag.inc(len(pending))
        try:
            publish_time, republish_interval = 0.0, REPUBLISH_SECONDS
            while pending:
                start_time = time.monotonic()
                report_names = self._run_blocking(store.list_names, "reports")
                finished = pending.intersection(map(int, report_names))
                # A slow listing is repeated less often.
                poll_interval = max(POLL_SECONDS, 4 * (time.monotonic() - start_time))
                poll_time = time.monotonic() + poll_interval
                pending -= finished
                lag.dec(len(finished))
                yield from sorted(finished)
                if finished and publish_time and self._has_broker:
                    publish_time = time.monotonic() + republish_interval
                if pending and time.monotonic() > publish_time:
                    if not self._run_blocking(store.is_open):
                        message = f"{self._run_id} was deleted from the blob store during the run."
                        raise TimbrelError(Reason.SHUFFLE_DATA_LOST, message)
                    future = self._publish_executor.submit(
                        self._publish_tasks, role, sorted(pending)
                    )
                    self._has_broker = self._wait_for_result(future)
                    if self._has_broker:
                        publish_time = time.monotonic() + republish_interval
                        republish_interval *= 2
                if pending:
                    self._run_blocking(self._closed.wait, max(0, poll_time - time.monotonic()))
        finally:
            lag.dec(len(pending))

    def _publish_tasks(self, role: Role, indices: list[int]) -> bool:
        """Return whether the brokers acknowledged every task."""
        # Runs start on different partitions, so that small ones do not all go to one worker.
        first_partition = int(self._run_id[-8:], 16)
        messages = (
            (
                (first_partition + index) % self._cluster.partition_count,
                Task(
                    run=self._run_id, job=self._job.name, index=index, job_id=self._job_id
                ).SerializeToString(),
            )
            for index in indices
        )
        try:
            with self._cluster.open_producer() as producer:
                list(self._cluster.send_messages(producer, role, messages))
        except KafkaError as error:
            dependencies.report_failure("kafka", error)
            time.sleep(1)
            return False
        except TimbrelError as error:
            dependencies.report_failure("kafka", error.message)
            raise
        dependencies.report_success("kafka")
        return True

    def _run_blocking[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._wait_for_result(self._storage_executor.submit(function, *arguments))

    def _wait_for_result[Result](self, future: Future[Result]) -> Result:
        while True:
            is_done = bool(wait([future], PROGRESS_SECONDS).done)
            if self._closed.is_set():
                raise TimbrelError(Reason.UNAVAILABLE, "The coordinator is shutting down.")
            if time.monotonic() > self._next_progress_time:
                self._report_progress(*self._last_progress)
            if is_done:
                return future.result()

    def _report_progress(self, stage: str, done_count: int, task_count: int) -> None:
        self._last_progress = stage, done_count, task_count
        self._next_progress_time = time.monotonic() + PROGRESS_SECONDS
        suffix = "" if self._has_broker else " (waiting for Kafka)"
        self._progress(stage + suffix, done_count, task_count)
