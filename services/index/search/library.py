"""Every song of the catalogue: a large base table, and a small table of the changes since."""

from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.index.id_lookup import hash_id
from timbrel.index.live import LiveIndex
from timbrel.index.search.checkpoint import read_checkpoint_columns, read_checkpoint_levels
from timbrel.index.search.columns import ColumnBuilder, SongColumns, build_columns
from timbrel.index.search.model_levels import compute_model_levels
from timbrel.index.search.table import SearchTable
from timbrel.index.search.tags import TagResolver
from timbrel.model.bulk_scorer import BulkScorer
from timbrel.model.manifest import Model
from timbrel.model.song_log import iterate_song_segments
from timbrel.v1.song_pb2 import Descriptors
from timbrel.vocabulary.vocabulary import Vocabulary

# The base is rebuilt when more songs have changed than this, and than this share of it.
MIN_CHANGES_TO_REBUILD = 2000
SHARE_TO_REBUILD = 0.02


class SongRef(NamedTuple):
    table: SearchTable
    row: int

    def read_descriptors(self) -> Descriptors:
        return self.table.columns.read_song(self.row).descriptors


class TrainedParts(NamedTuple):
    model: Model
    live_index: LiveIndex
    scorer: BulkScorer


@dataclass(frozen=True, eq=False)
class LibrarySnapshot:
    """`masks` has, for each table, whether each row is its song's current state."""

    tables: list[SearchTable]
    masks: list[Array]
    resolver: TagResolver

    @property
    def has_outputs(self) -> bool:
        return any(len(table.columns.outputs) for table in self.tables)

    def find_songs(self, song_ids: list[str]) -> list[SongRef | None]:
        songs: list[SongRef | None] = [None] * len(song_ids)
        for table, mask in zip(self.tables, self.masks, strict=True):
            for index, row in enumerate(table.columns.find_rows(song_ids).tolist()):
                if row >= 0 and mask[row]:
                    songs[index] = SongRef(table, row)
        return songs

    def find_songs_with_audio(self, audio_hash: str) -> list[SongRef | None]:
        """Return the songs that have `audio_hash`, and none if it is empty."""
        return [
            SongRef(table, row)
            for table, mask in zip(self.tables, self.masks, strict=True)
            if audio_hash
            for row in np.flatnonzero(table.columns.audio_hashes == hash_id(audio_hash)).tolist()
            if mask[row]
        ]


class SongLibrary:
    """Serves one model, or none, in one epoch. It reads changes only when a query needs them."""

    def __init__(self, blobs: BlobStore, settings: Settings, trained: TrainedParts | None) -> None:
        self._blobs, self._settings, self.trained = blobs, settings, trained
        self._lock, self._head = Lock(), Head()
        self._snapshot: LibrarySnapshot | None = None
        self._resolver = self._create_resolver("")
        self._base: SearchTable | None = None
        self._sequence, self._delta, self._changed_ids = 0, ColumnBuilder(), set[str]()

    def load_snapshot(self, head: Head) -> LibrarySnapshot:
        """Return the songs as of `head`, or later."""
        with self._lock:
            old_head = self._head
            if self._snapshot and old_head.revision > head.revision:
                return self._snapshot
            if head.vocabulary != old_head.vocabulary:
                self._resolver, self._snapshot = self._create_resolver(head.vocabulary), None
                if self._base is not None:
                    self._base = self._base.replace_resolver(self._resolver)
            if not self._snapshot or head.sequence != old_head.sequence:
                self._snapshot = self._read_snapshot(head)
            self._head = head
            return self._snapshot

    def _create_table(self, columns: SongColumns) -> SearchTable:
        return SearchTable(columns, self._resolver, partial(self._compute_model_levels, columns))

    def _read_snapshot(self, head: Head) -> LibrarySnapshot:
        model = self.trained and self.trained.model
        if self._base is None and model and (columns := read_checkpoint_columns(model)):
            load_levels = partial(read_checkpoint_levels, model)
            self._base = SearchTable(columns, self._resolver, load_levels)
            self._sequence, self._head = model.manifest.sequence, Head(model.manifest.version)
        if self._base is None or not self._read_changes(head, len(self._base)):
            columns, self._sequence = build_columns(
                iterate_song_segments(self._blobs, head, after=0)
            )
            self._base, self._delta = self._create_table(columns), ColumnBuilder()
            self._changed_ids = set()
        stale_rows = self._base.columns.find_rows(self._changed_ids)
        tables, masks = [self._base], [np.ones(len(self._base), bool)]
        masks[0][stale_rows[stale_rows >= 0]] = False
        if self._changed_ids and len(delta := self._delta.build_columns()):
            tables.append(self._create_table(delta))
            masks.append(np.ones(len(delta), bool))
        return LibrarySnapshot(tables, masks, self._resolver)

    def _read_changes(self, head: Head, base_count: int) -> bool:
        """Add the new changes to the delta. Return False as soon as it has too many."""
        max_count = max(MIN_CHANGES_TO_REBUILD, SHARE_TO_REBUILD * base_count)
        for segment in iterate_song_segments(
            self._blobs, head, after=self._sequence, previous_model=self._head.model
        ):
            self._delta.add_segment(segment)
            self._changed_ids.update(segment.removed_ids, (song.id for song in segment.songs))
            self._sequence = segment.end_sequence
            if len(self._changed_ids) > max_count:
                return False
        return True

    def _create_resolver(self, vocabulary_json: str) -> TagResolver:
        vocabulary = Vocabulary.from_json(vocabulary_json)
        return TagResolver(vocabulary, self.trained and self.trained.scorer, self._settings)

    def _compute_model_levels(self, columns: SongColumns) -> Array:
        assert self.trained
        snapshot = self.trained.live_index.snapshot
        return compute_model_levels(
            columns, self.trained.scorer, snapshot.table, snapshot.stale_rows, snapshot.delta_songs
        )
