"""Restore a backup into a catalogue, and publish it."""

import tempfile
from pathlib import Path
from typing import IO

from timbrel.catalog.archive import unpack_archive
from timbrel.catalog.artifacts import Artifact, list_artifacts
from timbrel.catalog.db import jobs, models, state
from timbrel.catalog.db.database import DATABASE_FILE, Connection, open_backup_database
from timbrel.catalog.db.state import Handover, StateRow
from timbrel.catalog.ownership import find_conflict, find_head
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.storage.blobs import BlobStore, LocalBlobStore
from timbrel.common.storage.change_log import Head


def restore_backup(
    store: CatalogStore,
    source: IO[bytes],
    *,
    force: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> list[Artifact]:
    """Replace the catalogue, and return the artifacts that are dropped as missing or damaged.

    Without `force`, refuse to lose the home's data or to take over another catalogue's blob store.
    The backup is verified before any blob is written. Its database is installed last, atomically.
    """
    if not force:
        _validate_home(store, None)
    with tempfile.TemporaryDirectory(dir=store.database.home) as directory:
        progress("read archive", 0, 0)
        unpack_archive(source, Path(directory))
        progress("verify backup", 0, 0)
        unpacked_blobs = LocalBlobStore(directory)
        with open_backup_database(Path(directory, DATABASE_FILE), "The backup") as backup:
            keys = {
                artifact: artifact.list_verified_keys(unpacked_blobs)
                for artifact in list_artifacts(backup)
            }
            if not force:
                _validate_home(store, state.read_state(backup))
                _validate_blob_store(store, backup)
            blob_keys = [key for artifact_keys in keys.values() for key in artifact_keys]
            for index, key in enumerate(blob_keys):
                progress("restore models", index, len(blob_keys))
                store.blobs.put(key, Path(directory, key))
            progress("restore database", 0, 0)
            lost_artifacts = [
                artifact
                for artifact in keys
                if not keys[artifact] and not artifact.list_verified_keys(store.blobs)
            ]
            _drop_artifacts(backup, lost_artifacts)
            _fail_running_jobs(backup)
            state.begin_epoch(backup, (find_head(store.blobs) or Head()).revision)
            if not force:  # The home may have received data while the blobs were written.
                _validate_home(store, None)
            store.database.replace_contents(backup)
    progress("publish songs", 0, 0)
    store.publish()
    return lost_artifacts


def _validate_home(store: CatalogStore, backup: StateRow | None) -> None:
    """Require an empty home, or an outdated one whose whole history is in `backup`.

    Without `backup`, check only what is independent of it.
    """
    with store.database.write() as db:
        if not state.has_user_data(db):
            return
        current, has_conflict = state.read_state(db), bool(find_conflict(db, store.blobs))
    backup = backup or current
    is_same_history = (backup.catalogue_id, backup.epoch) == (current.catalogue_id, current.epoch)
    if not (has_conflict and is_same_history and backup.revision >= current.revision):
        raise TimbrelError(
            Reason.HOME_OCCUPIED,
            "This catalogue has songs, models, groups or a vocabulary. "
            "Restore into an empty TIMBREL_HOME, or pass --force to replace them.",
        )


def _validate_blob_store(store: CatalogStore, backup: Connection) -> None:
    with store.database.write() as db:
        if not find_conflict(db, store.blobs):
            return
    if not _is_published_in(backup, store.blobs):
        raise TimbrelError(
            Reason.BLOB_STORE_CONFLICT,
            "The blob store belongs to another catalogue than this backup's. "
            "Check TIMBREL_BLOBS, or pass --force to replace what it publishes.",
        )


def _is_published_in(backup: Connection, blobs: BlobStore) -> bool:
    head, saved = find_head(blobs) or Head(), state.read_state(backup)
    if head.catalogue and saved.handover != Handover.MIGRATED:
        return head.catalogue == saved.catalogue_id
    # Format 1 has no catalogue id, but the version of a model or of groups is unique.
    return not head.versions or any(
        blobs.list_keys(artifact.prefix) for artifact in list_artifacts(backup)
    )


def _drop_artifacts(db: Connection, artifacts: list[Artifact]) -> None:
    """Unregister `artifacts`. If the current model is one, the newest other becomes current."""
    versions, current = [artifact.version for artifact in artifacts], state.read_state(db)
    models.delete_models(db, versions)
    if current.model_version in versions:
        state.set_current_model(db, next((model.version for model in models.list_models(db)), ""))
    if current.groups_version in versions:
        state.set_current_groups(db, "", None)


def _fail_running_jobs(db: Connection) -> None:
    """A backup lacks the jobs' inputs, so they cannot be resumed."""
    error = TimbrelError(Reason.JOB_FAILED, "The job was running when the backup was made.")
    for job_id, _, _ in jobs.list_running_jobs(db):
        jobs.finish_job(db, job_id, jobs.JobState.FAILED, "{}", error)
