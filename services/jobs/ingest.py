"""The `add` job: identify audio, compute its missing features, and store songs when ready."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from time import monotonic

from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db import features, jobs, songs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error
from timbrel.common.core.settings import Settings
from timbrel.common.core.validation import validate_song
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.common.storage.keys import is_upload_address
from timbrel.jobs.analysis import (
    BATCH_SONGS,
    FLUSH_INTERVAL_SECONDS,
    AudioAnalyser,
    FeatureRow,
    list_current_analysis_hashes,
)
from timbrel.jobs.backfill import FeatureBackfill
from timbrel.jobs.context import JobContext, JobResult
from timbrel.jobs.moves import MoveResolver
from timbrel.jobs.upsert import Outcome, Upserter
from timbrel.v1.catalog_pb2 import AddSongsRequest, NewSong

# Input beyond this size is parsed a second time, instead of being held in memory.
MAX_CACHED_INPUT_BYTES = 16 << 20

type SongsByAudioHash = dict[str, list[tuple[NewSong, AudioMetadata]]]


class IngestJob:
    def __init__(
        self,
        store: CatalogStore,
        context: JobContext,
        settings: Settings,
        allowlist: AudioAllowlist,
    ) -> None:
        self._store, self._context = store, context
        self._settings, self._allowlist = settings, allowlist
        self._analyser = AudioAnalyser(store, context, settings)
        self._feature_ids = self._analyser.feature_ids
        self._attributes = store.read_vocabulary().attributes
        self._outcome_counts = Counter(dict.fromkeys(Outcome, 0))
        self._song_count = 0
        # The buffers that `_flush_buffers` stores in one transaction.
        self._feature_rows: list[FeatureRow] = []
        self._ready_songs: list[tuple[NewSong, AudioMetadata | None]] = []
        self._failures: list[tuple[str, TimbrelError]] = []
        self._last_flush_time = monotonic()

    def add_songs(self) -> JobResult:
        """Return the number of songs with each outcome, and `backfilled` and `warnings` if any."""
        with self._store.database.write() as db:
            jobs.delete_failures(db, self._context.job_id)
        requests, vacated_paths = self._scan_requests()
        with self._store.database.read() as db:
            self._move_resolver = MoveResolver(db, vacated_paths)
        new_songs = (song for request in requests for song in request.songs)
        for batch in batched(new_songs, BATCH_SONGS, strict=False):
            self._report_progress("add")
            if songs_to_decode := self._select_songs_to_decode(batch):
                self._analyse_missing_features(self._identify_audio(songs_to_decode))
            self._flush_buffers()
        self._store_deferred_songs()
        result = {outcome.value: count for outcome, count in self._outcome_counts.items()}
        if self._outcome_counts[Outcome.FAILED] == self._song_count > 0:
            self._context.partial_result = result
            raise TimbrelError(Reason.JOB_FAILED, "No song could be added.")
        backfill = FeatureBackfill(
            self._store, self._context, self._settings, self._allowlist, self._analyser
        )
        backfill_warnings = backfill.update_songs()
        details = {
            "backfilled": backfill.updated_count,
            "warnings": sorted(self._analyser.warnings) + backfill_warnings,
        }
        return result | {name: value for name, value in details.items() if value}

    def _scan_requests(self) -> tuple[Iterator[AddSongsRequest], list[str]]:
        """Count the songs, and return an iterator over the requests, and the vacated paths.

        The count and the paths are needed for the first song, but come at the end of the input.
        """
        cached_requests, byte_count = [], 0
        vacated_paths: list[str] = []
        for content in self._context.iterate_inputs():
            request = AddSongsRequest.FromString(content)
            self._outcome_counts[Outcome.UNCHANGED] += request.unchanged
            self._song_count += request.unchanged + len(request.songs)
            vacated_paths += request.vanished_ids
            byte_count += len(content)
            if byte_count <= MAX_CACHED_INPUT_BYTES:
                cached_requests.append(request)
        remaining_inputs = self._context.iterate_inputs(len(cached_requests))
        return chain(
            cached_requests, map(AddSongsRequest.FromString, remaining_inputs)
        ), vacated_paths

    def _select_songs_to_decode(self, batch: Iterable[NewSong]) -> list[NewSong]:
        """Return the songs whose audio must be read, and buffer the others as ready or failed."""
        analysis_hashes, songs_to_decode = list_current_analysis_hashes(self._settings), []
        with self._store.database.read() as db:
            for new_song in batch:
                try:
                    if new_song.HasField("error"):
                        reason, message = new_song.error.reason, new_song.error.message
                        raise deserialise_error(reason, message, Reason.BAD_SONG)
                    validate_song(new_song.song, self._attributes)
                    if new_song.address and not new_song.HasField("features"):
                        new_song.path = _get_path(new_song)
                        new_song.address = self._allowlist.resolve_address(new_song.address)
                        if not _is_up_to_date(db, new_song, analysis_hashes):
                            songs_to_decode.append(new_song)
                            continue
                    self._ready_songs.append((new_song, None))
                except TimbrelError as error:
                    self._failures.append((new_song.song.id, error))
        return songs_to_decode

    def _identify_audio(self, batch: list[NewSong]) -> SongsByAudioHash:
        songs_by_hash: SongsByAudioHash = defaultdict(list)
        results = self._analyser.identify_audio([new_song.address for new_song in batch])
        for new_song, result in zip(batch, results, strict=True):
            if isinstance(result, TimbrelError):
                self._failures.append((new_song.song.id, result))
            else:
                songs_by_hash[result.audio_hash].append((new_song, result))
        return songs_by_hash

    def _analyse_missing_features(self, songs_by_hash: SongsByAudioHash) -> None:
        addresses = {key: new_song.address for key, ((new_song, _), *_) in songs_by_hash.items()}
        results = self._analyser.compute_missing_features(addresses, self._flush_periodically)
        for audio_hash, result in results:
            copies = songs_by_hash[audio_hash]
            if isinstance(result, TimbrelError):
                self._failures += [(new_song.song.id, result) for new_song, _ in copies]
            else:
                self._feature_rows += result
                self._ready_songs += copies

    def _report_progress(self, stage: str) -> None:
        self._context.report_progress(stage, self._outcome_counts.total(), self._song_count)

    def _flush_periodically(self, stage: str, done: int, total: int) -> None:
        """The analysis's progress callback. It reports songs stored, not tasks done."""
        if monotonic() - self._last_flush_time > FLUSH_INTERVAL_SECONDS:
            self._flush_buffers()
        self._report_progress("analyse")

    def _flush_buffers(self) -> None:
        if self._ready_songs or self._failures:
            with self._store.write_and_publish() as db:
                features.insert_features(db, self._feature_rows)
                upserter = Upserter(db, self._feature_ids)
                for new_song, metadata in self._ready_songs:
                    if not (
                        metadata and self._move_resolver.defer_if_moved(db, new_song, metadata)
                    ):
                        self._store_song(upserter, new_song, metadata)
                self._store_failures(db)
            self._feature_rows, self._ready_songs = [], []
        self._last_flush_time = monotonic()

    def _store_deferred_songs(self) -> None:
        """Use one transaction, so that songs whose files were swapped are never seen as missing."""
        with self._store.write_and_publish() as db:
            self._context.raise_if_cancelled(db)
            moved_paths, upserter = (
                self._move_resolver.move_songs(db),
                Upserter(db, self._feature_ids),
            )
            for path, items in self._move_resolver.deferred.items():
                for new_song, metadata in items:
                    self._store_song(upserter, new_song, metadata, has_moved=path in moved_paths)
            self._store_failures(db)

    def _store_song(
        self,
        upserter: Upserter,
        new_song: NewSong,
        metadata: AudioMetadata | None,
        *,
        has_moved: bool = False,
    ) -> None:
        try:
            outcome = upserter.upsert_song(new_song, metadata)
            self._outcome_counts[Outcome.UPDATED if has_moved else outcome] += 1
        except TimbrelError as error:
            self._failures.append((new_song.song.id, error))

    def _store_failures(self, db: Connection) -> None:
        jobs.insert_failures(db, self._context.job_id, self._failures)
        self._outcome_counts[Outcome.FAILED] += len(self._failures)
        self._failures = []


def _get_path(new_song: NewSong) -> str:
    """Return `new_song.path`, or its default."""
    if new_song.path or new_song.scanned:
        return new_song.path or new_song.song.id
    address = new_song.address.decode(errors="backslashreplace")
    return "" if is_upload_address(address) else address


def _is_up_to_date(db: Connection, new_song: NewSong, analysis_hashes: tuple[str, str]) -> bool:
    """Return whether the file is unchanged, and its features and embedded tags are stored."""
    rows = songs.resolve_songs(db, new_song.song.id) if new_song.stamp else []
    expected = new_song.path, new_song.address, new_song.stamp
    return bool(rows) and all(
        (row.path, row.address, row.file_signature) == expected
        and row.analysis_hash in analysis_hashes
        and row.has_file == bool(row.path)
        and row.is_scanned >= new_song.scanned
        for row in rows
    )
