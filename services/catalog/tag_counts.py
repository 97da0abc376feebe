"""Count the catalogue's tags, reading only the songs that changed since the last count."""

import numpy as np

from timbrel.catalog.db import state, summary
from timbrel.catalog.db.database import Connection
from timbrel.catalog.snapshot import read_spelling_matrix
from timbrel.common.core.arrays import Array
from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.v1.summary_pb2 import CatalogSummary, TagCount
from timbrel.vocabulary.coding import encode_tags
from timbrel.vocabulary.spelling import Spelling

TAGS_PER_ATTRIBUTE = 10


class TagCounter:
    """Holds each song's artist and spellings. It is valid for one epoch and one vocabulary."""

    def __init__(self) -> None:
        self._counts = CatalogSummary()
        self._clear_songs()

    def _clear_songs(self) -> None:
        self._sequence: int = -1
        self._numbers: Array = np.zeros(0, int)
        self._artists: Array = np.zeros(0, object)
        self._song_spellings = BinaryMatrix(np.zeros(0, np.int32), np.zeros(0, np.int32), (0, 0))

    def count_tags(self, db: Connection) -> CatalogSummary:
        # An older read transaction than the last one gets the newer counts.
        if (sequence := state.read_state(db).sequence) > self._sequence:
            spellings = self._read_changed_songs(db)
            if len(self._numbers) != summary.count_songs(db):  # A song was removed.
                self._clear_songs()
                spellings = self._read_changed_songs(db)
            self._counts, self._sequence = self._build_counts(db, spellings), sequence
        return self._counts

    def _read_changed_songs(self, db: Connection) -> list[Spelling]:
        rows = summary.list_song_spellings(db, after_sequence=self._sequence)
        numbers, artists, code_lists = np.array(rows, object).reshape(-1, 3).T
        spellings, matrix = read_spelling_matrix(db, code_lists)
        is_unchanged = ~np.isin(self._numbers, numbers := numbers.astype(int))
        self._song_spellings = self._song_spellings.select_rows(is_unchanged).append_rows(matrix)
        self._numbers = np.append(self._numbers[is_unchanged], numbers)
        self._artists = np.append(self._artists[is_unchanged], artists)
        return spellings

    def _build_counts(self, db: Connection, spellings: list[Spelling]) -> CatalogSummary:
        tagset, song_tags = encode_tags(
            spellings, self._song_spellings, state.read_vocabulary(db), set(self._artists)
        )
        tags = tagset.tags
        counts = CatalogSummary(
            song_count=len(self._numbers),
            tagged_song_count=int(song_tags.find_rows(np.ones(len(tags), bool)).sum()),
            tag_count=len(tags),
        )
        for name in tagset.attributes:
            is_member = np.array([tag.attribute == name for tag in tags], bool)
            counts.attributes.add(
                name=name,
                song_count=int(song_tags.find_rows(is_member).sum()),
                tag_count=int(is_member.sum()),
                tags=[
                    TagCount(name=tags[code].name, song_count=tags[code].songs)
                    for code in np.flatnonzero(is_member)[:TAGS_PER_ATTRIBUTE]
                ],
            )
        return counts
