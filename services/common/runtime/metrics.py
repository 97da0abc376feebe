"""The Prometheus metrics of the services. The shuffle's are in mapreduce/kafka/metrics.py."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from timbrel.common.core.errors import Reason, TimbrelError

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

CALLS = Counter("timbrel_calls", "Calls served, by outcome.", ["method", "reason"])
CALL_SECONDS = Histogram("timbrel_call_seconds", "Time per call.", ["method"], buckets=BUCKETS)
QUEUE_DEPTH = Gauge("timbrel_queue_depth", "Calls that are waiting for a slot.")
QUEUE_WAIT_SECONDS = Histogram(
    "timbrel_queue_wait_seconds", "Time in the queue, of calls that had to wait.", buckets=BUCKETS
)
DEPENDENCY_UP = Gauge(
    "timbrel_dependency_up", "1 if the last call to a dependency succeeded.", ["dependency"]
)
DEPENDENCY_FAILURES = Counter(
    "timbrel_dependency_failures", "Failed calls to a dependency.", ["dependency"]
)
BUILD_INFO = Gauge(
    "timbrel_build_info", "1, with versions as labels.", ["version", "python", "grpcio"]
)
BACKUP_CREATED = Gauge(
    "timbrel_backup_created_seconds", "When the newest backup in the blob store was made, or 0."
)
MODEL_LOADED = Gauge("timbrel_model_loaded", "1 once this process has loaded a trained model.")
MODEL_CREATED = Gauge(
    "timbrel_model_created_seconds", "When the current model was trained.", ["version", "preset"]
)
REFRESH_FAILURES = Counter(
    "timbrel_refresh_failures", "Failed attempts to load the catalogue's changes."
)
BLOB_STORE_CONFLICT = Gauge(
    "timbrel_blob_store_conflict", "1 while the blob store is another catalogue's, or ahead."
)
INDEX_SONGS = Gauge("timbrel_index_songs", "Songs in the index: trained, or fresh.", ["kind"])
JOBS = Counter("timbrel_jobs", "Jobs that ended.", ["kind", "state"])
JOB_PROGRESS = Gauge(
    "timbrel_job_progress", "Completed fraction of a running job's stage.", ["kind", "id"]
)


def record_call(method: str, reason: str, seconds: float) -> None:
    increment_count, observe_duration = _get_recorders(method, reason)
    increment_count()
    observe_duration(seconds)


@cache
def _get_recorders(method: str, reason: str) -> tuple[Callable[[], None], Callable[[float], None]]:
    return CALLS.labels(method, reason).inc, CALL_SECONDS.labels(method).observe


@contextmanager
def serve_metrics(host: str, port: int) -> Iterator[None]:
    import platform
    from importlib.metadata import version

    versions = version("timbrel"), platform.python_version(), version("grpcio")
    BUILD_INFO.labels(*versions).set(1)
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        message = f"Cannot serve metrics on port {port}: {error.strerror}."
        raise TimbrelError(Reason.BAD_SETTING, message) from error
    with server:
        try:
            yield
        finally:
            server.shutdown()
