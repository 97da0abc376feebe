"""An artifact, such as a model: immutable files, and a manifest of their checksums. No pickle."""

import hashlib
import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import xxhash

from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.validation import validate_format
from timbrel.common.storage.blobs import BlobStore

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

MANIFEST = "manifest.json"


def store_as(file_stem: str) -> Any:
    """Declare a dataclass field whose array is stored as `<file_stem>.npy`."""
    return field(metadata={"file_name": f"{file_stem}.npy"})


class _Envelope(msgspec.Struct):
    """The keys that every manifest has beside those of its own type."""

    format: int
    checksums: dict[str, str] = {}


class ArtifactWriter:
    """The manifest is written last, so an artifact without one is incomplete."""

    def __init__(self, blobs: BlobStore, prefix: str) -> None:
        self._blobs, self._prefix = blobs, prefix
        self._checksums: dict[str, str] = {}

    @contextmanager
    def create_file(self, name: str) -> Iterator[Path]:
        """Yield a temporary path. The file written there is stored as `name`."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, Path(name).name)
            yield path
            self._checksums[name] = _compute_checksum(path)
            self._blobs.put(f"{self._prefix}/{name}", path)

    def save_arrays(self, name: str, part: DataclassInstance) -> None:
        """Store a dataclass whose fields are declared with `store_as`."""
        for array in fields(part):
            with self.create_file(f"{name}/{array.metadata['file_name']}") as path:
                np.save(path, getattr(part, array.name), allow_pickle=False)

    def write_manifest(self, manifest: object, format_version: int) -> None:
        envelope = _Envelope(format_version, self._checksums)
        entries = msgspec.to_builtins(manifest) | msgspec.to_builtins(envelope)
        self._blobs.put(f"{self._prefix}/{MANIFEST}", json.dumps(entries, indent=1).encode())


class ArtifactReader(ABC):
    """Verifies each file as it is read, so a service fetches only the files that it needs."""

    def __init__(self, blobs: BlobStore, prefix: str) -> None:
        self._blobs, self._prefix = blobs, prefix
        self._checksums: dict[str, str] = {}

    @contextmanager
    def fetch_file(self, name: str) -> Iterator[Path]:
        """Yield a local path to the file `name`, after verifying its checksum.

        The path may be deleted on exit; an existing memory map remains valid.
        """
        with tempfile.TemporaryDirectory() as directory:
            try:
                path = self._blobs.fetch_file(f"{self._prefix}/{name}", Path(directory))
            except FileNotFoundError as error:
                raise self._make_corruption_error(name) from error
            if _compute_checksum(path) != self._checksums.get(name):
                raise self._make_corruption_error(name)
            yield path

    def load_arrays[Part: DataclassInstance](self, name: str, part_type: type[Part]) -> Part:
        """Return what `save_arrays` stored, memory-mapped."""
        arrays = {}
        for array in fields(part_type):
            with self.fetch_file(f"{name}/{array.metadata['file_name']}") as path:
                # A plain view, since the memmap subclass slows every operation.
                arrays[array.name] = np.asarray(np.load(path, mmap_mode="r"))
        return part_type(**arrays)

    def list_keys(self) -> list[str]:
        """Return the blob keys of the artifact's files, the manifest's last."""
        return [f"{self._prefix}/{name}" for name in (*self._checksums, MANIFEST)]

    def verify_checksums(self) -> None:
        for name in self._checksums:
            with self.fetch_file(name):
                pass

    def _read_manifest[Manifest](
        self, manifest_type: type[Manifest], subject: str, latest_format: int | None
    ) -> Manifest:
        content = self._blobs.get(f"{self._prefix}/{MANIFEST}")
        try:
            envelope = msgspec.json.decode(content, type=_Envelope)
            if latest_format is not None:
                validate_format(subject, envelope.format, latest_format)
            self._checksums = envelope.checksums
            return msgspec.json.decode(content, type=manifest_type)
        except ValueError as error:
            raise self._make_corruption_error(MANIFEST) from error

    @abstractmethod
    def _make_corruption_error(self, name: str) -> TimbrelError:
        """Return the error for the missing or damaged file `name`, with its remedy."""


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
