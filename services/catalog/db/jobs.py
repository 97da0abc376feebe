"""The `jobs` table, and the songs' `failures` in each job."""

import time
from collections.abc import Iterable
from enum import StrEnum

from timbrel.catalog.db.database import Connection, query_scalar
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_TEXT_LENGTH
from timbrel.common.core.request_ids import validate_retry
from timbrel.v1.job_pb2 import Error, Failure, Job


class JobKind(StrEnum):
    ADD = "add"
    TRAIN = "train"
    EVALUATE = "evaluate"
    GROUPS = "groups"
    BACKUP = "backup"


class JobState(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


def insert_job(
    db: Connection,
    job_id: str,
    kind: JobKind,
    request_id: str,
    *,
    is_durable: bool,
    fingerprint: bytes | None = None,
) -> str:
    """Return `job_id`, or the id of an existing job with the same `kind` and `request_id`.

    Raise REQUEST_ID_CONFLICT if that job has another `fingerprint`.
    """
    ((stored_id, stored_fingerprint),) = db.execute(
        "INSERT INTO jobs (id, request_id, kind, durable, created, fingerprint) "
        "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET kind = kind RETURNING id, fingerprint",
        (job_id, request_id or None, kind, is_durable, int(time.time()), fingerprint),
    )
    validate_retry(request_id, fingerprint or b"", stored_fingerprint)
    return str(stored_id)


def require_job(db: Connection, job_id: str) -> tuple[Job, bool]:
    """Return `(job, is_durable)`."""
    row = db.execute(
        "SELECT kind, state, stage, done, total, created, result, reason, message, durable "
        "FROM jobs WHERE id = ?",
        (job_id,),
    ).fetchone()
    if row is None:
        raise TimbrelError(Reason.JOB_NOT_FOUND, f"There is no job {job_id!r}.")
    kind, state, stage, done, total, created, result, reason, message, is_durable = row
    job = Job(
        id=job_id,
        kind=kind,
        state=state,
        stage=stage,
        done=done,
        total=total,
        created=created,
        result=result,
        error=Error(reason=reason, message=message) if reason else None,
    )
    return job, bool(is_durable)


def is_job_running(db: Connection, job_id: str) -> bool:
    query = "SELECT 1 FROM jobs WHERE id = ? AND state = ?"
    return bool(query_scalar(db, query, job_id, JobState.RUNNING))


def list_running_jobs(db: Connection) -> list[tuple[str, JobKind, bool]]:
    """Return `(id, kind, is_durable)`, oldest first."""
    query = "SELECT id, kind, durable FROM jobs WHERE state = ? ORDER BY number"
    rows = db.execute(query, (JobState.RUNNING,)).fetchall()
    return [(job_id, JobKind(kind), bool(is_durable)) for job_id, kind, is_durable in rows]


def list_job_ids(db: Connection, *, before_number: int, limit: int) -> list[tuple[int, str]]:
    """Return `(number, id)`, newest first."""
    query = "SELECT number, id FROM jobs WHERE number < ? ORDER BY number DESC LIMIT ?"
    return db.execute(query, (before_number, limit)).fetchall()


def find_latest_job_id(db: Connection, kind: JobKind) -> str | None:
    query = "SELECT id FROM jobs WHERE kind = ? ORDER BY number DESC LIMIT 1"
    job_id: str | None = query_scalar(db, query, kind)
    return job_id


def increment_attempts(db: Connection, job_id: str) -> int:
    """Return the attempt count, including the new attempt."""
    query = "UPDATE jobs SET attempts = attempts + 1 WHERE id = ? RETURNING attempts"
    return int(query_scalar(db, query, job_id))


def update_progress(db: Connection, job_id: str, stage: str, done: int, total: int) -> None:
    query = "UPDATE jobs SET (stage, done, total) = (?, ?, ?) WHERE id = ?"
    db.execute(query, (stage, done, total, job_id))


def finish_job(
    db: Connection, job_id: str, state: JobState, result_json: str, error: TimbrelError | None
) -> JobKind | None:
    """Set the final state and return the job's kind. Return None if it has already finished.

    Progress is stored only periodically, so success also completes the last stage.
    """
    reason, message = (error.reason, error.message) if error else ("", "")
    kind = query_scalar(
        db,
        "UPDATE jobs SET (state, result, reason, message) = (?, ?, ?, ?), "
        "done = iif(?, max(done, total), done) WHERE id = ? AND state = ? RETURNING kind",
        *(
            state,
            result_json,
            reason,
            message,
            state is JobState.SUCCEEDED,
            job_id,
            JobState.RUNNING,
        ),
    )
    return JobKind(kind) if kind else None


def insert_failures(
    db: Connection, job_id: str, failures: Iterable[tuple[str, TimbrelError]]
) -> None:
    """Store `(song_id, error)` pairs, with their text truncated to `MAX_TEXT_LENGTH`."""
    db.executemany(
        "INSERT INTO failures (job, song, reason, message) VALUES (?, ?, ?, ?)",
        [
            (job_id, song_id[:MAX_TEXT_LENGTH], error.reason, error.message[:MAX_TEXT_LENGTH])
            for song_id, error in failures
        ],
    )


def list_failures(
    db: Connection, job_id: str | None, *, after_number: int, limit: int
) -> list[tuple[int, Failure]]:
    """Return `(number, failure)`, oldest first."""
    rows = db.execute(
        "SELECT number, song, reason, message FROM failures WHERE job = ? AND number > ? "
        "ORDER BY number LIMIT ?",
        (job_id, after_number, limit),
    )
    return [
        (number, Failure(id=song_id, error=Error(reason=reason, message=message)))
        for number, song_id, reason, message in rows
    ]


def delete_failures(db: Connection, job_id: str) -> None:
    db.execute("DELETE FROM failures WHERE job = ?", (job_id,))
