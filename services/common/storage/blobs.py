"""The blob store, a directory or an S3 prefix, which all services and workers share."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.atomic_file import write_atomically

S3_SCHEME = "s3://"


class BlobStore(Protocol):
    """Keys are relative and use slashes. Reading a missing one raises FileNotFoundError."""

    address: str

    def put(self, key: str, content: bytes | Path) -> None:
        """Store bytes or a file's content, atomically and durably."""

    def get(self, key: str) -> bytes: ...

    def fetch_file(self, key: str, directory: Path) -> Path:
        """Return a local file with the blob's content, downloading into `directory` if need be."""

    def list_keys(self, prefix: str, *, after: str = "") -> list[str]:
        """Return the keys below `prefix` that sort after `after`, in order."""

    def delete(self, prefix: str) -> None:
        """Delete the blob with the key `prefix`, and all blobs below it."""


def open_blob_store(address: str) -> BlobStore:
    if not address.startswith(S3_SCHEME):
        return LocalBlobStore(address)
    from timbrel.common.storage.s3 import S3BlobStore

    return S3BlobStore(address)


@contextmanager
def fetch_audio_file(address: str) -> Iterator[Path]:
    """Yield a local file for the audio at a path or an s3:// address."""
    if not address.startswith(S3_SCHEME):
        yield Path(address)
        return
    from timbrel.common.storage.s3 import download_audio

    bucket, _, key = address.removeprefix(S3_SCHEME).partition("/")
    with tempfile.TemporaryDirectory() as directory:
        yield download_audio(S3_SCHEME + bucket, key, Path(directory))


class LocalBlobStore:
    """Not obstore's local store, which does not sync: an acknowledged write must be durable."""

    def __init__(self, address: str) -> None:
        self._root = Path(address).absolute()
        self.address = str(self._root)

    def put(self, key: str, content: bytes | Path) -> None:
        target = self._root / key
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(target) as file:
                if isinstance(content, Path):
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, file)
                else:
                    file.write(content)
        except OSError as error:
            message = f"The blob store could not be written: {error.strerror}."
            raise TimbrelError(Reason.STORAGE_FAILED, message) from error

    def get(self, key: str) -> bytes:
        return (self._root / key).read_bytes()

    def fetch_file(self, key: str, directory: Path) -> Path:
        return (self._root / key).resolve(strict=True)

    def list_keys(self, prefix: str, *, after: str = "") -> list[str]:
        keys = (
            Path(directory, name).relative_to(self._root).as_posix()
            for directory, _, names in os.walk(self._root / prefix)
            for name in names
            if not name.startswith(".")
        )
        return sorted(key for key in keys if key > after)

    def delete(self, prefix: str) -> None:
        target = self._root / prefix
        if target.is_dir():
            shutil.rmtree(target, ignore_errors=True)
        else:
            target.unlink(missing_ok=True)
