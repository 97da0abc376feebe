"""The Runner whose tasks are executed by Kafka mappers and reducers."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from kafka.errors import KafkaError

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.job import Job, Pair
from timbrel.common.mapreduce.kafka.cluster import Cluster, Role
from timbrel.common.mapreduce.kafka.coordinator import Coordinator
from timbrel.common.mapreduce.kafka.metrics import TASK_LAG
from timbrel.common.mapreduce.kafka.stage_store import compute_digest, delete_runs
from timbrel.common.runtime import dependencies
from timbrel.common.storage import keys
from timbrel.common.storage.blobs import BlobStore

HEALTH_CHECK_SECONDS = 30


class KafkaRunnerFactory:
    """Thread-safe. Its runners hold a connection only while they publish tasks."""

    def __init__(self, settings: Settings, blobs: BlobStore) -> None:
        self._cluster = Cluster(settings)
        self._blobs = blobs
        self._closed = threading.Event()
        for role in get_args(Role):
            TASK_LAG.labels(role)  # Export 0 before the first run, for autoscalers.
        threading.Thread(target=self._monitor_brokers, daemon=True).start()

    def create_runner(self, job_id: str) -> KafkaRunner:
        """Return a runner that resumes the unfinished runs of any earlier one with `job_id`."""
        return KafkaRunner(self._cluster, self._blobs, self._closed, job_id)

    def close(self) -> None:
        """Make all runs raise UNAVAILABLE. Workers continue with the published tasks."""
        self._closed.set()

    def _monitor_brokers(self) -> None:
        """Keep the dependency metric current between runs."""
        while not self._closed.wait(HEALTH_CHECK_SECONDS):
            try:
                self._cluster.check_connection()
            except (KafkaError, TimbrelError) as error:
                dependencies.report_failure("kafka", error)
            else:
                dependencies.report_success("kafka")


class KafkaRunner:
    """Runs the MapReduce jobs of one catalog job."""

    def __init__(
        self, cluster: Cluster, blobs: BlobStore, closed: threading.Event, job_id: str
    ) -> None:
        self._cluster, self._blobs, self._closed = cluster, blobs, closed
        self._job_id = job_id
        self._job_prefix = f"{keys.RUNS}/{compute_digest([job_id.encode()])}"
        self._run_counts = Counter[str]()
        self._lock = threading.Lock()

    def run(
        self,
        job: Job,
        context: Arrays,
        splits: Iterable[Arrays],
        progress: ProgressCallback = ignore_progress,
    ) -> Iterator[Pair]:
        with self._lock:
            self._run_counts[job.name] += 1
            run_name = f"{job.name} {self._run_counts[job.name]}"
        run_prefix = f"{self._job_prefix}/{compute_digest([run_name.encode()])}"
        coordinator = Coordinator(
            self._cluster, self._blobs, self._closed, self._job_id, job, context, progress
        )
        return coordinator.run_job(run_prefix, splits)

    def discard_runs(self) -> None:
        """Cancel and delete the remaining runs of `job_id`. Call this when the job has ended."""
        delete_runs(self._blobs, self._job_prefix)
