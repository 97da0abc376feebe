"""Turn directories, files and manifests into the songs that the catalog is asked to add."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from timbrel.client.files import convert_path_to_id, find_volume
from timbrel.client.known_files import KnownFiles, has_left_path
from timbrel.client.rows import SourceRow, build_failed_song, merge_rows
from timbrel.client.scan import CompletedScan, DirectoryWalker
from timbrel.client.spool import GroupedSpool
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.api.signatures import format_file_signature, strip_ctime
from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress, track_items
from timbrel.common.storage.blobs import S3_SCHEME
from timbrel.tables.descriptors import parse_bpm, parse_year
from timbrel.tables.manifest import Manifest, ManifestSong
from timbrel.v1.catalog_pb2 import NewSong, Song
from timbrel.v1.song_pb2 import Features


class Sources:
    """Collects every source before anything is sent, so that a broken manifest adds nothing.

    With `scan`, no directory is walked again.
    """

    def __init__(
        self,
        catalog: CatalogApi,
        scan: CompletedScan | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        self.walker = scan.walker if scan else DirectoryWalker()
        self.scanned_prefixes: list[str] = []
        self.scanned_paths: set[str] = set()
        self._changed_paths: set[str] = set()  # Of `scanned_paths`. A rescan has few.
        self.file_count = 0  # Of the rows that name an existing local file.
        self._catalog, self._scan, self._progress = catalog, scan, progress
        self._rows = GroupedSpool[SourceRow]()
        self._new_signatures: set[str] = set()

    def close(self) -> None:
        self._rows.close()

    @cached_property
    def known_files(self) -> KnownFiles:
        return KnownFiles(self._catalog)

    @property
    def unchanged_count(self) -> int:
        return len(self.scanned_paths) - len(self._changed_paths)

    def add_directory(self, directory: str) -> None:
        directory, signatures = os.path.abspath(directory), self.known_files.signatures
        path_count, scan = len(self.scanned_paths), self._scan
        files = (
            scan.signatures[directory].items()
            if scan
            else self.walker.iterate_signatures(directory)
        )
        for path, signature in track_items(files, self._progress, "scan files"):
            path_id = convert_path_to_id(path)
            self.scanned_paths.add(path_id)
            if signature == signatures.get(path_id):
                continue
            self._changed_paths.add(path_id)
            if scan and path not in scan.selected_paths:
                continue
            if isinstance(signature, OSError):
                message = f"It cannot be read: {signature.strerror}."
                self._add_failure(path_id, TimbrelError(Reason.AUDIO_UNREADABLE, message))
            elif not self.known_files.is_removed(path_id, signature):
                self._add_song(
                    NewSong(song=Song(id=path_id), scanned=True, keep_removed=True), path
                )
        prefix = convert_path_to_id(directory).rstrip(os.sep) + os.sep
        has_new_paths = len(self.scanned_paths) > path_count
        if has_new_paths or any(path.startswith(prefix) for path in self.scanned_paths):
            self.scanned_prefixes.append(prefix)
        else:
            message = "The directory holds no audio files. Is it mounted?"
            error = TimbrelError(Reason.AUDIO_UNREADABLE, message)
            self._add_failure(convert_path_to_id(directory), error)

    def add_file(self, source: str) -> None:
        address = source if source.startswith(S3_SCHEME) else os.path.abspath(source)
        self._add_song(NewSong(song=Song(id=convert_path_to_id(address)), scanned=True), address)

    def add_manifest(
        self,
        path: Path,
        manifest: Manifest,
        attributes: Collection[str],
        vectors: Array | None,
        feature_id: str,
    ) -> None:
        tag_columns = {"tags": ""} | {name: name for name in attributes}
        listed_attributes = {tag_columns[name] for name in manifest.columns if name in tag_columns}
        row_count = 0
        rows = track_items(manifest.songs, self._progress, "read table")
        for row_count, row in enumerate(rows, 1):
            try:
                new = _convert_row(row, listed_attributes)
                if vectors is not None and row_count <= len(vectors):
                    with np.errstate(over="ignore"):
                        values = vectors[row_count - 1].astype(np.float32).tolist()
                    new.features.CopyFrom(Features(feature_id=feature_id, values=values))
                self._add_song(new, row.address, path.name, row.line)
            except TimbrelError as error:
                self._add_failure(convert_path_to_id(row.id or f"{path}:{row.line}"), error)
            except ValueError:
                message = f"Line {row.line} holds text that is not valid Unicode."
                self._add_failure(ascii(row.id), TimbrelError(Reason.BAD_SONG, message))
        if not row_count:
            raise TimbrelError(Reason.BAD_TABLE, f"{path}: the manifest lists no songs.")
        if vectors is not None and row_count != len(vectors):
            message = f"{path} lists {row_count:,} songs, but there are {len(vectors):,} vectors."
            raise TimbrelError(Reason.BAD_VECTOR, message)

    def iterate_songs(self) -> Iterator[NewSong]:
        return map(merge_rows, self._rows.iterate_groups())

    def list_vacated_paths(self) -> list[str]:
        """Return the known paths whose files may have moved to one of the new paths."""
        if not self.file_count:
            return []
        unchanged_paths = self.scanned_paths - self._changed_paths
        files = self.known_files.iterate_local_files(excluded_paths=unchanged_paths)
        return [file.path for file in files if has_left_path(file, self._new_signatures)]

    def _add_song(self, new: NewSong, address: str, table: str = "", line: int = 0) -> None:
        if address:
            new.address, new.path = os.fsencode(address), convert_path_to_id(address)
        if os.path.isabs(address) and not new.HasField("features"):
            with suppress(OSError, ValueError):
                status = os.stat(address)
                new.stamp, new.inode = format_file_signature(status), str(status.st_ino)
                new.volume = find_volume(address)
                self._new_signatures.add(strip_ctime(new.stamp))
                self.file_count += 1
        serialised = new.SerializeToString()
        self._rows.add_record(new.song.id, SourceRow(table, line, serialised), len(serialised))

    def _add_failure(self, song_id: str, error: TimbrelError) -> None:
        self._add_song(build_failed_song(song_id, error), "")


def _convert_row(row: ManifestSong, listed_attributes: set[str]) -> NewSong:
    if row.error:
        raise row.error
    if "://" in row.address and not row.address.startswith((S3_SCHEME, os.sep)):
        message = f"Line {row.line}: audio must be a file or an s3:// address."
        raise TimbrelError(Reason.ADDRESS_NOT_ALLOWED, message)
    song = Song(id=convert_path_to_id(row.id), artist=row.artist, title=row.title, album=row.album)
    if row.year:
        song.year = parse_year(row.year)
    if row.bpm or row.key:
        song.descriptors.bpm, song.descriptors.key = parse_bpm(row.bpm), row.key
    new = NewSong(song=song)
    for text, attribute, user in row.tags:
        new.song.tags.add(text=text, attribute=attribute, user=user)
    for attribute in listed_attributes.difference(tag.attribute for tag in row.tags):
        new.clear.add(attribute=attribute, user=row.user)
    return new
