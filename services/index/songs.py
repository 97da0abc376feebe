"""A model's songs, memory-mapped, with everything that a request by id needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as
from timbrel.index.id_lookup import build_lookup_table, hash_id
from timbrel.index.records import SongRecord, parse_song_id, parse_song_ids
from timbrel.model.pretrained import PRETRAINED_DTYPE
from timbrel.model.search import compute_fingerprint


@dataclass(frozen=True)
class SongTable:
    """Song i's record is records[offsets[i]:offsets[i + 1]].

    `pretrained` has the manifest's pretrained columns, or none for a model of a user's vectors.
    The two lookup tables are (2, songs): sorted hashes, and the row of each.
    """

    points: Array = store_as("points")
    pretrained: Array = store_as("pretrained")
    records: Array = store_as("records")
    offsets: Array = store_as("starts")
    id_lookup: Array = store_as("by_id")
    fingerprint_lookup: Array = store_as("by_fingerprint")

    @classmethod
    def build_table(
        cls,
        ids: Iterable[str],
        features: Array,
        points: Array,
        pretrained: Array,
        records: Sequence[bytes],
    ) -> Self:
        return cls(
            points,
            pretrained.astype(PRETRAINED_DTYPE),
            np.frombuffer(b"".join(records), np.uint8),
            np.cumsum([0, *map(len, records)]),
            build_lookup_table(map(hash_id, ids)),
            build_lookup_table(map(compute_fingerprint, features)),
        )

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        """Indexing a memoryview is several times faster than indexing an array."""
        return self.records.data, self.offsets.data

    def get_record(self, row: int) -> SongRecord:
        records, offsets = self._views
        return records[offsets[row] : offsets[row + 1]]

    def find_row(self, song_id: str) -> int | None:
        for row in _find_rows(self.id_lookup, hash_id(song_id)):
            if parse_song_id(self.get_record(row)) == song_id:
                return row
        return None

    def get_records(self, rows: Array) -> list[SongRecord]:
        starts, stops = self.offsets[rows].tolist(), self.offsets[rows + 1].tolist()
        records = self._views[0]
        return [records[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def find_rows(self, song_ids: Sequence[str]) -> list[int | None]:
        """Return `find_row`'s result for each id."""
        keys, rows = self.id_lookup
        hashes = np.fromiter(map(hash_id, song_ids), np.uint64)
        rows = rows.take(keys.searchsorted(hashes), mode="clip").astype(np.intp)
        found_ids = parse_song_ids(self.get_records(rows))
        return [
            row if found_id == song_id else self.find_row(song_id)
            for song_id, found_id, row in zip(song_ids, found_ids, rows.tolist(), strict=True)
        ]

    def get_fingerprint(self, row: int) -> int:
        return int(self._fingerprints[row])

    @cached_property
    def _fingerprints(self) -> Array:
        keys, rows = self.fingerprint_lookup
        fingerprints: Array = np.empty_like(keys)
        fingerprints[rows] = keys
        return fingerprints

    def find_rows_by_fingerprint(self, fingerprint: int) -> Iterator[int]:
        return _find_rows(self.fingerprint_lookup, fingerprint)


def _find_rows(lookup_table: Array, key: int) -> Iterator[int]:
    index = int(lookup_table[0].searchsorted(np.uint64(key)))
    while index < lookup_table.shape[1] and lookup_table[0, index] == key:
        yield int(lookup_table[1, index])
        index += 1
