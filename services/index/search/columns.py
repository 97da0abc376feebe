"""What search knows about a set of songs, as compact columns that are ordered by id."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from struct import Struct
from typing import NamedTuple

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.musical_keys import KEY_NAMES
from timbrel.common.storage.artifact import store_as
from timbrel.index.id_lookup import build_lookup_table, find_first_rows, hash_id
from timbrel.index.search.prior_columns import quantise_outputs
from timbrel.v1.model_pb2 import SongSegment
from timbrel.v1.search_pb2 import SongHit
from timbrel.v1.song_pb2 import Tagging

NO_KEY = -1
_KEY_INDICES = {name: index for index, name in enumerate(KEY_NAMES)}
# The fields of SongColumns that have one number for each song, with their struct formats.
_SCALARS = {
    "id_hashes": "Q",
    "audio_hashes": "Q",
    "tempos": "f",
    "tempo_confidences": "f",
    "durations": "f",
    "key_confidences": "f",
    "years": "i",
    "keys": "b",
    "has_file": "?",
}
_SCALAR_STRUCT = Struct("<" + "".join(_SCALARS.values()))
_SCALAR_DTYPE = np.dtype([(name, f"<{code}") for name, code in _SCALARS.items()])


@dataclass(frozen=True)
class SongColumns:
    """A number that is unknown is 0, except that an unknown key is NO_KEY.

    A tag code is twice an index in `spellings`, plus 1 if the tag is rejected. An offsets array
    delimits the array before it.
    """

    records: Array = store_as("records")  # Serialised SongHits, without tags or a score.
    record_offsets: Array = store_as("record_offsets")
    id_lookup: Array = store_as("id_lookup")
    id_hashes: Array = store_as("id_hashes")
    audio_hashes: Array = store_as("audio_hashes")
    tempos: Array = store_as("tempos")
    tempo_confidences: Array = store_as("tempo_confidences")
    durations: Array = store_as("durations")
    key_confidences: Array = store_as("key_confidences")
    years: Array = store_as("years")
    keys: Array = store_as("keys")
    has_file: Array = store_as("has_file")
    serialised_spellings: Array = store_as("spellings")
    tag_codes: Array = store_as("tag_codes")  # By song.
    song_offsets: Array = store_as("song_offsets")
    tagged_rows: Array = store_as("tagged_rows")  # By tag code.
    code_offsets: Array = store_as("code_offsets")
    # (values, songs), from `quantise_outputs`. It has no rows if no song has pretrained outputs.
    outputs: Array = store_as("outputs")

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def spellings(self) -> list[Tagging]:
        return SongSegment.FromString(self.serialised_spellings.tobytes()).spellings[:]

    def read_song(self, row: int) -> SongHit:
        start, stop = self.record_offsets.data[row : row + 2]
        return SongHit.FromString(self.records.data[start:stop].tobytes())

    def iterate_songs(self) -> Iterator[SongHit]:
        return map(self.read_song, range(len(self)))

    def find_rows(self, song_ids: Iterable[str]) -> Array:
        """Return the row of each id, or -1."""
        return find_first_rows(self.id_lookup, np.fromiter(map(hash_id, song_ids), np.uint64))

    def list_given_tags(self, row: int) -> list[Tagging]:
        start, stop = self.song_offsets.data[row : row + 2]
        codes = self.tag_codes.data[start:stop]
        return [self.spellings[code // 2] for code in codes if not code % 2]

    def get_tagged_rows(self, spelling_index: int, *, is_rejected: bool) -> Array:
        code = 2 * spelling_index + is_rejected
        return self.tagged_rows[self.code_offsets[code] : self.code_offsets[code + 1]]


class _PackedSong(NamedTuple):
    record: bytes
    scalars: bytes
    tag_codes: bytes
    outputs: bytes


class ColumnBuilder:
    """Accumulates segments. A song's later state replaces its earlier one."""

    def __init__(self) -> None:
        self._songs: dict[str, _PackedSong] = {}
        self._spelling_indices: dict[tuple[str, str], int] = {}

    def add_segment(self, segment: SongSegment) -> None:
        for song_id in segment.removed_ids:
            self._songs.pop(song_id, None)
        tag_codes = self._convert_tags(segment).tobytes()
        tag_offsets = pairwise((4 * np.cumsum([0, *segment.tag_counts])).tolist())
        songs = zip(segment.songs, segment.details, tag_offsets, strict=True)
        outputs = quantise_outputs(segment)
        for index, (song, details, (start, stop)) in enumerate(songs):
            song_id, descriptors, path = song.id, details.descriptors, details.path
            record = SongHit(id=song_id, artist=song.artist, title=song.title, path=path)
            if details.HasField("descriptors"):
                record.descriptors.CopyFrom(descriptors)
            scalars = _SCALAR_STRUCT.pack(
                hash_id(song_id),
                hash_id(details.audio_hash) if details.audio_hash else 0,
                descriptors.bpm,
                descriptors.bpm_confidence,
                descriptors.duration_seconds,
                descriptors.key_confidence,
                details.year,
                _KEY_INDICES.get(descriptors.key, NO_KEY),
                bool(path),
            )
            self._songs[song_id] = _PackedSong(
                record.SerializeToString(), scalars, tag_codes[start:stop], outputs.get(index, b"")
            )

    def build_columns(self) -> SongColumns:
        songs = [self._songs[song_id] for song_id in sorted(self._songs)]
        records, record_offsets = _concatenate([song.record for song in songs], np.uint8)
        tag_codes, song_offsets = _concatenate([song.tag_codes for song in songs], np.int32)
        scalars = np.frombuffer(b"".join([song.scalars for song in songs]), _SCALAR_DTYPE)
        code_counts = np.bincount(tag_codes, minlength=2 * len(self._spelling_indices))
        rows = np.arange(len(songs), dtype=np.int32).repeat(np.diff(song_offsets))
        output_size = max((len(song.outputs) for song in songs), default=0)
        outputs = b"".join([song.outputs or bytes(output_size) for song in songs])
        spellings = (Tagging(text=text, attribute=name) for text, name in self._spelling_indices)
        return SongColumns(
            records=records,
            record_offsets=record_offsets,
            id_lookup=build_lookup_table(scalars["id_hashes"]),
            **{name: scalars[name].copy() for name in _SCALARS},
            serialised_spellings=np.frombuffer(
                SongSegment(spellings=spellings).SerializeToString(), np.uint8
            ),
            tag_codes=tag_codes,
            song_offsets=song_offsets,
            tagged_rows=rows[tag_codes.argsort(kind="stable")],
            code_offsets=np.cumsum([0, *code_counts]),
            outputs=np.frombuffer(outputs, np.int8).reshape(len(songs), output_size).T.copy(),
        )

    def _convert_tags(self, segment: SongSegment) -> Array:
        """Return the tag code of each of `segment.tags`."""
        known = self._spelling_indices
        keys = [(tag.text, tag.attribute) for tag in segment.spellings]
        codes = np.array([2 * known.setdefault(key, len(known)) for key in keys], np.int32)
        # A rejection is a negative index, which counts from the end.
        return np.concatenate([codes, codes[::-1] + 1]).take(np.array(segment.tags[:], int))


def _concatenate(parts: list[bytes], dtype: type[np.integer]) -> tuple[Array, Array]:
    """Return the values of all `parts`, and the offsets that delimit each part."""
    values = np.frombuffer(b"".join(parts), dtype)
    return values, np.cumsum([0, *map(len, parts)]) // values.itemsize


def build_columns(segments: Iterable[SongSegment]) -> tuple[SongColumns, int]:
    """Return the songs after all of `segments`, and the last sequence number."""
    builder, sequence = ColumnBuilder(), 0
    for segment in segments:
        builder.add_segment(segment)
        sequence = segment.end_sequence
    return builder.build_columns(), sequence
