"""What a running job receives: its input, its MapReduce runner and its progress reporting."""

import time
from collections.abc import Iterator, Mapping
from threading import Event
from typing import Any

from timbrel.catalog.db import jobs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.jobs import JobKind
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.mapreduce.job import Runner
from timbrel.common.runtime import metrics
from timbrel.common.storage.keys import format_job_prefix

PROGRESS_INTERVAL_SECONDS = 0.25
INTERRUPTED_MESSAGE = "The job was interrupted. Run it again to finish."
CANCELLED_MESSAGE = "The job was cancelled."

type JobResult = Mapping[str, Any]


class JobContext:
    def __init__(
        self, job_id: str, kind: JobKind, store: CatalogStore, runner: Runner, shutdown: Event
    ) -> None:
        self.job_id, self.kind, self.runner = job_id, kind, runner
        # Stored as the job's result if the handler raises.
        self.partial_result: JobResult = {}
        self._store, self._shutdown = store, shutdown
        self._stage, self._last_report_time = "", 0.0

    def iterate_inputs(self, start_index: int = 0) -> Iterator[bytes]:
        """Yield the job's serialised requests, in order, from `start_index`."""
        blobs = self._store.blobs
        return map(blobs.get, blobs.list_keys(format_job_prefix(self.job_id))[start_index:])

    def report_progress(self, stage: str, done: int, total: int) -> None:
        """Record progress. Raise if the job is cancelled or the scheduler is shutting down."""
        if self._shutdown.is_set():
            raise TimbrelError(Reason.JOB_FAILED, INTERRUPTED_MESSAGE)
        elapsed_seconds = time.monotonic() - self._last_report_time
        if stage != self._stage or elapsed_seconds > PROGRESS_INTERVAL_SECONDS:
            metrics.JOB_PROGRESS.labels(self.kind, self.job_id).set(done / max(total, 1))
            with self._store.database.write() as db:
                self.raise_if_cancelled(db)
                jobs.update_progress(db, self.job_id, stage, done, total)
            self._stage, self._last_report_time = stage, time.monotonic()

    def raise_if_cancelled(self, db: Connection) -> None:
        if not jobs.is_job_running(db, self.job_id):
            raise TimbrelError(Reason.CANCELLED, CANCELLED_MESSAGE)
