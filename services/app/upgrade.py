"""Publish the song log of a format 1 home. A catalog service does this when it starts."""

import logging
from contextlib import closing
from pathlib import Path

from timbrel.common.core.errors import TimbrelError
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import read_head
from timbrel.model.song_log import has_song_log


def publish_missing_song_log(home: Path, blobs: BlobStore, *, is_search: bool = False) -> None:
    """A failure is only logged, since calls by audio do not need the song log.

    With a model, only a search needs it.
    """
    head = read_head(blobs)
    if (head.model and not is_search) or has_song_log(head) or not home.is_dir():
        return
    from timbrel.catalog.db.database import DATABASE_FILE
    from timbrel.catalog.store import CatalogStore

    try:
        if (home / DATABASE_FILE).exists():
            with closing(CatalogStore(home, blobs, lambda: None)) as store:
                store.publish()
    except (TimbrelError, OSError) as error:
        logging.getLogger(__name__).warning("Cannot publish the catalogue's songs: %s", error)
