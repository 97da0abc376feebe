"""Cross-validation folds that keep duplicates together, and each artist's songs where possible."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import xxhash
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from timbrel.common.core.arrays import Array

FOLD_COUNT = 5
# Without an artist who has more than this fraction of the labels, the remaining folds would not
# resemble the training data, and weights fitted on them would be miscalibrated.
MAX_ARTIST_FRACTION = 0.25


def assign_artist_folds(
    artists: Sequence[str] | Array,
    duplicate_groups: Array,
    *,
    max_held_out: int,
    label_masks: Iterable[Array] = (),
) -> Array:
    """Return each song's fold, or -1 if it is in none. Duplicates always share a fold.

    An artist's songs share a fold too, unless the artist dominates one of `label_masks`, or there
    would be a single fold. Above `max_held_out` songs, there is one fold, of at most that size
    plus duplicates.
    """
    song_keys = np.array([f"\0{group}" for group in duplicate_groups], object)
    names = np.array([artist.casefold() for artist in artists], object)
    keys = np.where(names == "", song_keys, names)
    for mask in label_masks:
        for name, count in Counter(names[mask]).items():
            if count > MAX_ARTIST_FRACTION * mask.sum():
                keys = np.where(mask & (names == name), song_keys, keys)
    hashes = _hash_groups(keys, duplicate_groups)
    if len(set(hashes)) < 2:
        hashes = _hash_groups(song_keys, duplicate_groups)

    _, group_indices, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    midpoints = (sizes.cumsum() - sizes / 2)[group_indices]
    if len(keys) <= max_held_out:
        return np.asarray(midpoints * FOLD_COUNT // max(len(keys), 1), int)
    fold_size = max(min(max_held_out, len(keys) / FOLD_COUNT), midpoints.min())
    held_out_rows = np.flatnonzero(midpoints <= fold_size)[:max_held_out]
    return np.where(np.isin(duplicate_groups, duplicate_groups[held_out_rows]), 0, -1)


def find_connected_groups(*key_columns: Array) -> Array:
    """Return each row's group number. Rows with an equal key in any column share a group."""
    row_count = len(key_columns[0])
    first_rows = []
    for keys in key_columns:
        _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        first_rows.append(indices[inverse])
    edges = np.tile(np.arange(row_count), len(key_columns)), np.concatenate(first_rows)
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), (row_count, row_count))
    groups: Array = connected_components(graph, directed=False)[1]
    return groups


def _hash_groups(keys: Array, duplicate_groups: Array) -> Array:
    """Return, for each song, the least hash of the `keys` that duplicates connect to its key."""
    hashes = np.array([xxhash.xxh3_64_intdigest(key.encode()) for key in keys], np.uint64)
    groups = find_connected_groups(hashes, duplicate_groups)
    minima = np.full(len(keys), np.iinfo(np.uint64).max)
    np.minimum.at(minima, groups, hashes)
    group_hashes: Array = minima[groups]
    return group_hashes
