"""A lookup table is (2, songs): sorted hashes, and the row of each."""

from collections.abc import Iterable

import numpy as np
import xxhash

from timbrel.common.core.arrays import Array


def hash_id(song_id: str) -> int:
    return xxhash.xxh3_64_intdigest(song_id.encode())


def build_lookup_table(hashes: Iterable[int]) -> Array:
    keys = np.fromiter(hashes, np.uint64)
    rows = keys.argsort(kind="stable")
    return np.stack([keys[rows], rows.astype(np.uint64)])


def find_first_rows(lookup_table: Array, hashes: Array) -> Array:
    """Return the first row that has each of `hashes`, or -1."""
    keys, rows = lookup_table
    if not len(keys):
        return np.full(len(hashes), -1)
    indices = keys.searchsorted(hashes).clip(max=len(keys) - 1)
    return np.where(keys[indices] == hashes, rows[indices].astype(np.intp), -1)
