"""Atomic, durable replacement of a local file."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: Path, *, new_file_mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a hidden temporary file, which replaces `path` if the block does not raise.

    An existing file's permissions are kept. A new file has `new_file_mode`, less the umask.
    """
    previous = path.stat() if path.exists() else None
    opener = partial(os.open, mode=0o600 if previous else new_file_mode)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with open(temporary_path, "xb", opener=opener) as file:
            if previous:
                _copy_permissions(previous, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
        sync_directory(path.parent)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _copy_permissions(source: os.stat_result, descriptor: int) -> None:
    # Only root may change the owner, and file systems such as FAT store none of these.
    for owner, group in ((-1, source.st_gid), (source.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(source.st_mode))


def sync_directory(directory: Path) -> None:
    # A directory may be writable and not readable.
    with suppress(PermissionError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
