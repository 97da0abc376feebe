"""Read the catalogue into arrays."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from timbrel.catalog.db import songs, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.common.core.arrays import Array
from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.vocabulary.coding import encode_tags
from timbrel.vocabulary.spelling import Spelling
from timbrel.vocabulary.tagset import TagSet


@dataclass(frozen=True)
class TaggedSongs:
    """Every song, ordered by id, so that results do not depend on the insertion order."""

    numbers: Array
    ids: Array
    artists: Array
    titles: Array
    tagset: TagSet
    song_tags: BinaryMatrix
    has_free_tags: Array


def read_tagged_songs(db: Connection) -> TaggedSongs:
    rows = songs.list_tagged_songs(db)
    numbers, ids, artists, titles, code_lists = np.array(rows, object).reshape(-1, 5).T
    spellings, matrix = read_spelling_matrix(db, code_lists)
    tagset, song_tags = encode_tags(spellings, matrix, state.read_vocabulary(db), set(artists))
    has_free_tags = matrix.find_rows(np.array([item.attribute is None for item in spellings], bool))
    return TaggedSongs(numbers.astype(int), ids, artists, titles, tagset, song_tags, has_free_tags)


def read_spelling_matrix(
    db: Connection, code_lists: Collection[str]
) -> tuple[list[Spelling], BinaryMatrix]:
    """Return every spelling, and a song x spelling matrix. A space follows each code."""
    spellings = [
        Spelling(text, attribute or None) for text, attribute in taggings.iterate_spellings(db)
    ]
    # Spelling codes start at 1.
    columns = np.fromstring("".join(code_lists), np.int32, sep=" ") - 1
    lengths = np.array([codes.count(" ") for codes in code_lists], int)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return spellings, BinaryMatrix.convert_coordinates(
        rows, columns, (len(lengths), len(spellings))
    )
