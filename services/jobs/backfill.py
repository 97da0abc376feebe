"""Compute new features for stored songs that an `add` job's input does not name."""

import os
from contextlib import suppress
from time import monotonic

from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db import features, songs
from timbrel.catalog.db.songs import SongRow
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.feature.registry import find_unavailable_features
from timbrel.jobs.analysis import (
    BATCH_SONGS,
    FLUSH_INTERVAL_SECONDS,
    AudioAnalyser,
    FeatureRow,
    list_current_analysis_hashes,
)
from timbrel.jobs.context import JobContext


class FeatureBackfill:
    """Reads each outdated song's stored address: a file, an S3 object or an upload."""

    def __init__(
        self,
        store: CatalogStore,
        context: JobContext,
        settings: Settings,
        allowlist: AudioAllowlist,
        analyser: AudioAnalyser,
    ) -> None:
        self._store, self._context, self._settings = store, context, settings
        self._allowlist, self._analyser = allowlist, analyser
        self.updated_count = self._done_count = self._song_count = 0
        # The new features of each audio hash, until `_flush_buffer` stores them.
        self._buffer: dict[str, list[FeatureRow]] = {}
        self._last_flush_time = monotonic()

    def update_songs(self) -> list[str]:
        """Return a warning if the audio of some songs cannot be read. They are unchanged."""
        hashes = list_current_analysis_hashes(self._settings)
        with self._store.database.read() as db:
            self._song_count = songs.count_outdated_songs(db, hashes)
        failed_ids, last_number = [], 0
        while self._done_count < self._song_count:
            with self._store.database.read() as db:
                rows = songs.list_outdated_songs(
                    db, hashes, after_number=last_number, limit=BATCH_SONGS
                )
            if not rows:
                break
            failed_ids += self._update_batch(rows, hashes)
            last_number = rows[-1].number or 0
            # A failed download makes more songs current.
            hashes = list_current_analysis_hashes(self._settings)
        self._report_unavailable_encoders()
        if not failed_ids:
            return []
        return [
            f"New features are missing for {len(failed_ids):,} of the stored songs, such as "
            f"{failed_ids[0]!r}, whose audio is unreadable or has changed. "
            "Add their files again, or remove the songs."
        ]

    def _report_unavailable_encoders(self) -> None:
        """Add their messages to the analyser's warnings, if a stored song lacks a feature."""
        if unavailable := find_unavailable_features(self._settings):
            complete_hash = features.compute_analysis_hash(self._analyser.feature_ids)
            with self._store.database.read() as db:
                if songs.count_outdated_songs(db, (complete_hash, complete_hash)):
                    self._analyser.warnings.update(unavailable.values())

    def _update_batch(self, batch: list[SongRow], analysis_hashes: tuple[str, str]) -> list[str]:
        """Return the ids of the songs that failed."""
        rows, feature_ids = [], self._analyser.feature_ids
        with self._store.database.read() as db:
            for row in batch:
                # Another song with the same audio may have supplied the features.
                if features.read_analysis_hash(db, row.audio_hash, feature_ids) in analysis_hashes:
                    self._buffer[row.audio_hash] = []
                else:
                    rows.append(row)
        addresses = {row: address for row in rows if (address := self._resolve_address(row))}
        results = self._analyser.identify_audio(list(addresses.values()))
        audio_hashes = {
            row: result.audio_hash
            for row, result in zip(addresses, results, strict=True)
            if isinstance(result, AudioMetadata)
            and row.audio_hash in (result.audio_hash, result.legacy_audio_hash)
        }
        start_count, updated_hashes = self._done_count, set()
        for audio_hash, result in self._analyser.compute_missing_features(
            {audio_hash: addresses[row] for row, audio_hash in audio_hashes.items()},
            self._flush_periodically,
        ):
            self._done_count += 1
            if not isinstance(result, TimbrelError):
                self._buffer[audio_hash] = result
                updated_hashes.add(audio_hash)
        self._flush_buffer()
        self._done_count = start_count + len(batch)
        return [
            row.id for row in rows if audio_hashes.get(row, row.audio_hash) not in updated_hashes
        ]

    def _resolve_address(self, row: SongRow) -> bytes:
        """Return b"" if the address is forbidden or, where that is cheap to know, missing."""
        with suppress(TimbrelError):
            is_local = os.path.isabs(row.address) and not self._settings.kafka_brokers
            if row.address and (not is_local or os.path.exists(row.address)):
                return self._allowlist.resolve_address(row.address)
        return b""

    def _flush_periodically(self, stage: str, done: int, total: int) -> None:
        if monotonic() - self._last_flush_time > FLUSH_INTERVAL_SECONDS:
            self._flush_buffer()
        self._context.report_progress("backfill", self._done_count, self._song_count)

    def _flush_buffer(self) -> None:
        if self._buffer:
            feature_ids = self._analyser.feature_ids
            with self._store.write_and_publish() as db:
                for audio_hash, feature_rows in self._buffer.items():
                    features.insert_features(db, feature_rows)
                    analysis_hash = features.read_analysis_hash(db, audio_hash, feature_ids)
                    for row in songs.list_songs_with_audio(db, audio_hash):
                        if not row.removal and row.analysis_hash != analysis_hash:
                            songs.save_song(db, row._replace(analysis_hash=analysis_hash), row)
                            self.updated_count += 1
            self._buffer = {}
        self._last_flush_time = monotonic()
