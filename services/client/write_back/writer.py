"""Preview or apply the changes to the selected files."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from timbrel.audio.field_names import get_attribute_field
from timbrel.audio.file_range import open_audio_file
from timbrel.audio.writing.editing import TagEditor
from timbrel.audio.writing.splices import (
    Splice,
    build_reverse_patches,
    decode_reverse_patches,
    read_range,
)
from timbrel.audio.writing.tag_file import TagFile
from timbrel.audio.writing.verification import verify_file
from timbrel.client.write_back.journal import Journal, UndoRecord
from timbrel.client.write_back.permissions import validate_replaceable
from timbrel.client.write_back.replacement import ReplacementBatch, StagedFile
from timbrel.client.write_back.report import (
    FileResult,
    FileStatus,
    build_skipped_result,
)
from timbrel.client.write_back.selection import SelectedFile
from timbrel.client.write_back.values import ValueSelector
from timbrel.common.api.signatures import format_file_signature
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.catalog_pb2 import GetSongFilesRequest, SongFile
from timbrel.v1.recommend_pb2 import RecommendResponse

if TYPE_CHECKING:
    from timbrel.client.client import Client


class CatalogEntry(NamedTuple):
    """What the catalogue has for one file."""

    catalogue_id: str
    song_files: list[SongFile]
    recommendation: RecommendResponse | TimbrelError | None


class FilePlan(NamedTuple):
    tag_file: TagFile
    editor: TagEditor
    splices: list[Splice]
    result: FileResult


@dataclass(frozen=True)
class TagWriter:
    """Its methods return the results of the files that need a change."""

    client: Client
    selector: ValueSelector
    min_score: float | None
    join: bool

    def preview_batch(self, files: Sequence[SelectedFile]) -> list[FileResult]:
        results = []
        for selected, entry in self._fetch_entries(files):
            try:
                with open_audio_file(Path(selected.real_path)) as source:
                    if plan := self._plan_file(selected, entry, source, os.fstat(source.fileno())):
                        results.append(plan.result)
            except Exception as error:
                results.append(build_skipped_result(selected.catalog_paths[0], error))
        return results

    def write_batch(
        self,
        files: Sequence[SelectedFile],
        journal: Journal,
        batch_path: Path,
        results: list[FileResult],
    ) -> None:
        """Append to `results`, which are then complete even if the catalog cannot be updated."""
        entries, records, outcomes = self._fetch_entries(files), {}, {}
        catalog_paths = {file.real_path: file.catalog_paths for file in files}
        with ReplacementBatch(journal, self.client.services.catalog, catalog_paths) as batch:
            for selected, entry in entries:
                path = selected.real_path
                try:
                    with open_audio_file(Path(path)) as source:
                        status = os.fstat(source.fileno())
                        if plan := self._plan_file(selected, entry, source, status):
                            audio_hash = entry.song_files[0].audio_hash
                            records[path] = self._stage_plan(
                                batch, source, status, plan, audio_hash
                            )
                            outcomes[path] = replace(plan.result, status=FileStatus.WRITTEN)
                except Exception as error:
                    outcomes[path] = build_skipped_result(selected.catalog_paths[0], error)
            journal.save_records(batch_path, list(records.values()))
            errors = batch.replace_files()
            for path, result in outcomes.items():
                results.append(
                    build_skipped_result(result.path, errors[path]) if path in errors else result
                )
            if errors:
                with suppress(TimbrelError):  # An undo ignores a file that was not replaced.
                    journal.save_records(
                        batch_path, [records[path] for path in records if path not in errors]
                    )

    def _fetch_entries(
        self, files: Sequence[SelectedFile]
    ) -> list[tuple[SelectedFile, CatalogEntry]]:
        """Omit the files whose songs have been removed since they were selected."""
        request = GetSongFilesRequest(paths=[path for file in files for path in file.catalog_paths])
        response = self.client.services.catalog.get_song_files(request)
        song_files_by_path = defaultdict(list)
        for song_file in response.files:
            song_files_by_path[song_file.path].append(song_file)
        groups = [
            (file, song_files)
            for file in files
            if (
                song_files := [
                    item for path in file.catalog_paths for item in song_files_by_path[path]
                ]
            )
        ]
        recommendations: Sequence[RecommendResponse | TimbrelError | None] = [None] * len(groups)
        if self.min_score is not None and self.selector.attributes:
            recommendations = self.client.recommend_batch(
                ids=[song_files[0].song.id for _, song_files in groups],
                attributes=self.selector.attributes,
                min_score=self.min_score,
            )
        return [
            (file, CatalogEntry(response.catalogue_id, song_files, recommendation))
            for (file, song_files), recommendation in zip(groups, recommendations, strict=True)
        ]

    def _plan_file(
        self, selected: SelectedFile, entry: CatalogEntry, source: BinaryIO, status: os.stat_result
    ) -> FilePlan | None:
        """Return None if the file needs no change."""
        path = selected.real_path
        if format_file_signature(status) not in {item.stamp for item in entry.song_files}:
            validate_replaceable(path, status)  # A new link or mode changes the stamp too.
            message = (
                "It changed since it was scanned, or an earlier release scanned it. "
                "Pass its directory or manifest to `timbrel add`."
            )
            raise TimbrelError(Reason.FILE_CHANGED, message)
        if isinstance(entry.recommendation, TimbrelError):
            raise entry.recommendation
        songs = [item.song for item in entry.song_files]
        tag_file = TagFile(Path(path), source)
        editor = TagEditor(tag_file, entry.catalogue_id, self.selector.identify_tag, join=self.join)
        names = {}
        for attribute, tags in self.selector.select_tags(songs, entry.recommendation).items():
            names[field := get_attribute_field(attribute)] = attribute
            editor.update_tags(field, tags)
        for field, value in self.selector.select_descriptors(songs).items():
            editor.update_descriptor(field, value)
        if not editor.changes:
            return None
        validate_replaceable(path, status)
        editor.store_provenance()
        changes = {names.get(field, field): change for field, change in editor.changes.items()}
        result = FileResult(selected.catalog_paths[0], FileStatus.PLANNED, changes)
        return FilePlan(tag_file, editor, tag_file.build_splices(), result)

    def _stage_plan(
        self,
        batch: ReplacementBatch,
        source: BinaryIO,
        status: os.stat_result,
        plan: FilePlan,
        audio_hash: str,
    ) -> UndoRecord:
        tag_file, editor, splices, _ = plan
        patches, path = build_reverse_patches(source, splices), str(tag_file.path)
        old_contents = [read_range(source, splice.byte_range) for splice in splices]

        def verify_staged_file(staged: StagedFile) -> None:
            verify_file(staged.path, staged.file, tag_file, splices, editor, audio_hash)
            reverse_splices = decode_reverse_patches(staged.file, patches)
            if [splice.content for splice in reverse_splices] != old_contents:
                raise TimbrelError(Reason.WRITE_NOT_VERIFIED, "The write could not be undone.")

        old_hash, new_hash = batch.stage_file(path, source, status, splices, verify_staged_file)
        new_size = status.st_size + sum(splice.size_change for splice in splices)
        return UndoRecord(os.fsencode(path), audio_hash, old_hash, new_hash, new_size, patches)
