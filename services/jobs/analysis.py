"""Identify audio and compute its missing features, with a job's MapReduce runner."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db import features, songs
from timbrel.catalog.store import CatalogStore
from timbrel.common.core.arrays import decode_json_array, encode_vector
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.core.settings import Settings
from timbrel.feature.job import (
    ANALYSE,
    IDENTIFY,
    WARNINGS_KEY,
    build_analysis_context,
    run_on_audio,
)
from timbrel.feature.registry import (
    list_audio_feature_ids,
    list_obtainable_feature_ids,
    prepare_extractors,
)
from timbrel.jobs.context import JobContext

# Songs are processed in batches, so an interrupted job loses little of its work.
BATCH_SONGS = 2000
FLUSH_INTERVAL_SECONDS = 1

# An audio hash, a feature id and a vector.
type FeatureRow = tuple[str, str, bytes]


def list_current_analysis_hashes(settings: Settings) -> tuple[str, str]:
    """Return the analysis hashes of a song with every feature, and with every obtainable one."""
    return (
        features.compute_analysis_hash(list_audio_feature_ids(settings)),
        features.compute_analysis_hash(list_obtainable_feature_ids(settings)),
    )


class AudioAnalyser:
    """`warnings` gains a line for each unavailable encoder whose features were omitted."""

    def __init__(self, store: CatalogStore, context: JobContext, settings: Settings) -> None:
        self._store, self._context, self._settings = store, context, settings
        self.feature_ids = list_audio_feature_ids(settings)
        self.warnings: set[str] = set()

    def identify_audio(self, addresses: Sequence[bytes]) -> list[AudioMetadata | TimbrelError]:
        """Return a result for each address, in order, so a resumed job creates the same tasks."""
        runner, report_progress = self._context.runner, self._context.report_progress
        results = [
            result
            if isinstance(result, TimbrelError)
            else AudioMetadata(**decode_json_array(result["identity"]))
            for _, result in sorted(run_on_audio(IDENTIFY, addresses, {}, runner, report_progress))
        ]
        self._replace_legacy_hashes([item for item in results if isinstance(item, AudioMetadata)])
        return results

    def compute_missing_features(
        self, addresses: Mapping[str, bytes], progress: ProgressCallback
    ) -> Iterator[tuple[str, list[FeatureRow] | TimbrelError]]:
        """Yield each audio hash, a key of `addresses`, with its new features or its error."""
        for feature_ids, audio_hashes in self._group_by_missing_ids(list(addresses)).items():
            if not feature_ids:
                yield from ((audio_hash, []) for audio_hash in audio_hashes)
                continue
            for index, result in run_on_audio(
                ANALYSE,
                [addresses[audio_hash] for audio_hash in audio_hashes],
                build_analysis_context(self._settings, feature_ids),
                self._context.runner,
                progress,
            ):
                audio_hash = audio_hashes[index]
                if isinstance(result, TimbrelError):
                    yield audio_hash, result
                    continue
                if WARNINGS_KEY in result:
                    self.warnings.update(decode_json_array(result.pop(WARNINGS_KEY)))
                rows = [(audio_hash, name, encode_vector(result[name])) for name in result]
                yield audio_hash, rows

    def _group_by_missing_ids(self, audio_hashes: list[str]) -> dict[tuple[str, ...], list[str]]:
        """Return the hashes by the features that they lack and that may be computable."""
        with self._store.database.read() as db:
            missing_ids = [
                features.list_missing_feature_ids(db, audio_hash, self.feature_ids)
                for audio_hash in audio_hashes
            ]
        unavailable: dict[str, str] = {}
        # Kafka's mappers have their own weights, and report what they lack with each result.
        if any(missing_ids) and not self._settings.kafka_brokers:
            unavailable = prepare_extractors(self._settings, set().union(*missing_ids))
            self.warnings.update(unavailable.values())
        groups = defaultdict(list)
        for audio_hash, names in zip(audio_hashes, missing_ids, strict=True):
            groups[tuple(name for name in names if name not in unavailable)].append(audio_hash)
        return groups

    def _replace_legacy_hashes(self, items: list[AudioMetadata]) -> None:
        """Update the songs and features that format 1 stored under a hash of audio and tags."""
        if items := [metadata for metadata in items if metadata.legacy_audio_hash]:
            with self._store.database.write() as db:
                for metadata in items:
                    songs.replace_audio_hash(db, metadata.legacy_audio_hash, metadata.audio_hash)
                    features.replace_audio_hash(db, metadata.legacy_audio_hash, metadata.audio_hash)
