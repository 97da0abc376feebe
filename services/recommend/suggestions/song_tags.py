"""Every song's tags, as the catalog has published them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xxhash
from scipy import sparse

from timbrel.common.core.arrays import Array
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.model.song_log import iterate_song_segments, iterate_song_tags
from timbrel.v1.model_pb2 import SongSegment
from timbrel.vocabulary.spelling import Spelling

# A song's artist, whether it has audio or an untrained vector, and its spellings' codes as int32.
type _Song = tuple[str, bool, bytes]


@dataclass(frozen=True)
class SongSpellings:
    """A snapshot of the songs that have a tag."""

    rows_by_id: dict[str, int]
    artists: frozenset[str]
    has_audio: Array
    spellings: list[Spelling]  # By code. Some may be on no song.
    matrix: sparse.csr_array  # Boolean, (songs, spellings).

    def get_spellings(self, row: int) -> list[Spelling]:
        codes = self.matrix.indices[self.matrix.indptr[row] : self.matrix.indptr[row + 1]]
        return [self.spellings[code] for code in codes]

    def compute_priorities(self) -> Array:
        """Return a hash of each id, from 0 to 1, so that replicas sample the same songs."""
        hashes = map(xxhash.xxh3_64_intdigest, map(str.encode, self.rows_by_id))
        return (np.fromiter(hashes, np.uint64) >> 11) / 2**53


class SongTagReader:
    """Follows one history of the catalogue. A spelling's code never changes."""

    def __init__(self) -> None:
        self.change_count = 0  # Of songs whose tags changed.
        self._songs: dict[str, _Song] = {}
        self._codes: dict[Spelling, int] = {}
        self._sequence, self._model_version = 0, ""

    def read_changes(self, blobs: BlobStore, head: Head) -> None:
        for segment in iterate_song_segments(
            blobs, head, after=self._sequence, previous_model=self._model_version
        ):
            for song_id in segment.removed_ids:
                self._set_song(song_id, None)
            for song_id, song in self._iterate_songs(segment, has_model=bool(head.model)):
                self._set_song(song_id, song)
            self._sequence = segment.end_sequence
        self._model_version = head.model

    def build_snapshot(self) -> SongSpellings:
        songs = self._songs.values()
        code_blocks = [song[2] for song in songs]
        codes = np.frombuffer(bytearray().join(code_blocks), np.int32)
        offsets = np.cumsum([0, *map(len, code_blocks)]) // codes.itemsize
        return SongSpellings(
            dict(zip(self._songs, range(len(songs)), strict=True)),
            frozenset({song[0] for song in songs}),
            np.array([song[1] for song in songs], bool),
            list(self._codes),
            sparse.csr_array(
                (np.ones(len(codes), bool), codes, offsets.astype(np.int32)),
                (len(songs), len(self._codes)),
            ),
        )

    def _iterate_songs(
        self, segment: SongSegment, *, has_model: bool
    ) -> Iterator[tuple[str, _Song | None]]:
        spellings = (Spelling(tag.text, tag.attribute or None) for tag in segment.spellings)
        codes = np.array(
            [self._codes.setdefault(spelling, len(self._codes)) for spelling in spellings], np.int32
        )
        rows = zip(segment.songs, segment.details, iterate_song_tags(segment), strict=True)
        # Before the first training, a user's vector counts as audio: it needs a model, not tags.
        vector_rows = {
            row for block in segment.blocks.values() if not has_model for row in block.rows
        }
        for row, (song, details, indices) in enumerate(rows):
            if indices:
                has_audio = bool(details.audio_hash) or row in vector_rows
                yield song.id, (song.artist, has_audio, codes[indices].tobytes())
            else:
                yield song.id, None

    def _set_song(self, song_id: str, song: _Song | None) -> None:
        if self._songs.get(song_id) != song:
            self.change_count += 1
            if song:
                self._songs[song_id] = song
            else:
                del self._songs[song_id]
