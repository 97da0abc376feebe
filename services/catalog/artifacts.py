"""The models and groups that a catalogue refers to, and their verification."""

import errno
from typing import NamedTuple

from timbrel.catalog.db import models, state
from timbrel.catalog.db.database import Connection
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage import keys
from timbrel.common.storage.artifact import ArtifactReader
from timbrel.common.storage.blobs import BlobStore
from timbrel.model.manifest import Model

# Failures to read one stored file, unlike a full disk or an outage of the blob store.
_UNREADABLE_ERRNOS = errno.EIO, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.ELOOP


class _ChecksumReader(ArtifactReader):
    """Reads only the list of files and checksums, which every type and format of artifact has."""

    def __init__(self, blobs: BlobStore, prefix: str) -> None:
        super().__init__(blobs, prefix)
        self._read_manifest(dict, prefix, latest_format=None)

    def _make_corruption_error(self, name: str) -> TimbrelError:
        return TimbrelError(Reason.CORRUPT_DATA, f"{name} is missing or damaged.")


class Artifact(NamedTuple):
    version: str
    is_model: bool

    @property
    def prefix(self) -> str:
        format_prefix = keys.format_model_prefix if self.is_model else keys.format_groups_prefix
        return format_prefix(self.version)

    @property
    def description(self) -> str:
        return f"{'model' if self.is_model else 'groups build'} {self.version}"

    def list_verified_keys(self, blobs: BlobStore) -> list[str]:
        """Return the keys, the manifest's last, or [] if any file is missing or damaged."""
        try:
            reader = _ChecksumReader(blobs, self.prefix)
            reader.verify_checksums()
            if self.is_model:
                Model(blobs, self.version)  # Validates the manifest, which has no checksum.
            return reader.list_keys()
        except TimbrelError as error:
            if error.reason == Reason.FORMAT_TOO_NEW:  # Intact, and usable after an upgrade.
                return reader.list_keys()
            if error.reason not in (Reason.CORRUPT_DATA, Reason.MODEL_NOT_FOUND):
                raise
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and error.errno not in _UNREADABLE_ERRNOS:
                raise
        return []


def list_artifacts(db: Connection) -> list[Artifact]:
    """Return every model, newest first, and the current groups."""
    artifacts = [Artifact(model.version, is_model=True) for model in models.list_models(db)]
    if groups_version := state.read_state(db).groups_version:
        artifacts.append(Artifact(groups_version, is_model=False))
    return artifacts
