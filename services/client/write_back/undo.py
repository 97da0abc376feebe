"""Restore the files of the latest write, wherever they are now."""

import os
from collections import defaultdict
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from timbrel.audio.file_range import open_audio_file
from timbrel.audio.writing.splices import compute_file_hash, decode_reverse_patches
from timbrel.client.files import convert_id_to_path, convert_path_to_id
from timbrel.client.scan import DirectoryWalker
from timbrel.client.write_back.journal import Journal, UndoRecord
from timbrel.client.write_back.permissions import validate_replaceable
from timbrel.client.write_back.replacement import ReplacementBatch, StagedFile
from timbrel.client.write_back.report import (
    FileResult,
    FileStatus,
    build_skipped_result,
)
from timbrel.client.write_back.selection import PathFilter, PathResolver
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.catalog_pb2 import GetSongFilesRequest


class RunUndoer:
    """Undoes one write. A file that it skips keeps its record, so that a later undo tries again."""

    def __init__(
        self, catalog: CatalogApi, journal: Journal, run: Path, path_filter: PathFilter
    ) -> None:
        self._catalog, self._journal, self._filter = catalog, journal, path_filter
        self.batches = journal.read_run(run)
        self._resolver = PathResolver()
        # A file is never taken for a moved copy of another with the same audio.
        self._claimed = {
            (record.audio_hash, os.fsdecode(record.path))
            for records in self.batches.values()
            for record in records
        }
        self.unchanged_count = 0

    def undo_batch(self, batch_path: Path, results: list[FileResult]) -> None:
        """Append to `results`, which are then complete even if the catalog cannot be updated."""
        records = self.batches[batch_path]
        catalog_paths = self._fetch_catalog_paths(records)
        remaining, located = list[UndoRecord](), dict[str, UndoRecord]()
        aliases: dict[str, list[str]] = {}
        for record in records:
            path = self._resolver.resolve_path(os.fsdecode(record.path))
            known_files = catalog_paths[record.audio_hash]
            is_selected = self._filter.is_selected(path) or any(
                self._filter.is_selected(convert_id_to_path(alias))
                for alias in known_files.get(path, ())
            )
            file_hash = _read_file_hash(path) if is_selected else None
            if file_hash == record.old_hash:  # It was never replaced, or is restored already.
                self.unchanged_count += not record.was_skipped
            elif file_hash == record.new_hash:
                located[path], aliases[path] = record, known_files.get(path, [])
            elif new_path := self._find_moved_file(
                record, path, known_files, is_selected=is_selected
            ):
                # If the catalog read the written tags there, its next scan must read it again.
                located[new_path], aliases[new_path] = record, []
            else:
                remaining.append(record)
                if is_selected and not record.was_skipped:
                    record.was_skipped = True
                    results.append(build_skipped_result(path, _make_skip_error(path)))
        with ReplacementBatch(self._journal, self._catalog, aliases) as batch:
            errors = dict(_stage_files(batch, located))
            errors |= batch.replace_files()
            for path, record in located.items():
                if path in errors:
                    remaining.append(record)
                    results.append(build_skipped_result(path, errors[path]))
                else:
                    results.append(FileResult(convert_path_to_id(path), FileStatus.RESTORED))
        if results or len(remaining) < len(records):
            self._journal.save_records(batch_path, remaining)

    def _fetch_catalog_paths(self, records: list[UndoRecord]) -> dict[str, dict[str, list[str]]]:
        """Return the catalog's paths by audio hash, and then by real path."""
        request = GetSongFilesRequest(audio_hashes={record.audio_hash for record in records})
        paths: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for file in self._catalog.get_song_files(request).files:
            real_path = self._resolver.resolve_path(convert_id_to_path(file.path))
            paths[file.audio_hash].setdefault(real_path, []).append(file.path)
        return paths

    def _find_moved_file(
        self,
        record: UndoRecord,
        old_path: str,
        known_files: dict[str, list[str]],
        *,
        is_selected: bool,
    ) -> str | None:
        """Search the songs with the same audio, and the filter's paths, for the written bytes."""
        if old_path in known_files and os.path.exists(old_path):
            return None
        candidates = [path for path in known_files if is_selected or self._filter.is_selected(path)]
        candidates += self._filter_paths_by_size.get(record.new_size, ())
        candidates.sort(key=lambda path: os.path.basename(path) != os.path.basename(old_path))
        for path in candidates:
            claim = record.audio_hash, path
            if claim not in self._claimed and _read_file_hash(path) == record.new_hash:
                self._claimed.add(claim)
                return path
        return None

    @cached_property
    def _filter_paths_by_size(self) -> dict[int, list[str]]:
        paths, walker = defaultdict(list), DirectoryWalker()
        for root in map(os.path.realpath, self._filter.paths):
            files = [(root, os.stat(root))] if os.path.isfile(root) else walker.iterate_files(root)
            for path, status in files:
                if not isinstance(status, OSError):
                    paths[status.st_size].append(self._resolver.resolve_path(path))
        return paths


def _stage_files(
    batch: ReplacementBatch, records: dict[str, UndoRecord]
) -> Iterator[tuple[str, Exception]]:
    """Yield the error of each file that cannot be staged."""
    for path, record in records.items():

        def verify_hashes(staged: StagedFile, record: UndoRecord = record) -> None:
            if (staged.old_hash, staged.new_hash) != (record.new_hash, record.old_hash):
                raise _make_patch_error()

        try:
            with open_audio_file(Path(path)) as source:
                status = os.fstat(source.fileno())
                validate_replaceable(path, status)
                splices = decode_reverse_patches(source, record.patches)
                batch.stage_file(path, source, status, splices, verify_hashes)
        except ZstdError:
            yield path, _make_patch_error()
        except Exception as error:
            yield path, error


def _read_file_hash(path: str) -> str | None:
    with suppress(TimbrelError, OSError), open_audio_file(Path(path)) as file:
        return compute_file_hash(file, os.fstat(file.fileno()).st_size)
    return None


def _make_skip_error(path: str) -> TimbrelError:
    if os.access(path, os.R_OK):
        return TimbrelError(Reason.FILE_CHANGED, "It was edited since it was written.")
    message = "It is missing or unreadable. If it has moved, give --undo its new directory."
    return TimbrelError(Reason.AUDIO_UNREADABLE, message)


def _make_patch_error() -> TimbrelError:
    message = "The journal's patch does not give the original bytes."
    return TimbrelError(Reason.WRITE_NOT_VERIFIED, message)
