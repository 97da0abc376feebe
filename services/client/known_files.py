"""The files that the catalog knows, and which of them have left their paths."""

import os
from collections.abc import Container, Iterator
from typing import NamedTuple

from timbrel.client.files import convert_id_to_path
from timbrel.client.paging import iterate_pages
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.api.signatures import REMOVED_SIGNATURE, format_file_signature, strip_ctime
from timbrel.v1.catalog_pb2 import ListStampsRequest


class KnownFile(NamedTuple):
    path: str  # As an id.
    signature: str
    volume: str
    is_removed: bool


class KnownFiles:
    """`signatures` has, by path, the signature with which a scan may skip the file."""

    def __init__(self, catalog: CatalogApi) -> None:
        self._pages = list(iterate_pages(catalog.list_stamps, ListStampsRequest()))
        self.signatures: dict[str, str] = {}
        self.removed_signatures: dict[str, str] = {}
        for page in self._pages:
            stamps = page.stamps[:]
            self.signatures.update(zip(page.ids, stamps, strict=True))
            if REMOVED_SIGNATURE in stamps:
                self.removed_signatures.update(zip(page.ids, page.stored_stamps, strict=True))

    def is_removed(self, path: str, signature: str) -> bool:
        """Return whether the file is unchanged since its song was removed."""
        is_removed = self.signatures.get(path) == REMOVED_SIGNATURE
        return is_removed and self.removed_signatures[path] == signature

    def iterate_local_files(self, excluded_paths: Container[str]) -> Iterator[KnownFile]:
        for page in self._pages:
            for row in zip(page.ids, page.stamps, page.stored_stamps, page.volumes, strict=True):
                path, stamp, stored_stamp, volume = row
                if path not in excluded_paths and os.path.isabs(path):
                    yield KnownFile(path, stored_stamp or stamp, volume, stamp == REMOVED_SIGNATURE)


def has_left_path(file: KnownFile, new_signatures: Container[str]) -> bool:
    """Return whether the file is gone, or was moved away and replaced by another.

    `new_signatures` holds the size and mtime of each file that is being added.
    """
    try:
        current = format_file_signature(os.stat(convert_id_to_path(file.path)))
    except OSError, ValueError:
        return True
    stored = strip_ctime(file.signature)
    return stored != strip_ctime(current) and stored in new_signatures
