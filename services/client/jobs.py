"""Wait for a job, and read its result."""

import json
import time
from typing import Any

from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error
from timbrel.common.core.progress import ProgressCallback
from timbrel.v1.job_pb2 import Job, JobRequest

# How long `follow_job` retries while the server is unavailable.
RECONNECT_TIMEOUT_SECONDS = 300


def follow_job(catalog: CatalogApi, job_id: str, progress: ProgressCallback) -> Job:
    """Wait for a job to end, in whatever state."""
    poll_seconds, last_response_time = 0.005, time.monotonic()
    while True:
        try:
            job = catalog.get_job(JobRequest(id=job_id))
            if job.state != "running":
                return job
            progress(job.stage, job.done, job.total)
            last_response_time = time.monotonic()
        except TimbrelError as error:
            is_transient = error.reason in (Reason.UNAVAILABLE, Reason.OVERLOADED)
            has_timed_out = time.monotonic() - last_response_time > RECONNECT_TIMEOUT_SECONDS
            if not is_transient or has_timed_out:
                raise
        time.sleep(poll_seconds := min(1.2 * poll_seconds, 0.2))


def parse_job_result(job: Job) -> dict[str, Any]:
    """Return a finished job's result, or raise its error."""
    if job.HasField("error"):
        raise deserialise_error(job.error.reason, job.error.message)
    result: dict[str, Any] = json.loads(job.result)
    return result
