"""Select the files to write. A file may have several paths, through symbolic links."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from timbrel.client.files import convert_id_to_path
from timbrel.client.known_files import KnownFiles
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.errors import Reason, TimbrelError

CACHED_DIRECTORIES = 4096


class SelectedFile(NamedTuple):
    real_path: str
    catalog_paths: list[str]
    size: int  # 0 if the file cannot be read.


class PathResolver:
    """Resolves symbolic links, each directory's once."""

    def __init__(self) -> None:
        self._resolve_prefix = lru_cache(CACHED_DIRECTORIES)(
            lambda prefix: os.path.join(os.path.realpath(prefix), "")
        )

    def resolve_path(self, path: str) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        directory, separator, name = path.rpartition(os.sep)
        return self._resolve_prefix(directory + separator) + name


class PathFilter:
    """Matches the given files, and those below the given directories. With none, it matches all."""

    def __init__(self, paths: Sequence[str]) -> None:
        if "" in paths:
            raise TimbrelError(Reason.BAD_REQUEST, "A path must not be empty.")
        self.paths = paths
        self._names_by_root = defaultdict(list)
        for name in paths:
            for root in {os.path.abspath(name), os.path.realpath(name)}:
                self._names_by_root[root].append(name)
        self.matched_paths: set[str] = set()
        self._is_directory_selected = lru_cache(CACHED_DIRECTORIES)(self.is_selected)

    def is_selected(self, path: str) -> bool:
        if not self.paths:
            return True
        if names := self._names_by_root.get(path):
            self.matched_paths.update(names)
        parent = os.path.dirname(path)
        return (parent != path and self._is_directory_selected(parent)) or bool(names)


def select_files(
    catalog: CatalogApi, path_filter: PathFilter, query_paths: Collection[str] | None
) -> list[SelectedFile]:
    """Return the files that match the filter, and have one of `query_paths` unless that is None."""
    files = KnownFiles(catalog).iterate_local_files(excluded_paths=())
    resolver, selected = PathResolver(), set[str]()
    paths_by_file: dict[str, list[str]] = defaultdict(list)
    for catalog_path in sorted({file.path for file in files if not file.is_removed}):
        path = convert_id_to_path(catalog_path)
        real_path = resolver.resolve_path(path)
        paths_by_file[real_path].append(catalog_path)
        is_match = path_filter.is_selected(path)
        if real_path != path:
            is_match |= path_filter.is_selected(real_path)
        if is_match and (query_paths is None or catalog_path in query_paths):
            selected.add(real_path)
    for name in path_filter.paths:
        if name not in path_filter.matched_paths:
            message = f"No song has a file at or below {name!r}. `timbrel add` adds files."
            raise TimbrelError(Reason.SONG_NOT_FOUND, message)
    return list(_attach_sizes(item for item in paths_by_file.items() if item[0] in selected))


def _attach_sizes(files: Iterable[tuple[str, list[str]]]) -> Iterator[SelectedFile]:
    for real_path, catalog_paths in files:
        size = 0
        with suppress(OSError):
            size = os.path.getsize(real_path)
        yield SelectedFile(real_path, catalog_paths, size)
