"""The blob store and audio on S3. The endpoint and credentials are the usual AWS_* variables."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_audio_size
from timbrel.common.runtime import dependencies
from timbrel.common.storage.s3_errors import S3Failure

if TYPE_CHECKING:
    from obstore import GetResult

# obstore's default is 30 s for a whole request, its body included, and no limit on one read.
CLIENT_OPTIONS = {"timeout": "24h", "read_timeout": "30s"}
# Given any client option, obstore ignores the variable AWS_<OPTION> of every one.
_FORWARDED_OPTIONS = (
    "allow_http allow_invalid_certificates connect_timeout read_timeout timeout "
    "proxy_url proxy_ca_certificate proxy_excludes"
).split()


class S3BlobStore:
    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        self._client = _create_client(self.address)

    def put(self, key: str, content: bytes | Path) -> None:
        with self._use_client() as store:
            store.put(key, content)

    def get(self, key: str) -> bytes:
        with self._use_client() as store:
            return bytes(store.get(key).bytes())

    def fetch_file(self, key: str, directory: Path) -> Path:
        with self._use_client() as store:
            return _write_file(store.get(key), directory)

    def list_keys(self, prefix: str, *, after: str = "") -> list[str]:
        with self._use_client() as store:
            listing = store.list(prefix, offset=after or None).collect()
        return sorted(blob["path"] for blob in listing)

    def delete(self, prefix: str) -> None:
        keys = [*self.list_keys(prefix), prefix]
        with suppress(FileNotFoundError), self._use_client() as store:
            store.delete(keys)

    @contextmanager
    def _use_client(self) -> Iterator[S3Store]:
        try:
            yield self._client
        except (BaseError, FileNotFoundError) as error:
            failure = S3Failure.parse_exception(error)
            if isinstance(error, FileNotFoundError) and failure.code != "NoSuchBucket":
                dependencies.report_success("blob_store")
                raise
            dependencies.report_failure("blob_store", failure.cause)
            message = f"The blob store {self.address} failed: {failure.cause}."
            raise TimbrelError(Reason.STORAGE_FAILED, message) from error
        dependencies.report_success("blob_store")


def download_audio(bucket_address: str, key: str, directory: Path) -> Path:
    """Raise AUDIO_UNREADABLE if only this address fails, and otherwise STORAGE_FAILED."""
    try:
        # Not a HEAD request, whose response has no body and so no error code.
        content = _create_client(bucket_address).get(key)
        validate_audio_size(content.meta["size"])
        path = _write_file(content, directory)
    except (BaseError, FileNotFoundError) as error:
        failure = S3Failure.parse_exception(error)
        message = f"The audio could not be read from S3: {failure.cause}."
        if failure.is_specific_to_address:
            raise TimbrelError(Reason.AUDIO_UNREADABLE, message) from error
        dependencies.report_failure("audio_store", failure.cause)
        raise TimbrelError(Reason.STORAGE_FAILED, message) from error
    dependencies.report_success("audio_store")
    return path


def _create_client(address: str) -> S3Store:
    options: Any = CLIENT_OPTIONS | {
        name: value
        for name in _FORWARDED_OPTIONS
        if (value := os.environ.get(f"AWS_{name.upper()}"))
    }
    return S3Store.from_url(address, client_options=options)


def _write_file(content: GetResult, directory: Path) -> Path:
    path = directory / uuid.uuid4().hex
    with path.open("wb") as file:
        file.writelines(content)
    return path
