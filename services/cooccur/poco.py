"""POCO-AIM (section 3.4.2): count tags, and their co-occurrence with anchors, in the mapper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.mapreduce.job import Job, Pair, Runner

# The key is a tag's code modulo this. Algorithm 2's key, the anchor, gives a few huge stripes.
PARTITION_COUNT = 8


@dataclass(frozen=True)
class TagCounts:
    """Equation 6's terms, in songs: N, f(tag) as (tags,), and f(tag, anchor) as (tags, anchors)."""

    song_count: int
    occurrences: Array
    cooccurrences: sparse.csr_array


def count_tags(
    song_tags: sparse.csr_array,
    anchors: Array,
    *,
    runner: Runner,
    split_size: int = 100_000,
    progress: ProgressCallback = ignore_progress,
) -> TagCounts:
    """Count over the binary (songs, tags) matrix. `anchors` holds tag codes."""
    song_count, tag_count = song_tags.shape
    context = {"anchors": anchors, "tag_count": np.array(tag_count)}
    offset_slices = (
        song_tags.indptr[start : start + split_size + 1]
        for start in range(0, song_count or 1, split_size)
    )
    splits = (
        {"lengths": np.diff(offsets), "columns": song_tags.indices[offsets[0] : offsets[-1]]}
        for offsets in offset_slices
    )
    results = dict(runner.run(POCO_AIM, context, splits, progress))
    blocks = [results[key] for key in range(PARTITION_COUNT)]
    rows = (np.arange(tag_count) % PARTITION_COUNT).argsort(kind="stable").argsort()
    occurrences = np.concatenate([block["occurrences"] for block in blocks], dtype=np.int32)
    table = sparse.vstack([_unpack_matrix(block, len(anchors)) for block in blocks], "csr")
    return TagCounts(song_count, occurrences[rows], table[rows])


def aggregate_in_mapper(context: Arrays, split: Arrays) -> Iterator[Pair]:
    song_tags = _unpack_matrix(split, int(context["tag_count"]))
    occurrences = np.bincount(song_tags.indices, minlength=song_tags.shape[1])
    table = (song_tags[:, context["anchors"]].T.tocsr() @ song_tags).T.tocsr()
    for key in range(PARTITION_COUNT):
        yield key, _pack_counts(occurrences[key::PARTITION_COUNT], table[key::PARTITION_COUNT])


def merge_counts(context: Arrays, key: int, blocks: list[Arrays]) -> Arrays:
    first, *rest = (_unpack_matrix(block, len(context["anchors"])) for block in blocks)
    return _pack_counts(np.sum([block["occurrences"] for block in blocks], 0), sum(rest, first))


def _pack_counts(occurrences: Array, table: sparse.csr_array) -> Arrays:
    """Return the arrays of one partition, each in the smallest integer type that holds it."""
    arrays = {
        "occurrences": occurrences,
        "lengths": np.diff(table.indptr),
        "columns": table.indices,
        "counts": table.data,
    }
    return {
        name: array.astype(np.min_scalar_type(array.max(initial=0)))
        for name, array in arrays.items()
    }


def _unpack_matrix(arrays: Arrays, column_count: int) -> sparse.csr_array:
    """Return the matrix of row `lengths`, `columns` and `counts`, which default to 1."""
    offsets = np.cumulative_sum(arrays["lengths"], dtype=np.int32, include_initial=True)
    columns = arrays["columns"].astype(np.int32, copy=False)
    counts = arrays["counts"].astype(np.int32) if "counts" in arrays else np.ones_like(columns)
    return sparse.csr_array((counts, columns, offsets), (len(offsets) - 1, column_count))


POCO_AIM = Job("poco-aim", aggregate_in_mapper, merge_counts)
