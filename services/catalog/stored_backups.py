"""Backups in the blob store, where they outlive the catalog's volume."""

import logging
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from timbrel.catalog.backup import write_backup
from timbrel.catalog.db.state import has_user_data
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.core.validation import validate_count
from timbrel.common.runtime import metrics
from timbrel.common.storage import keys
from timbrel.common.storage.blobs import BlobStore
from timbrel.v1.backup_pb2 import Backup, ListBackupsRequest, ListBackupsResponse

log = logging.getLogger(__name__)

NAME_FORMAT = "%Y%m%d-%H%M%S-%f"
MAX_PAGE_SIZE = 1000
MAX_KEEP_COUNT = 10_000


def store_backup(
    store: CatalogStore, keep_count: int, progress: ProgressCallback
) -> dict[str, Any]:
    """Store a backup, then delete all but the newest `keep_count`, unless that is 0.

    A catalogue that is empty or does not own the blob store is refused, so that after a lost volume
    its backups cannot displace the good ones.
    """
    store.validate_ownership()
    with store.database.read() as db:
        if not has_user_data(db):
            message = "The catalogue is empty, so no backup was stored or deleted."
            raise TimbrelError(Reason.NOT_ENOUGH_DATA, message)
    blobs, name = store.blobs, datetime.now(UTC).strftime(NAME_FORMAT)
    progress("back up", 0, 2)
    with tempfile.NamedTemporaryFile() as file:
        omitted = write_backup(store.database.home, blobs, file, is_empty_allowed=lambda: False)
        file.flush()
        progress("back up", 1, 2)
        byte_count = file.tell()
        blobs.put(keys.format_backup_key(name), Path(file.name))
    for artifact in omitted:
        log.warning("The backup %s lacks %s, which is damaged.", name, artifact.description)
    other_names = [backup.name for backup in list_backups(blobs) if backup.name != name]
    expired_names = other_names[keep_count - 1 :] if keep_count else []
    for expired_name in expired_names:
        blobs.delete(keys.format_backup_key(expired_name))
    export_backup_time(blobs)
    return {
        "name": name,
        "bytes": byte_count,
        "deleted": expired_names,
        "omitted": [artifact.description for artifact in omitted],
    }


def list_backups(blobs: BlobStore) -> list[Backup]:
    """Return the backups, newest first. Other blobs below their prefix are ignored."""
    backups = []
    for key in reversed(blobs.list_keys(keys.BACKUPS)):
        with suppress(ValueError):
            created = datetime.strptime(key, keys.format_backup_key(NAME_FORMAT)).replace(
                tzinfo=UTC
            )
            name = created.strftime(NAME_FORMAT)
            if key == keys.format_backup_key(name):
                backups.append(Backup(name=name, created=int(created.timestamp())))
    return backups


def list_backup_page(blobs: BlobStore, request: ListBackupsRequest) -> ListBackupsResponse:
    page_size = validate_count(
        "page_size", request.page_size, default=MAX_PAGE_SIZE, maximum=MAX_PAGE_SIZE
    )
    token = request.page_token
    backups = [backup for backup in list_backups(blobs) if not token or backup.name < token]
    next_token = backups[page_size - 1].name if len(backups) > page_size else ""
    return ListBackupsResponse(backups=backups[:page_size], next_page_token=next_token)


def find_backup_key(blobs: BlobStore, name: str) -> str:
    """Return the key of the backup `name`, or of the newest if `name` is empty."""
    for backup in list_backups(blobs):
        if name in ("", backup.name):
            return keys.format_backup_key(backup.name)
    subject = f"backup {name!r}" if name else "backup"
    message = f"The blob store has no {subject}. Check TIMBREL_BLOBS, and `timbrel backups`."
    raise TimbrelError(Reason.BACKUP_NOT_FOUND, message)


def export_backup_time(blobs: BlobStore) -> None:
    metrics.BACKUP_CREATED.set(max((backup.created for backup in list_backups(blobs)), default=0))
