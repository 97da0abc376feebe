"""Sort the matches of each table, and merge one page of them."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from heapq import merge
from itertools import islice
from typing import NamedTuple

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.musical_keys import KEY_COUNT, compute_camelot_number
from timbrel.index.search.columns import SongColumns
from timbrel.index.search.matching import Matches
from timbrel.vocabulary.spelling import split_tag_words

RELEVANCE = "relevance"
ORDER_FIELDS = RELEVANCE, "artist", "title", "tempo", "key", "duration"
# Each key's position round the Camelot wheel, from 1, and last 0 for NO_KEY.
CAMELOT_POSITIONS = np.array(
    [*(2 * compute_camelot_number(key) - (key >= 12) for key in range(KEY_COUNT)), 0], np.float32
)
# Added to the cost of a partial match, which then follows every other.
_PARTIAL_COST = 100
_SAMPLE_SIZE = 1024

type _SortKey = tuple[list[float], str]


class Order(NamedTuple):
    field: str = RELEVANCE
    is_descending: bool = False


class Result(NamedTuple):
    matches: Matches
    row: int
    score: float


def parse_order(text: str) -> Order:
    order = Order(text.removeprefix("-") or RELEVANCE, text.startswith("-"))
    if order.field not in ORDER_FIELDS:
        message = f"order must be one of {', '.join(ORDER_FIELDS)}; got {text[:40]!r}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    return order


def select_page(results: list[Matches], order: Order, offset: int, count: int) -> list[Result]:
    """Return up to `count` results after the first `offset`. There are one or two tables."""
    sorted_rows = [_sort_rows(matches, order, offset + count) for matches in results]
    if len(results) == 1:
        selected = [(0, row) for row in sorted_rows[0][offset:].tolist()]
    else:
        keys = [partial(_compute_sort_keys, matches, order) for matches in results]
        selected = _merge_page(sorted_rows, keys, offset, count)
    scores = []
    for index, matches in enumerate(results):
        rows = np.array([row for table, row in selected if table == index], int)
        scores.append(iter(np.exp(-matches.compute_costs(rows)).tolist()))
    return [Result(results[table], row, next(scores[table])) for table, row in selected]


def _merge_page(
    sorted_rows: list[Array],
    keys: Sequence[Callable[[Array], list[_SortKey]]],
    offset: int,
    count: int,
) -> list[tuple[int, int]]:
    """Return the table and the row of each result. A bisection finds where the page starts."""
    first, second = sorted_rows
    if offset >= len(first) + len(second):
        return []

    def is_past_offset(taken: int) -> bool:
        """Return whether `second[taken]` is not among the first `offset` results."""
        return keys[0](first[[offset - taken - 1]]) < keys[1](second[[taken]])

    low, high = max(0, offset - len(first)), min(offset, len(second))
    taken = bisect_left(range(high), True, low, key=is_past_offset)
    windows = first[offset - taken :][:count], second[taken:][:count]
    runs = (
        [(key, table, row) for key, row in zip(keys[table](rows), rows.tolist(), strict=True)]
        for table, rows in enumerate(windows)
    )
    return [(table, row) for _, table, row in islice(merge(*runs), count)]


def _sort_rows(matches: Matches, order: Order, count: int) -> Array:
    """Return the first `count` rows. Rows are in the order of their ids, which breaks ties."""
    if order.field == RELEVANCE and matches.has_costs:
        return _sort_by_relevance(matches, order, count)
    permutation = _get_permutation(matches, order)
    # A prefix that should hold twice the rows that are needed.
    length = 2 * count * len(permutation) // max(matches.count, 1)
    while True:
        rows = permutation[:length][matches.mask[permutation[:length]]]
        if len(rows) >= count or length >= len(permutation):
            return rows[:count]
        length *= 4


def _sort_by_relevance(matches: Matches, order: Order, count: int) -> Array:
    """A sample's value at the rank `count` bounds the whole's, and few values are below it."""
    step = matches.count // (2 * max(count, _SAMPLE_SIZE))
    sample = step * np.flatnonzero(matches.mask[::step]) if step > 1 else np.empty(0, int)
    if len(sample) <= count or order.is_descending:
        rows = matches.rows
        return rows[_compute_relevance_values(matches, order, rows).argsort(kind="stable")[:count]]
    bound = np.partition(_compute_relevance_values(matches, order, sample), count)[count]
    rows = matches.list_candidate_rows(bound)
    values = _compute_relevance_values(matches, order, rows)
    is_selected = values < bound
    is_selected[np.flatnonzero(values == bound)[:count]] = True
    indices = np.flatnonzero(is_selected)
    return rows[indices[values[indices].argsort(kind="stable")[:count]]]


def _compute_relevance_values(matches: Matches, order: Order, rows: Array) -> Array:
    costs = matches.compute_costs(rows)
    if matches.partial_rows:
        costs += np.float32(_PARTIAL_COST) * np.isin(rows, matches.partial_rows)
    return -costs if order.is_descending else costs


def _get_permutation(matches: Matches, order: Order) -> Array:
    """Return all rows of the table in `order`, from its cache."""
    table, key = matches.table, str(order)
    if key not in table.orders:
        rows = np.arange(len(table))
        if order.field in ("artist", "title"):
            texts = [
                _fold_name(getattr(song, order.field)) for song in table.columns.iterate_songs()
            ]
            ranks = {text: rank for rank, text in enumerate(sorted({"", *texts}))}
            rows = _compute_sort_values(
                np.array([ranks[text] for text in texts], float), order
            ).argsort(kind="stable")
        elif order.field != RELEVANCE:
            rows = _compute_sort_values(_get_values(table.columns, order, rows), order).argsort(
                kind="stable"
            )
        table.orders[key] = rows.astype(np.int32)
    return table.orders[key]


def _get_values(columns: SongColumns, order: Order, rows: Array) -> Array:
    if order.field == "key":
        return CAMELOT_POSITIONS[columns.keys[rows]]
    return (columns.tempos if order.field == "tempo" else columns.durations)[rows]


def _compute_sort_values(values: Array, order: Order) -> Array:
    """Return values that ascend in `order`, with the unknown ones, which are 0, last."""
    return np.where(values == 0, np.inf, -values if order.is_descending else values)


def _fold_name(name: str) -> str:
    return " ".join(split_tag_words(name))


def _compute_sort_keys(matches: Matches, order: Order, rows: Array) -> list[_SortKey]:
    """Return keys that order the rows of different tables as `_sort_rows` orders those of one."""
    songs = [matches.table.columns.read_song(row) for row in rows.tolist()]
    if order.field in ("artist", "title"):
        # The terminator sorts a prefix after its extensions when the order is descending.
        sign = -1 if order.is_descending else 1
        texts = [_fold_name(getattr(song, order.field)) for song in songs]
        values = [[not text, *(sign * ord(character) for character in text), 0.0] for text in texts]
    elif order.field == RELEVANCE:
        values = _compute_relevance_values(matches, order, rows)[:, None].tolist()
    else:
        values = _compute_sort_values(_get_values(matches.table.columns, order, rows), order)[
            :, None
        ].tolist()
    return [(value, song.id) for value, song in zip(values, songs, strict=True)]
