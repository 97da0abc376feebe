"""The job scheduler. Each job has a database row, its input in the blob store, and a thread.

The process that runs a job holds its lock file, so any process can detect an orphaned job.
"""

import hashlib
import json
import logging
import secrets
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread

from filelock import FileLock, Timeout

from timbrel.catalog.db import jobs
from timbrel.catalog.db.jobs import JobKind, JobState
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError, convert_exception
from timbrel.common.mapreduce.runner_factory import RunnerFactory
from timbrel.common.runtime import metrics
from timbrel.common.storage.keys import format_job_input_key, format_job_prefix
from timbrel.jobs.context import CANCELLED_MESSAGE, INTERRUPTED_MESSAGE, JobContext, JobResult
from timbrel.v1.job_pb2 import Error, Job

log = logging.getLogger(__name__)
# Without a configured handler, as in the CLI, a failure would be printed a second time.
log.addHandler(logging.NullHandler())

MAX_RUNNING_JOBS = 16
MAX_ATTEMPTS = 5

type JobHandler = Callable[[JobContext], JobResult]


class JobScheduler:
    """With `is_durable`, as on a server, unfinished jobs can be resumed after a restart."""

    def __init__(
        self,
        store: CatalogStore,
        handlers: Mapping[JobKind, JobHandler],
        runner_factory: RunnerFactory,
        *,
        is_durable: bool,
    ) -> None:
        self._store, self._handlers, self._runner_factory = store, handlers, runner_factory
        self._is_durable = is_durable
        self._threads: dict[str, Thread] = {}
        self._shutdown = Event()
        # By job id, the errors that could not be stored, as when the disk is full.
        self._unrecorded_errors: dict[str, TimbrelError] = {}

    def submit_job(
        self, kind: JobKind, inputs: Iterable[bytes], get_request_id: Callable[[], str]
    ) -> Job:
        """Store `inputs` and start the job. `get_request_id` is called after the last input."""
        if len(self._threads) >= MAX_RUNNING_JOBS:
            message = f"The limit of {MAX_RUNNING_JOBS} running jobs is reached. Retry later."
            raise TimbrelError(Reason.OVERLOADED, message)
        job_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        lock = self._create_lock(job_id)
        lock.acquire()
        try:
            digest = hashlib.sha256()
            for index, content in enumerate(inputs):
                digest.update(content)
                self._store.blobs.put(format_job_input_key(job_id, index), content)
            with self._store.database.write() as db:
                stored_id = jobs.insert_job(
                    db,
                    job_id,
                    kind,
                    get_request_id(),
                    is_durable=self._is_durable,
                    fingerprint=digest.digest(),
                )
        except BaseException:
            self._release_resources(job_id, lock)
            raise
        if stored_id == job_id:
            self._start_thread(job_id, kind, lock)
        else:
            self._release_resources(job_id, lock)
        return self.get_job(stored_id)

    def resume_jobs(self) -> None:
        for job_id, kind, is_durable in self._list_running_jobs():
            if is_durable:
                with suppress(Timeout):
                    lock = self._create_lock(job_id)
                    # A concurrent `get_job` holds the lock briefly.
                    lock.acquire(timeout=1)
                    self._start_thread(job_id, kind, lock)

    def get_job(self, job_id: str) -> Job:
        """Return the job. An orphaned job that will not be resumed is reported as failed."""
        job, is_durable = self._read_job(job_id)
        if job.state == JobState.RUNNING and not self._is_locked(job_id):
            job, _ = self._read_job(job_id)  # It may have finished since the first read.
            error = self._unrecorded_errors.get(job_id)
            if job.state == JobState.RUNNING and (error or not is_durable):
                error = error or TimbrelError(Reason.JOB_FAILED, INTERRUPTED_MESSAGE)
                job.state = JobState.FAILED
                job.error.CopyFrom(Error(reason=error.reason, message=error.message))
        return job

    def cancel_job(self, job_id: str) -> Job:
        if self.get_job(job_id).state == JobState.RUNNING:
            error = TimbrelError(Reason.CANCELLED, CANCELLED_MESSAGE)
            self._finish_job(job_id, JobState.CANCELLED, {}, error)
        return self.get_job(job_id)

    def has_running_jobs(self) -> bool:
        return any(
            self.get_job(job_id).state == JobState.RUNNING
            for job_id, _, _ in self._list_running_jobs()
        )

    def close(self) -> None:
        """Interrupt the running jobs. The runners retain finished tasks for a later attempt."""
        self._shutdown.set()
        self._runner_factory.close()
        for thread in list(self._threads.values()):
            thread.join(timeout=5)

    def _read_job(self, job_id: str) -> tuple[Job, bool]:
        with self._store.database.read() as db:
            return jobs.require_job(db, job_id)

    def _list_running_jobs(self) -> list[tuple[str, JobKind, bool]]:
        with self._store.database.read() as db:
            return jobs.list_running_jobs(db)

    def _start_thread(self, job_id: str, kind: JobKind, lock: FileLock) -> None:
        self._threads[job_id] = Thread(target=self._run_job, args=(job_id, kind, lock), daemon=True)
        self._threads[job_id].start()

    def _run_job(self, job_id: str, kind: JobKind, lock: FileLock) -> None:
        try:
            with self._runner_factory.open_runner(job_id) as runner:
                self._run_handler(JobContext(job_id, kind, self._store, runner, self._shutdown))
            self._release_resources(job_id, lock)
        except Exception as error:
            if self._shutdown.is_set():
                _log_event(job_id, kind, "interrupted")
            else:
                self._unrecorded_errors[job_id] = convert_exception(error)
                _log_event(job_id, kind, JobState.FAILED, self._unrecorded_errors[job_id])
        finally:
            lock.release()
            metrics.JOB_PROGRESS.remove(kind, job_id)
            del self._threads[job_id]

    def _run_handler(self, context: JobContext) -> None:
        try:
            with self._store.database.write() as db:
                attempt_count = jobs.increment_attempts(db, context.job_id)
            _log_event(context.job_id, context.kind, "started" if attempt_count == 1 else "resumed")
            if attempt_count > MAX_ATTEMPTS:
                message = f"The catalog stopped {MAX_ATTEMPTS} times during this job."
                raise TimbrelError(Reason.JOB_FAILED, message)
            state, result, failure = JobState.SUCCEEDED, self._handlers[context.kind](context), None
        except Exception as error:
            if self._shutdown.is_set():
                raise
            state, failure = JobState.FAILED, convert_exception(error)
            result = context.partial_result
        self._finish_job(context.job_id, state, result, failure)

    def _finish_job(
        self, job_id: str, state: JobState, result: JobResult, error: TimbrelError | None
    ) -> None:
        with self._store.database.write() as db:
            kind = jobs.finish_job(db, job_id, state, json.dumps(result), error)
        if kind:
            metrics.JOBS.labels(kind, state).inc()
            _log_event(job_id, kind, state, error if state is JobState.FAILED else None)

    def _create_lock(self, job_id: str) -> FileLock:
        return FileLock(self._store.database.home / "locks" / job_id, thread_local=False)

    def _is_locked(self, job_id: str) -> bool:
        with suppress(Timeout), self._create_lock(job_id).acquire(blocking=False):
            return False
        return True

    def _release_resources(self, job_id: str, lock: FileLock) -> None:
        """Delete the job's input and its lock file."""
        self._store.blobs.delete(format_job_prefix(job_id))
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def _log_event(job_id: str, kind: JobKind, event: str, error: TimbrelError | None = None) -> None:
    fields = {"job_id": job_id, "kind": kind, "event": event}
    if error:
        extra = {"fields": fields | {"reason": error.reason}}
        log.warning("Job %s (%s) %s: %s", job_id, kind, event, error.message, extra=extra)
    else:
        log.info("Job %s (%s) %s.", job_id, kind, event, extra={"fields": fields})
