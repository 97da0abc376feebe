"""The index before the first training: exact search on the song log's vectors."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Self

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.feature_ids import TAG_NAMES
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.common.numerics.scaling import compute_mean_and_scale
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_head
from timbrel.common.storage.keys import format_song_log_prefix
from timbrel.index.records import SongRecord, serialise_song_record
from timbrel.model.pretrained import PRETRAINED_DTYPE, PRETRAINED_SIZES
from timbrel.model.search import COPY_TOLERANCE
from timbrel.model.song_log import read_segment
from timbrel.v1.model_pb2 import SongSegment
from timbrel.v1.song_pb2 import Neighbour

# Standardised values are clipped to this many standard deviations.
MAX_Z_SCORE = 6
# A compaction may delete a log while it is being read.
MAX_READ_ATTEMPTS = 3


@dataclass(frozen=True, eq=False)
class Segment:
    """`blocks` has, by feature id, each song's row in a matrix of vectors, and that matrix."""

    songs: list[tuple[str, str, str]]  # (id, artist, title)
    blocks: dict[str, tuple[dict[int, int], Array]]

    @classmethod
    def convert_message(cls, message: SongSegment) -> Self:
        blocks = {}
        for feature_id, block in message.blocks.items():
            values = (
                np.frombuffer(block.values, PRETRAINED_DTYPE)
                if feature_id in TAG_NAMES
                else decode_vector(block.values)
            )
            rows = {song_index: row for row, song_index in enumerate(block.rows)}
            blocks[feature_id] = rows, values.reshape(len(rows), -1)
        return cls([(song.id, song.artist, song.title) for song in message.songs], blocks)


# A segment, and the song's index in it.
type LoggedSong = tuple[Segment, int]


def find_vector(song: LoggedSong, feature_id: str) -> Array | None:
    segment, index = song
    if feature_id not in segment.blocks:
        return None
    rows, vectors = segment.blocks[feature_id]
    return vectors[rows[index]] if index in rows else None


def encode_pretrained_outputs(song: LoggedSong) -> bytes:
    """Return the song's outputs in the layout of PRETRAINED_SIZES, with zeros for missing ones."""
    return b"".join(
        bytes(size * PRETRAINED_DTYPE.itemsize)
        if (outputs := find_vector(song, feature_id)) is None
        else outputs.tobytes()
        for feature_id, size in PRETRAINED_SIZES.items()
    )


class VectorSpace:
    """The songs that have one feature, with each of its dimensions standardised."""

    def __init__(self, feature_id: str, songs: Sequence[LoggedSong], vectors: Array) -> None:
        self._feature_id, self._songs = feature_id, songs
        self._mean, self._scale = compute_mean_and_scale(vectors)
        self._search = ExactSearch(self.embed_vectors(vectors))

    def find_neighbours(self, vector: Array, count: int) -> list[tuple[float, SongRecord]]:
        """Return the distance and record of the `count` nearest songs, except `vector`'s copies."""
        point, max_error = self.embed_vectors(vector), COPY_TOLERANCE * np.abs(vector).max()
        candidate_count = count + 1
        while True:
            rows, distances = self._search.find_nearest(point, candidate_count)
            songs = [self._songs[row] for row in rows]
            vectors = np.array([find_vector(song, self._feature_id) for song in songs])
            indices = np.flatnonzero(np.abs(vectors - vector).max(axis=1) > max_error)
            if len(indices) >= count or len(rows) == len(self._songs):
                return [
                    (distances[index], _build_record(songs[index])) for index in indices[:count]
                ]
            candidate_count *= 4

    def embed_vectors(self, vectors: Array) -> Array:
        """Return points whose mean squared norm is about 1, like those of a model."""
        if (size := vectors.shape[-1]) != len(self._mean):
            message = f"The vector has {size:,} values; expected {len(self._mean):,}."
            raise TimbrelError(Reason.BAD_VECTOR, message)
        points: Array = vectors - self._mean
        points /= self._scale
        points.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=points)
        points /= np.sqrt(len(self._mean))
        return points


def _build_record(song: LoggedSong) -> bytes:
    segment, index = song
    song_id, artist, title = segment.songs[index]
    return serialise_song_record(Neighbour(id=song_id, artist=artist, title=title), [])


class UntrainedSnapshot:
    """The songs of one version of the log, by id, up to the segment `last_key`."""

    def __init__(self, version: str, last_key: str, songs: dict[str, LoggedSong]) -> None:
        self.version, self.last_key, self.songs = version, last_key, songs
        self._spaces: dict[str, VectorSpace] = {}

    def find_neighbours(
        self, feature_id: str, vector: Array, count: int
    ) -> list[tuple[float, SongRecord]]:
        return self.get_space(feature_id).find_neighbours(vector, count) if self.feature_ids else []

    @property
    def feature_ids(self) -> list[str]:
        """The features by which songs are similar, commonest first."""
        return list(self._songs_by_feature)

    def get_space(self, feature_id: str) -> VectorSpace:
        if feature_id not in self._songs_by_feature:
            stored_ids = ", ".join(self._songs_by_feature)
            message = f"No song has the feature id {feature_id!r}. Stored ids: {stored_ids}."
            raise TimbrelError(Reason.WRONG_FEATURE_ID, message)
        if feature_id not in self._spaces:
            songs = self._songs_by_feature[feature_id]
            vectors = np.array([find_vector(song, feature_id) for song in songs])
            self._spaces[feature_id] = VectorSpace(feature_id, songs, vectors)
        return self._spaces[feature_id]

    def find_song_neighbours(self, song: LoggedSong, count: int) -> list[tuple[float, SongRecord]]:
        """Search by the feature of `song` that the most songs have."""
        for feature_id in self._songs_by_feature:
            if (vector := find_vector(song, feature_id)) is not None:
                return self.find_neighbours(feature_id, vector, count)
        return []

    @cached_property
    def _songs_by_feature(self) -> dict[str, list[LoggedSong]]:
        """Commonest feature first. Songs are ordered by id, so that replicas agree on ties."""
        by_feature: dict[str, list[LoggedSong]] = defaultdict(list)
        for song_id in sorted(self.songs):
            segment, index = song = self.songs[song_id]
            for feature_id, (rows, _) in segment.blocks.items():
                if feature_id not in TAG_NAMES and index in rows:
                    by_feature[feature_id].append(song)
        return dict(sorted(by_feature.items(), key=lambda item: (-len(item[1]), item[0])))


class UntrainedIndex:
    """Reads the log on first use, so that a catalogue which is trained first never loads it."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs, self._lock = blobs, Lock()
        self._snapshot: UntrainedSnapshot | None = None
        self._log_state = "", 0

    def refresh(self, head: Head) -> None:
        with self._lock:
            if head.model or not head.song_log:
                self._snapshot = None
            elif self._snapshot and self._log_state != (head.song_log, head.sequence):
                self._snapshot = self._read_snapshot()

    def load_snapshot(self) -> UntrainedSnapshot:
        if snapshot := self._snapshot:
            return snapshot
        with self._lock:
            self._snapshot = self._snapshot or self._read_snapshot()
            return self._snapshot

    def _read_snapshot(self) -> UntrainedSnapshot:
        for _ in range(MAX_READ_ATTEMPTS):
            head = read_head(self._blobs)
            with suppress(FileNotFoundError):
                snapshot = self._read_log(head.song_log)
                # A log that is still the head's was complete when it was listed.
                if read_head(self._blobs).song_log == head.song_log:
                    self._log_state = head.song_log, head.sequence
                    return snapshot
        raise TimbrelError(Reason.UNAVAILABLE, "The song log is being replaced. Retry the call.")

    def _read_log(self, version: str) -> UntrainedSnapshot:
        """Return the current snapshot with the later segments applied, and its last one again."""
        previous = self._snapshot if self._snapshot and self._snapshot.version == version else None
        songs, last_key = (previous.songs, previous.last_key) if previous else ({}, "")
        changes: dict[str, LoggedSong | None] = {}
        for key in self._blobs.list_keys(format_song_log_prefix(version)) if version else ():
            if key >= last_key:
                message, last_key = read_segment(self._blobs, key), key
                segment = Segment.convert_message(message)
                changes |= dict.fromkeys(message.removed_ids)
                changes |= {song[0]: (segment, index) for index, song in enumerate(segment.songs)}
        if previous and all(_is_same_song(songs.get(key), song) for key, song in changes.items()):
            previous.last_key = last_key  # Only tags have changed, so its spaces stay valid.
            return previous
        current_songs = {key: song for key, song in (songs | changes).items() if song}
        return UntrainedSnapshot(version, last_key, current_songs)


def _is_same_song(first: LoggedSong | None, second: LoggedSong | None) -> bool:
    """Return whether both have the same names and vectors, or both are None."""

    def list_values(song: LoggedSong) -> tuple[object, dict[str, bytes]]:
        segment, index = song
        blocks = segment.blocks.items()
        return segment.songs[index], {
            name: vectors[rows[index]].tobytes()
            for name, (rows, vectors) in blocks
            if index in rows
        }

    return (first and list_values(first)) == (second and list_values(second))
