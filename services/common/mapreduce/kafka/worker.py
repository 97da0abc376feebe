"""A mapper or a reducer. It keeps no state between tasks, so it may be killed at any time."""

import logging
import tempfile
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from google.protobuf.message import DecodeError
from kafka import KafkaProducer
from kafka.errors import KafkaError

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_TEXT_LENGTH
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.job import Job
from timbrel.common.mapreduce.kafka import compute, metrics, shuffle
from timbrel.common.mapreduce.kafka.cluster import Cluster, Role
from timbrel.common.mapreduce.kafka.consumer import TaskConsumer
from timbrel.common.mapreduce.kafka.stage_store import StageStore
from timbrel.common.runtime import dependencies
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.common.storage.blobs import BlobStore, open_blob_store
from timbrel.v1.shuffle_pb2 import Report, Task, TaskFailure, Winners

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
CHECK_SECONDS = 0.5
RECONNECT_SECONDS = 1
WORKER_DIED = TaskFailure(reason=Reason.JOB_FAILED, message="its worker died")


class Outcome(StrEnum):
    """How an attempt ended. The values are public, as labels of `timbrel_tasks_total`."""

    DONE = "done"
    FAILED = "failed"  # The failure was reported, and fails the run.
    CRASHED = "crashed"  # The task will be retried.
    RELEASED = "handed_back"  # The task is left uncommitted, for another worker.
    SKIPPED = "skipped"  # The task already has a report, or its run has ended.


def run_worker(
    role: Role, settings: Settings, stop: threading.Event, jobs: Mapping[str, Job]
) -> None:
    """Process tasks until `stop` is set, retrying while the brokers or the blob store are down."""
    cluster, blobs = Cluster(settings), open_blob_store(settings.blob_address)
    with ProcessPool(1) as pool:
        while not stop.is_set():
            try:
                with (
                    cluster.open_producer() as producer,
                    closing(TaskConsumer(cluster, role)) as consumer,
                ):
                    consumer.join_group()
                    dependencies.report_success("kafka")
                    log.info("Consuming tasks from %s.", cluster.get_topic_name(role))
                    worker = _Worker(role, jobs, cluster, producer, consumer, blobs, pool, stop)
                    while not stop.is_set():
                        if (message := consumer.poll_message()) is not None:
                            worker.handle_message(message)
            except KafkaError as error:
                dependencies.report_failure("kafka", error)
                stop.wait(RECONNECT_SECONDS)
            except (OSError, TimbrelError) as error:
                if isinstance(error, TimbrelError) and error.reason is not Reason.STORAGE_FAILED:
                    raise
                log.warning("Reconnecting after: %s", error)
                stop.wait(RECONNECT_SECONDS)


@dataclass
class _AttemptInterruptedError(Exception):
    """Ends an attempt that does not count towards MAX_ATTEMPTS."""

    outcome: Outcome


@dataclass
class _Worker:
    role: Role
    jobs: Mapping[str, Job]
    cluster: Cluster
    producer: KafkaProducer
    consumer: TaskConsumer
    blobs: BlobStore
    pool: ProcessPool
    stop: threading.Event

    def handle_message(self, message: bytes) -> None:
        try:
            self.task = Task.FromString(message)
            self.store = StageStore(self.blobs, self.task.run, self.role)
        except (DecodeError, ValueError) as error:
            log.warning("Dropping a message that is not a valid task: %s", error)
        else:
            self._log = logging.LoggerAdapter(log, {"fields": {"job_id": self.task.job_id}})
            outcome = Outcome.CRASHED
            while outcome is Outcome.CRASHED:
                start_time = time.monotonic()
                outcome = self._run_attempt()
                self._record_outcome(outcome, time.monotonic() - start_time)
            if outcome is Outcome.RELEASED:
                return
        self.consumer.commit_message()

    def _run_attempt(self) -> Outcome:
        if not self.store.is_task_pending(self.task.index):
            return Outcome.SKIPPED
        prefix = f"attempts/{self.task.index}"
        crash_markers = [f"{prefix}/{name}" for name in self.store.list_names(prefix)]
        if len(crash_markers) >= MAX_ATTEMPTS:
            return self._write_report(Report(failure=self._summarise_failures(crash_markers)))

        attempt_id = uuid.uuid4().hex
        marker = f"{prefix}/{attempt_id}"
        # Written in advance, because a killed worker cannot record its own failure.
        self._write_blob(marker, WORKER_DIED.SerializeToString())
        self._next_check_time = time.monotonic() + CHECK_SECONDS
        try:
            with self.cluster.explain_errors():  # The run fails with BAD_SETTING.
                report = self._execute_task(attempt_id)
        except _AttemptInterruptedError as interruption:
            self.store.delete_blob(marker)
            return interruption.outcome
        except KafkaError:
            self.store.delete_blob(marker)
            raise
        except Exception as error:
            self._log.warning(
                "Task %d of %s failed.", self.task.index, self.task.run, exc_info=True
            )
            report = Report(failure=_convert_to_failure(error))
            if not isinstance(error, TimbrelError) or error.reason.status == "UNAVAILABLE":
                self._write_blob(marker, report.failure.SerializeToString())
                return Outcome.CRASHED
        return self._write_report(report)

    def _execute_task(self, attempt_id: str) -> Report:
        index, check = self.task.index, self._check_interruption
        if (job := self.jobs.get(self.task.job)) is None:
            message = f"The job {self.task.job!r} is not registered on a {self.role}."
            raise TimbrelError(Reason.JOB_FAILED, message)
        context, task_input = self.store.get_blob("context"), self.store.get_blob(f"inputs/{index}")
        if self.role == "reducer":
            winners = Winners.FromString(task_input).shipments
            with tempfile.TemporaryDirectory(prefix="timbrel-shuffle-") as directory:
                files = shuffle.receive_pairs(self.cluster, index, winners, Path(directory), check)
                results = self.pool.call_function(
                    compute.reduce_keys, job, context, files, check=check
                )
            return Report(results=results)

        partition_count = self.cluster.partition_count if job.reduce else 1
        output = self.pool.call_function(
            compute.map_split, job, context, task_input, partition_count, check=check
        )
        if job.reduce is None:
            return Report(results=output.get(0))
        shipments = shuffle.send_pairs(self.cluster, self.producer, index, attempt_id, output)
        metrics.SHUFFLED_BYTES.labels(job.name).inc(sum(map(len, output.values())))
        return Report(shipments=shipments)

    def _check_interruption(self) -> None:
        """Poll every CHECK_SECONDS, and raise if the task is reassigned or no longer pending."""
        if self.stop.is_set():
            raise _AttemptInterruptedError(Outcome.RELEASED)
        if time.monotonic() > self._next_check_time:
            if not self.consumer.renew_assignment(self.stop):
                raise _AttemptInterruptedError(Outcome.RELEASED)
            if not self.store.is_task_pending(self.task.index):
                raise _AttemptInterruptedError(Outcome.SKIPPED)
            self._next_check_time = time.monotonic() + CHECK_SECONDS

    def _write_report(self, report: Report) -> Outcome:
        if self.store.has_blob(name := f"reports/{self.task.index}"):
            return Outcome.SKIPPED
        self._write_blob(name, report.SerializeToString())
        return Outcome.FAILED if report.HasField("failure") else Outcome.DONE

    def _write_blob(self, name: str, content: bytes) -> None:
        self.store.put_blob(name, content)
        if not self.store.is_open():  # The run ended, and `delete_runs` may have missed this blob.
            self.store.delete_blob(name)

    def _summarise_failures(self, markers: list[str]) -> TaskFailure:
        failures = [TaskFailure.FromString(self.store.get_blob(marker)) for marker in markers]
        causes = "; ".join(sorted({failure.message for failure in failures}))
        task_name = f"Task {self.task.index} of {self.task.job}"
        message = f"{task_name} failed {len(markers)} times on a {self.role}: {causes}"
        return TaskFailure(reason=failures[0].reason, message=message)

    def _record_outcome(self, outcome: Outcome, seconds: float) -> None:
        job_name = self.task.job if self.task.job in self.jobs else "unknown"
        self._log.info("Task %d of %s (%s): %s.", self.task.index, job_name, self.task.run, outcome)
        metrics.TASKS.labels(self.role, job_name, outcome).inc()
        if outcome is not Outcome.SKIPPED:
            metrics.TASK_SECONDS.labels(self.role, job_name).observe(seconds)


def _convert_to_failure(error: Exception) -> TaskFailure:
    if isinstance(error, TimbrelError):
        return TaskFailure(reason=error.reason, message=_sanitise_message(error.message))
    cause = _sanitise_message(f"{type(error).__name__}: {error}")
    return TaskFailure(reason=Reason.JOB_FAILED, message=cause)


def _sanitise_message(message: str) -> str:
    """Truncate, and replace the surrogates of undecodable file names, which protobuf rejects."""
    return message[:MAX_TEXT_LENGTH].encode(errors="replace").decode()
