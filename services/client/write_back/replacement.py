"""Replace a batch of files, so that each is its old or its new version at every moment.

The order is: name the temporary files in the journal; write them; record their hashes; verify,
sync and rename each; give the catalog the new stamps; clear the journal's entry.
"""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from timbrel.audio.file_range import open_audio_file
from timbrel.audio.writing.splices import Splice, compute_file_hash, copy_with_splices
from timbrel.client.write_back.journal import Journal, PendingFile
from timbrel.client.write_back.permissions import copy_permissions
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.api.signatures import format_file_signature
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.atomic_file import sync_directory
from timbrel.v1.catalog_pb2 import StampUpdate, UpdateStampsRequest

# A batch's temporary files exist together. It ends with the file that reaches BATCH_BYTES.
BATCH_FILES, BATCH_BYTES = 128, 128 << 20
THREAD_COUNT = 8
UPDATES_PER_REQUEST = 1000


class StagedFile(NamedTuple):
    """A temporary file, and the hashes of the whole source and of itself."""

    path: Path
    file: BinaryIO
    old_hash: str
    new_hash: str


class ReplacementBatch:
    """`catalog_paths` has, by each file's real path, the paths under which the catalog knows it."""

    def __init__(
        self, journal: Journal, catalog: CatalogApi, catalog_paths: Mapping[str, list[str]]
    ) -> None:
        self._journal, self._catalog = journal, catalog
        token = uuid.uuid4().hex
        self._pending = {
            path: PendingFile(
                os.fsencode(path),
                os.fsencode(f"{os.path.dirname(path)}/.timbrel-{token}-{index}.tmp"),
                aliases,
            )
            for index, (path, aliases) in enumerate(catalog_paths.items())
        }
        self._threads = ThreadPoolExecutor(THREAD_COUNT)
        self._checks: dict[str, Future[None]] = {}
        self._updates: list[StampUpdate] = []
        self._is_journalled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        """After an exception the journal's entry stays, for `recover_pending_batch`."""
        self._threads.shutdown()
        if exception_type:
            _delete_temporary_files(self._pending.values())
        elif self._is_journalled:
            _update_stamps(self._catalog, self._updates)
            self._journal.pending_path.unlink()

    def stage_file(
        self,
        path: str,
        source: BinaryIO,
        status: os.stat_result,
        splices: Sequence[Splice],
        verify: Callable[[StagedFile], None],
    ) -> tuple[str, str]:
        """Write the new version of the file that had `status`. Return the old and new hashes.

        `verify` runs in another thread. If it raises, `replace_files` returns the error.
        """
        if not self._is_journalled:
            self._journal.save_pending(list(self._pending.values()))
            self._is_journalled = True
        pending = self._pending[path]
        temporary_path = Path(os.fsdecode(pending.temporary_path))
        with ExitStack() as cleanup:
            cleanup.callback(_delete_temporary_files, [pending])
            opener = partial(os.open, mode=0o600)
            file = cleanup.enter_context(open(temporary_path, "xb+", opener=opener))
            hashes = copy_with_splices(source, status.st_size, splices, file)
            copy_permissions(source.fileno(), file.fileno())
            pending.old_stamp, pending.new_hash = format_file_signature(status), hashes[1]
            staged = StagedFile(temporary_path, file, *hashes)
            self._checks[path] = self._threads.submit(_verify_and_sync, staged, verify)
            cleanup.pop_all()
        return hashes

    def replace_files(self) -> dict[str, Exception]:
        """Rename the staged files. Return the error of each that kept its old version."""
        errors: dict[str, Exception] = {}
        if self._checks:
            self._journal.save_pending([self._pending[path] for path in self._checks])
        for path, check in self._checks.items():
            pending = self._pending[path]
            try:
                check.result()
                if format_file_signature(os.lstat(path)) != pending.old_stamp:
                    raise TimbrelError(Reason.FILE_CHANGED, "It changed while it was being copied.")
                os.replace(pending.temporary_path, pending.path)
            except Exception as error:
                errors[path] = error
                _delete_temporary_files([pending])
                continue
            with suppress(OSError):
                self._updates += _build_stamp_updates(pending, os.stat(path))
        # An unsynced rename is lost whole, and some network file systems cannot sync a directory.
        for directory in {os.path.dirname(path) for path in self._checks}:
            self._threads.submit(sync_directory, Path(directory))
        return errors


def split_into_batches[Item](
    items: Iterable[Item], get_size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    batch, byte_count = [], 0
    for item in items:
        batch.append(item)
        byte_count += get_size(item)
        if len(batch) == BATCH_FILES or byte_count >= BATCH_BYTES:
            yield batch
            batch, byte_count = [], 0
    if batch:
        yield batch


def recover_pending_batch(journal: Journal, catalog: CatalogApi) -> None:
    """Delete an interrupted batch's temporary files, and record the stamps of those it renamed."""
    pending_files, updates = journal.read_pending(), []
    _delete_temporary_files(pending_files)
    for pending in pending_files:
        if pending.new_hash:
            with (
                suppress(TimbrelError, OSError),
                open_audio_file(Path(os.fsdecode(pending.path))) as file,
            ):
                status = os.fstat(file.fileno())
                if compute_file_hash(file, status.st_size) == pending.new_hash:
                    updates += _build_stamp_updates(pending, status)
    _update_stamps(catalog, updates)
    journal.pending_path.unlink(missing_ok=True)


def _verify_and_sync(staged: StagedFile, verify: Callable[[StagedFile], None]) -> None:
    with staged.file:
        verify(staged)
        os.fsync(staged.file.fileno())


def _delete_temporary_files(pending_files: Iterable[PendingFile]) -> None:
    for pending in pending_files:
        with suppress(OSError):
            os.unlink(pending.temporary_path)


def _build_stamp_updates(pending: PendingFile, status: os.stat_result) -> list[StampUpdate]:
    new_stamp, inode = format_file_signature(status), str(status.st_ino)
    return [
        StampUpdate(path=path, old_stamp=pending.old_stamp, new_stamp=new_stamp, inode=inode)
        for path in pending.catalog_paths
    ]


def _update_stamps(catalog: CatalogApi, updates: list[StampUpdate]) -> None:
    for batch in batched(updates, UPDATES_PER_REQUEST, strict=False):
        catalog.update_stamps(UpdateStampsRequest(updates=batch))
