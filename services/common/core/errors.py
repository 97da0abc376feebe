"""The one exception that users see: a stable reason, and a message that names the cause."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Self


class Reason(StrEnum):
    """Why a call failed. The value is public API; `status` is its canonical gRPC code."""

    status: str

    def __new__(cls, name: str, status: str) -> Self:
        reason = str.__new__(cls, name)
        reason._value_ = name
        reason.status = status
        return reason

    AUDIO_UNREADABLE = "AUDIO_UNREADABLE", "NOT_FOUND"
    AUDIO_EMPTY = "AUDIO_EMPTY", "INVALID_ARGUMENT"
    NOT_AUDIO = "NOT_AUDIO", "INVALID_ARGUMENT"
    NO_AUDIO_STREAM = "NO_AUDIO_STREAM", "INVALID_ARGUMENT"
    AUDIO_SILENT = "AUDIO_SILENT", "INVALID_ARGUMENT"
    AUDIO_TOO_SHORT = "AUDIO_TOO_SHORT", "INVALID_ARGUMENT"
    AUDIO_TOO_LONG = "AUDIO_TOO_LONG", "INVALID_ARGUMENT"
    AUDIO_TOO_LARGE = "AUDIO_TOO_LARGE", "INVALID_ARGUMENT"
    DECODER_FAILED = "DECODER_FAILED", "INVALID_ARGUMENT"
    UPLOAD_INCOMPLETE = "UPLOAD_INCOMPLETE", "INVALID_ARGUMENT"
    BAD_REQUEST = "BAD_REQUEST", "INVALID_ARGUMENT"
    BATCH_TOO_LARGE = "BATCH_TOO_LARGE", "INVALID_ARGUMENT"
    QUERY_TOO_LARGE = "QUERY_TOO_LARGE", "INVALID_ARGUMENT"
    BAD_TABLE = "BAD_TABLE", "INVALID_ARGUMENT"
    BAD_SONG = "BAD_SONG", "INVALID_ARGUMENT"
    BAD_VECTOR = "BAD_VECTOR", "INVALID_ARGUMENT"
    WRONG_FEATURE_ID = "WRONG_FEATURE_ID", "INVALID_ARGUMENT"

    SONG_NOT_FOUND = "SONG_NOT_FOUND", "NOT_FOUND"
    NO_MATCHES = "NO_MATCHES", "NOT_FOUND"
    MODEL_NOT_FOUND = "MODEL_NOT_FOUND", "NOT_FOUND"
    JOB_NOT_FOUND = "JOB_NOT_FOUND", "NOT_FOUND"
    BACKUP_NOT_FOUND = "BACKUP_NOT_FOUND", "NOT_FOUND"
    GROUP_NOT_FOUND = "GROUP_NOT_FOUND", "NOT_FOUND"

    NO_MODEL = "NO_MODEL", "FAILED_PRECONDITION"
    NO_GROUPS = "NO_GROUPS", "FAILED_PRECONDITION"
    NOT_ENOUGH_DATA = "NOT_ENOUGH_DATA", "FAILED_PRECONDITION"
    JOB_RUNNING = "JOB_RUNNING", "FAILED_PRECONDITION"
    BAD_SETTING = "BAD_SETTING", "FAILED_PRECONDITION"
    ENCODER_UNAVAILABLE = "ENCODER_UNAVAILABLE", "FAILED_PRECONDITION"
    FORMAT_TOO_NEW = "FORMAT_TOO_NEW", "FAILED_PRECONDITION"
    BLOB_STORE_CONFLICT = "BLOB_STORE_CONFLICT", "FAILED_PRECONDITION"
    HOME_OCCUPIED = "HOME_OCCUPIED", "FAILED_PRECONDITION"
    OUTPUT_EXISTS = "OUTPUT_EXISTS", "FAILED_PRECONDITION"
    FILE_CHANGED = "FILE_CHANGED", "FAILED_PRECONDITION"
    FILE_HARD_LINKED = "FILE_HARD_LINKED", "FAILED_PRECONDITION"
    FILE_NOT_WRITABLE = "FILE_NOT_WRITABLE", "FAILED_PRECONDITION"
    TAG_FORMAT_UNSUPPORTED = "TAG_FORMAT_UNSUPPORTED", "FAILED_PRECONDITION"
    WRITE_NOT_VERIFIED = "WRITE_NOT_VERIFIED", "FAILED_PRECONDITION"
    WRITE_RUNNING = "WRITE_RUNNING", "FAILED_PRECONDITION"
    QUEUE_CHANGED = "QUEUE_CHANGED", "FAILED_PRECONDITION"
    NOTHING_TO_UNDO = "NOTHING_TO_UNDO", "FAILED_PRECONDITION"

    REQUEST_ID_CONFLICT = "REQUEST_ID_CONFLICT", "ALREADY_EXISTS"

    UNAUTHENTICATED = "UNAUTHENTICATED", "UNAUTHENTICATED"
    ADMIN_ONLY = "ADMIN_ONLY", "PERMISSION_DENIED"
    ADDRESS_NOT_ALLOWED = "ADDRESS_NOT_ALLOWED", "PERMISSION_DENIED"

    OVERLOADED = "OVERLOADED", "RESOURCE_EXHAUSTED"
    DEADLINE_EXCEEDED = "DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED"
    CANCELLED = "CANCELLED", "CANCELLED"
    UNAVAILABLE = "UNAVAILABLE", "UNAVAILABLE"
    STORAGE_FAILED = "STORAGE_FAILED", "UNAVAILABLE"
    JOB_FAILED = "JOB_FAILED", "ABORTED"
    SHUFFLE_DATA_LOST = "SHUFFLE_DATA_LOST", "DATA_LOSS"
    CORRUPT_DATA = "CORRUPT_DATA", "DATA_LOSS"
    INTERNAL = "INTERNAL", "INTERNAL"


class TimbrelError(Exception):
    """A failure whose message is safe to show to a remote caller."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


@contextmanager
def suppress_reason(reason: Reason) -> Iterator[None]:
    """As `contextlib.suppress`, for the TimbrelErrors that have `reason`."""
    try:
        yield
    except TimbrelError as error:
        if error.reason != reason:
            raise


def deserialise_error(reason: str, message: str, default: Reason = Reason.INTERNAL) -> TimbrelError:
    """Rebuild an error from another process, whose release may have reasons that this one lacks."""
    return TimbrelError(Reason.__members__.get(reason, default), message)


def convert_exception(error: Exception) -> TimbrelError:
    """Return an error that is safe to show. An unexpected exception is logged in full."""
    if isinstance(error, TimbrelError):
        return error
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    if isinstance(error, OSError) and error.strerror:
        return TimbrelError(Reason.STORAGE_FAILED, f"Storage failed: {error.strerror}.")
    return TimbrelError(Reason.INTERNAL, "Timbrel failed unexpectedly; its log has the details.")
