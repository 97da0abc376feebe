"""Write a backup: the database, the models and the groups, but no audio."""

import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from timbrel.catalog.archive import END_MARKER, unpack_archive
from timbrel.catalog.artifacts import Artifact, list_artifacts
from timbrel.catalog.db.database import (
    CATALOGUE_SUBJECT,
    DATABASE_FILE,
    copy_database,
    open_backup_database,
)
from timbrel.catalog.db.state import has_user_data
from timbrel.catalog.ownership import find_conflict
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.storage.blobs import BlobStore


def write_backup(
    home: Path,
    blobs: BlobStore,
    output: IO[bytes],
    *,
    is_empty_allowed: Callable[[], bool],
    progress: ProgressCallback = ignore_progress,
) -> list[Artifact]:
    """Write a consistent backup to `output`, and return the damaged artifacts that it omits.

    `home` may be in use, full or read-only, and is not migrated. A catalogue without data is
    refused unless `is_empty_allowed` returns True.
    """
    with tempfile.TemporaryDirectory() as directory:
        database_path = Path(directory, DATABASE_FILE)
        progress("copy database", 0, 0)
        copy_database(home, database_path)
        # A restore opens it in the same way, so it accepts whatever is saved.
        with open_backup_database(database_path, CATALOGUE_SUBJECT) as copy:
            if not has_user_data(copy) and not is_empty_allowed():
                raise find_conflict(copy, blobs) or TimbrelError(
                    Reason.NOT_ENOUGH_DATA,
                    f"The catalogue in {home} is empty, and its backup could replace a good one. "
                    "Check TIMBREL_HOME, or pass --force.",
                )
            artifacts = list_artifacts(copy)
        progress("verify models", 0, 0)
        keys = {artifact: artifact.list_verified_keys(blobs) for artifact in artifacts}
        with tarfile.open(fileobj=output, mode="w|", dereference=True) as archive:
            progress("write archive", 0, 0)
            archive.add(database_path, DATABASE_FILE)
            blob_keys = [key for artifact in artifacts for key in keys[artifact]]
            for index, key in enumerate(blob_keys):
                progress("write archive", index, len(blob_keys))
                with tempfile.TemporaryDirectory() as download_directory:
                    archive.add(blobs.fetch_file(key, Path(download_directory)), key)
            archive.addfile(tarfile.TarInfo(END_MARKER))
    return [artifact for artifact in artifacts if not keys[artifact]]


def is_empty_backup(path: Path) -> bool:
    """Return whether `path` is a valid backup of a catalogue without data."""
    try:
        with tarfile.open(path, "r:") as archive:
            if archive.getnames() != [DATABASE_FILE, END_MARKER]:
                return False
        with tempfile.TemporaryDirectory() as directory, path.open("rb") as source:
            unpack_archive(source, Path(directory))
            with open_backup_database(Path(directory, DATABASE_FILE), "The backup") as db:
                return not has_user_data(db)
    except TimbrelError, tarfile.TarError:
        return False
