"""The outcome of a write, for each file and in total."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

from timbrel.client.files import convert_path_to_id
from timbrel.common.core.errors import Reason, convert_exception

if TYPE_CHECKING:
    from timbrel.audio.writing.editing import FieldChange


class FileStatus(StrEnum):
    PLANNED = "planned"  # A preview found changes.
    WRITTEN = "written"
    RESTORED = "restored"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class FileResult:
    path: str
    status: FileStatus
    changes: dict[str, FieldChange] = field(default_factory=dict)  # By attribute, `bpm` or `key`.
    reason: str = ""  # Why the file was skipped: a value of `Reason`.
    message: str = ""


@dataclass
class WriteReport:
    files: list[FileResult] = field(default_factory=list)  # Those that needed a change.
    unchanged: int = 0  # The number of other files.


type ResultCallback = Callable[[FileResult], None]


def build_skipped_result(path: str, error: Exception) -> FileResult:
    """Any exception fails only its file. An unexpected one is logged."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        reason, message = Reason.AUDIO_UNREADABLE, "The file is not at this path on this machine."
    elif isinstance(error, PermissionError):
        reason, message = Reason.FILE_NOT_WRITABLE, f"{error.strerror}."
    elif isinstance(error, OSError):
        reason, message = Reason.STORAGE_FAILED, f"{error.strerror}."
    elif isinstance(error, UnicodeError | OverflowError):
        reason, message = Reason.TAG_FORMAT_UNSUPPORTED, f"Its tags cannot be encoded: {error}."
    else:
        converted = convert_exception(error)
        reason, message = converted.reason, converted.message
    return FileResult(convert_path_to_id(path), FileStatus.SKIPPED, {}, reason, message)
