"""The tables that `timbrel export` writes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import BinaryIO

import numpy as np

from timbrel.cli.output import escape_control_characters
from timbrel.client.export import SongTags, TagColumns
from timbrel.common.core.arrays import Array
from timbrel.common.core.limits import MAX_TOP_N
from timbrel.tables.writer import Cell, format_csv_cell
from timbrel.v1.catalog_pb2 import SongNames

type Page = tuple[SongNames, TagColumns]

SCORE_STEPS = 10_000
# Text that needs neither quotes nor escapes, which is much faster to recognise than to format.
_is_plain_text = re.compile(r"[A-Za-z/][\w ./-]*").fullmatch


def write_long_csv(output: BinaryIO, pages: Iterable[Page]) -> None:
    """Write the rows of `iterate_long_rows`, by joining pieces that are formatted only once."""
    rank_texts, score_texts = _build_number_texts()
    for names, columns in pages:
        song_cells = zip(
            *map(_format_column, (names.ids, names.artists, names.titles)), strict=True
        )
        tags = [(tag.attribute, tag.name, tag.source) for tag in columns.tags]
        tag_texts = np.array([_format_tag(*tag) for tag in tags], object).reshape(-1, 3)
        pieces = np.empty((len(columns.scores), 6), object)
        pieces[:, 0] = np.array(list(map(",".join, song_cells)), object)[columns.song_indices]
        pieces[:, 1::2] = tag_texts[columns.tag_indices]
        pieces[:, 2] = rank_texts[columns.ranks]
        pieces[:, 4] = score_texts[_round_scores(columns.scores)]
        output.write("".join(pieces.ravel().tolist()).encode())


def iterate_long_rows(pages: Iterable[Page]) -> Iterator[Sequence[Cell]]:
    for names, columns in pages:
        songs, scores = _list_names(names), _round_scores(columns.scores) / SCORE_STEPS
        arrays = columns.song_indices, columns.tag_indices, columns.ranks, scores
        for song, index, rank, score in zip(*(array.tolist() for array in arrays), strict=True):
            tag = columns.tags[index]
            attribute, name = map(escape_control_characters, (tag.attribute, tag.name))
            yield *songs[song], attribute, rank, name, score, tag.source


def iterate_wide_rows(pages: Iterable[Page], attributes: Sequence[str]) -> Iterator[Sequence[Cell]]:
    """A song without recommendations has blank cells. Names are unescaped, as `add` reads them."""
    for names, columns in pages:
        songs = zip(names.ids, names.artists, names.titles, strict=True)
        for song, tags in zip(songs, columns.list_song_tags(), strict=True):
            yield *song, *format_suggestions(tags, attributes)


def format_suggestions(tags: SongTags | None, attributes: Sequence[str]) -> list[str]:
    cells = ("; ".join(tags.get(name, ())) if tags else "" for name in attributes)
    return list(map(escape_control_characters, cells))


def _list_names(names: SongNames) -> list[tuple[str, ...]]:
    columns = names.ids, names.artists, names.titles
    return list(zip(*(map(escape_control_characters, texts) for texts in columns), strict=True))


def _round_scores(scores: Array) -> Array:
    steps: Array = np.rint(scores.astype(np.float64) * SCORE_STEPS).astype(int)
    return steps


def _format_column(texts: Sequence[str]) -> list[str]:
    return [
        text if _is_plain_text(text) else format_csv_cell(escape_control_characters(text))
        for text in texts[:]
    ]


@cache
def _format_tag(attribute: str, name: str, source: str) -> tuple[str, str, str]:
    attribute, name = _format_column([attribute, name])
    return f",{attribute},", f",{name},", f",{source}\r\n"


def _build_number_texts() -> tuple[Array, Array]:
    scores = [f"{step / SCORE_STEPS:.4f}" for step in range(SCORE_STEPS + 1)]
    return np.array(list(map(str, range(MAX_TOP_N + 1))), object), np.array(scores, object)
