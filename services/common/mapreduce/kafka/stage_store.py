"""A stage's blobs: the only state that the coordinator and the workers keep.

context                 the arrays that all tasks share
inputs/TASK             a split, or a partition's winning shipments
open                    written after the inputs, and deleted first when the run ends
attempts/TASK/ATTEMPT   an attempt that was started and not released
reports/TASK            the report of the first attempt to finish
"""

import re
from collections.abc import Iterable
from contextlib import suppress

import xxhash

from timbrel.common.mapreduce.kafka.cluster import Role
from timbrel.common.storage import keys
from timbrel.common.storage.blobs import BlobStore

# Three digests: of the job id, of the run's name within that job, and of the run's input.
_RUN_ID_PATTERN = re.compile(keys.RUNS + r"(/[0-9a-f]{32}){3}")


class StageStore:
    """Every `name` is a key relative to the stage's prefix, `{run_id}/{role}`."""

    def __init__(self, blobs: BlobStore, run_id: str, role: Role) -> None:
        if not _RUN_ID_PATTERN.fullmatch(run_id):
            raise ValueError(f"{run_id[:120]!r} is not a run id")
        self._blobs = blobs
        self._prefix = f"{run_id}/{role}"

    def put_blob(self, name: str, content: bytes) -> None:
        self._blobs.put(f"{self._prefix}/{name}", content)

    def get_blob(self, name: str) -> bytes:
        return self._blobs.get(f"{self._prefix}/{name}")

    def has_blob(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            self.get_blob(name)
            return True
        return False

    def list_names(self, name: str) -> list[str]:
        """Return the last component of each key under `name`."""
        return [key.rpartition("/")[2] for key in self._blobs.list_keys(f"{self._prefix}/{name}")]

    def delete_blob(self, name: str) -> None:
        self._blobs.delete(f"{self._prefix}/{name}")

    def is_open(self) -> bool:
        return self.has_blob("open")

    def is_task_pending(self, task_index: int) -> bool:
        return self.is_open() and not self.has_blob(f"reports/{task_index}")


def delete_runs(blobs: BlobStore, prefix: str) -> None:
    """Delete all under `prefix`, each `open` first so that no partly deleted stage is resumed."""
    for key in blobs.list_keys(prefix):
        if key.endswith("/open"):
            blobs.delete(key)
    blobs.delete(prefix)


def compute_digest(parts: Iterable[bytes]) -> str:
    """Return 32 hexadecimal digits, which also depend on the boundaries between `parts`."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        hasher.update(len(part).to_bytes(8))
        hasher.update(part)
    return hasher.hexdigest()
