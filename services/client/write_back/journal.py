"""The client's record of its writes, in TIMBREL_HOME/undo.

Each write is a numbered directory, with a file of UndoRecords for each batch. The file `pending`
describes the batch in progress, so that the next command can finish the cleanup after a kill.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from timbrel.audio.writing.splices import ReversePatch
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_format
from timbrel.common.storage.atomic_file import write_atomically

FORMAT_VERSION = 1


class UndoRecord(msgspec.Struct, array_like=True):
    """The order of the fields is a stored format. The hashes are of whole files."""

    path: bytes
    audio_hash: str
    old_hash: str
    new_hash: str
    new_size: int
    patches: list[ReversePatch]
    was_skipped: bool = False  # Whether an undo has reported that it cannot restore the file.


class PendingFile(msgspec.Struct, array_like=True):
    """The order of the fields is a stored format."""

    path: bytes
    temporary_path: bytes
    catalog_paths: list[str]
    old_stamp: str = ""
    new_hash: str = ""  # Empty until the temporary file is complete.


class Journal:
    def __init__(self, home: str) -> None:
        self._directory = Path(home, "undo")
        self.pending_path = self._directory / "pending"

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        lock = FileLock(self._directory / "lock")
        try:
            self._directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._directory.mkdir(mode=0o700, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            message = "Another `timbrel write` is changing files from this TIMBREL_HOME."
            raise TimbrelError(Reason.WRITE_RUNNING, message) from None
        except OSError as error:
            raise _make_storage_error(self._directory, error) from error
        try:
            yield
        finally:
            lock.release()

    def list_runs(self) -> list[Path]:
        """Return each write's directory, oldest first."""
        return _list_numbered_paths(self._directory)

    def get_next_run(self) -> Path:
        """Return the directory for a new write. `save_records` creates it."""
        last_number = max((int(run.name) for run in self.list_runs()), default=0)
        return self._directory / str(last_number + 1)

    def read_run(self, run: Path) -> dict[Path, list[UndoRecord]]:
        return {path: _read_list(path, UndoRecord) for path in _list_numbered_paths(run)}

    def save_records(self, batch_path: Path, records: list[UndoRecord]) -> None:
        """Replace a batch's records. A batch or a run that has none is deleted."""
        if records:
            _write_list(batch_path, records)
        else:
            batch_path.unlink(missing_ok=True)
            with suppress(OSError):
                batch_path.parent.rmdir()

    def read_pending(self) -> list[PendingFile]:
        return _read_list(self.pending_path, PendingFile) if self.pending_path.exists() else []

    def save_pending(self, files: list[PendingFile]) -> None:
        _write_list(self.pending_path, files)


def _list_numbered_paths(directory: Path) -> list[Path]:
    paths = (path for path in directory.iterdir() if path.name.isdecimal())
    return sorted(paths, key=lambda path: int(path.name))


def _write_list[Entry](path: Path, entries: list[Entry]) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        with write_atomically(path) as file:
            file.write(msgspec.msgpack.encode((FORMAT_VERSION, entries)))
    except OSError as error:
        raise _make_storage_error(path, error) from error


def _make_storage_error(path: Path, error: OSError) -> TimbrelError:
    message = f"The undo journal {path} cannot be saved: {error.strerror}."
    return TimbrelError(Reason.STORAGE_FAILED, message)


def _read_list[Entry](path: Path, entry_type: type[Entry]) -> list[Entry]:
    try:
        version, content = msgspec.msgpack.decode(
            path.read_bytes(), type=tuple[int, list[msgspec.Raw]]
        )
        validate_format(f"The undo journal {path}", version, FORMAT_VERSION)
        return [msgspec.msgpack.decode(entry, type=entry_type) for entry in content]
    except msgspec.DecodeError as error:
        message = f"The undo journal {path} is damaged. Delete that file to continue without it."
        raise TimbrelError(Reason.CORRUPT_DATA, message) from error
