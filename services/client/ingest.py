"""The client's side of `add`: read the sources, submit the job, and prune missing songs."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from timbrel.client.files import convert_id_to_path, convert_path_to_id, is_known_deleted
from timbrel.client.jobs import follow_job, parse_job_result
from timbrel.client.known_files import KnownFile, KnownFiles
from timbrel.client.scan import CompletedScan
from timbrel.client.sources import Sources
from timbrel.client.spool import convert_spool_errors, spool_messages
from timbrel.client.upload import upload_local_audio
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.tables.manifest import Manifest
from timbrel.v1 import catalog_pb2 as pb
from timbrel.vocabulary.vocabulary import Vocabulary

TABLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".jsonl",
    ".ndjson",
    ".json",
    ".xlsm",
    ".xlsx",
    ".xls",
    ".ods",
}
REQUEST_BYTES = 2 << 20
PATHS_PER_REQUEST = 2000


@dataclass(frozen=True)
class ManifestOptions:
    vectors: Path | None
    feature_id: str
    sheet: str
    column_map: Mapping[str, str]
    audio_root: Path | None


@dataclass(frozen=True)
class AddReport:
    job_id: str
    added: int
    updated: int
    unchanged: int
    failed: int
    missing: list[str]  # Files that are gone from a scanned directory, whose songs were kept.
    pruned: list[str]
    ignored_columns: list[str]
    columns: dict[str, str]  # The field that each heading of the manifests was read as.
    skipped_directories: list[str]
    skipped_files: list[str]
    backfilled: int  # Other stored songs whose missing features were computed.
    warnings: list[str]  # Features that could not be computed, each with the cause and the remedy.


def add_sources(
    catalog: CatalogApi,
    names: Sequence[str],
    options: ManifestOptions,
    *,
    is_remote: bool,
    prune: bool,
    scan: CompletedScan | None,
    progress: ProgressCallback,
) -> AddReport:
    with convert_spool_errors(), closing(Sources(catalog, scan, progress)) as sources:
        manifests = _read_sources(catalog, sources, names, options)
        songs = sources.iterate_songs()
        if is_remote:
            songs = upload_local_audio(catalog, songs, sources.file_count, progress)
        with spool_messages(_build_requests(sources, songs), pb.AddSongsRequest) as requests:
            job = catalog.add_songs(requests)
    job = follow_job(catalog, job.id, progress)
    counts = json.loads(job.result or "{}") or parse_job_result(job)
    missing_files = _find_missing_files(catalog, sources)
    pruned = _prune_songs(catalog, missing_files) if prune else []
    return AddReport(
        job.id,
        backfilled=counts.pop("backfilled", 0),
        warnings=counts.pop("warnings", []),
        **counts,
        missing=sorted({file.path for file in missing_files}.difference(pruned)),
        pruned=pruned,
        ignored_columns=list(dict.fromkeys(name for table in manifests for name in table.ignored)),
        columns=dict(item for table in manifests for item in table.column_mapping.items()),
        skipped_directories=list(map(convert_path_to_id, sources.walker.skipped_directories)),
        skipped_files=list(map(convert_path_to_id, sources.walker.skipped_files)),
    )


def _read_sources(
    catalog: CatalogApi, sources: Sources, names: Sequence[str], options: ManifestOptions
) -> list[Manifest]:
    """Add each named directory, file or manifest to `sources`. Return the manifests."""
    _validate_options(options, names)
    vocabulary = Vocabulary.from_json(catalog.get_vocabulary(pb.GetVocabularyRequest()).json)
    manifests = []
    for name in names:
        if os.path.isdir(name):
            sources.add_directory(name)
        elif _is_manifest(name):
            manifest = Manifest(
                Path(name),
                vocabulary.attributes,
                sheet=options.sheet,
                column_map=options.column_map,
                audio_root=options.audio_root,
            )
            vectors = _read_vectors(options.vectors) if options.vectors else None
            sources.add_manifest(
                Path(name), manifest, vocabulary.attributes, vectors, options.feature_id
            )
            manifests.append(manifest)
        else:
            sources.add_file(name)
    return manifests


def _build_requests(sources: Sources, songs: Iterable[pb.NewSong]) -> Iterator[pb.AddSongsRequest]:
    request, byte_count = pb.AddSongsRequest(), 0
    for new in songs:
        if byte_count > REQUEST_BYTES:
            yield request
            request, byte_count = pb.AddSongsRequest(), 0
        request.songs.append(new)
        byte_count += new.ByteSize()
    yield request
    for paths in batched(sources.list_vacated_paths(), PATHS_PER_REQUEST, strict=False):
        yield pb.AddSongsRequest(vanished_ids=paths)
    yield pb.AddSongsRequest(unchanged=sources.unchanged_count, last=True)


def _find_missing_files(catalog: CatalogApi, sources: Sources) -> list[KnownFile]:
    """Return the songs' files that are gone from the scanned directories, and have not moved."""
    prefixes = tuple(sources.scanned_prefixes)
    if not prefixes or sources.unchanged_count == len(sources.known_files.signatures):
        return []
    unseen = sources.known_files.signatures.keys() - sources.scanned_paths
    if not any(path.startswith(prefixes) for path in unseen):
        return []
    files = KnownFiles(catalog).iterate_local_files(excluded_paths=sources.scanned_paths)
    return sorted(
        {
            file.path: file
            for file in files
            if file.path.startswith(prefixes)
            and not file.is_removed
            and not os.path.lexists(convert_id_to_path(file.path))
        }.values()
    )


def _prune_songs(catalog: CatalogApi, missing_files: list[KnownFile]) -> list[str]:
    """Remove the songs whose files are known to be deleted, and return those paths."""
    deleted_paths = [
        file.path
        for file in missing_files
        if is_known_deleted(convert_id_to_path(file.path), file.volume)
    ]
    for paths in batched(deleted_paths, PATHS_PER_REQUEST, strict=False):
        catalog.remove_songs(pb.RemoveSongsRequest(ids=paths, files_gone=True))
    return deleted_paths


def _is_manifest(source: str) -> bool:
    return Path(source).suffix.lower() in TABLE_SUFFIXES and not os.path.isdir(source)


def _validate_options(options: ManifestOptions, names: Sequence[str]) -> None:
    has_manifest = any(map(_is_manifest, names))
    if (options.vectors or options.feature_id) and not (
        options.vectors and options.feature_id and len(names) == 1 and has_manifest
    ):
        message = "Your own vectors need one manifest, one .npy file and a feature id."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    if (options.sheet or options.column_map or options.audio_root) and not has_manifest:
        message = "A sheet, a column mapping or an audio root needs a table among the sources."
        raise TimbrelError(Reason.BAD_REQUEST, message)


def _read_vectors(path: Path) -> Array:
    try:
        vectors: Array = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        message = f"{path} cannot be read as a .npy file of numbers: {error}"
        raise TimbrelError(Reason.BAD_VECTOR, message) from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiub":
        message = (
            f"{path} must hold a row of numbers for each song, not {vectors.dtype} {vectors.shape}."
        )
        raise TimbrelError(Reason.BAD_VECTOR, message)
    return np.asarray(vectors)
