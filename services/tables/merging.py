"""Write a user's table again, with more columns."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import BinaryIO

from timbrel.tables.formulas import escape_formula, unescape_formula
from timbrel.tables.header import normalise_heading
from timbrel.tables.readers.protocol import Grid, NumberText
from timbrel.tables.writer import Cell, open_table_writer


def write_merged_table(
    output: BinaryIO,
    grid: Grid,
    new_headings: Sequence[str],
    new_rows: Iterable[tuple[int, Sequence[str]]],
    *,
    is_workbook: bool,
    has_byte_order_mark: bool,
) -> None:
    """`new_rows` has the line of each data row of `grid`, ascending, and its new cells.

    A new column replaces the one that has its heading, and otherwise follows the others.
    """
    title_rows = list(takewhile(lambda record: record[0] <= grid.header_line, grid.read_rows()))
    old_headings = title_rows.pop()[1]
    headings, columns = _merge_headings(old_headings, new_headings)
    new_records = iter(new_rows)
    new_line, new_cells = next(new_records, (0, ()))
    with _open_writer(
        output,
        [*(cells for _, cells in title_rows), headings],
        grid,
        is_workbook=is_workbook,
        has_byte_order_mark=has_byte_order_mark,
    ) as write_row:
        for line, cells in grid.read_rows():
            if line <= grid.header_line:
                continue
            if line == new_line:
                texts = map(escape_formula, new_cells) if grid.delimiter else new_cells
                replacements = dict(zip(columns, texts, strict=True))
                new_line, new_cells = next(new_records, (0, ()))
                cells += [""] * (len(headings) - len(cells))
                cells = [replacements.get(index, cell) for index, cell in enumerate(cells)]
                del cells[len(headings) :]  # Beyond the header, a data row has only blank cells.
            write_row(headings if cells == old_headings else cells)


def _merge_headings(old: Sequence[str], new: Sequence[str]) -> tuple[list[str], list[int]]:
    """Return all headings, and the column of each new one."""
    headings = list(old)
    old_columns = {normalise_heading(text): column for column, text in enumerate(old)}
    columns = []
    for text in new:
        columns.append(old_columns.get(normalise_heading(text), len(headings)))
        if columns[-1] == len(headings):
            headings.append(text)
    return headings, columns


@contextmanager
def _open_writer(
    output: BinaryIO,
    first_rows: list[list[str]],
    grid: Grid,
    *,
    is_workbook: bool,
    has_byte_order_mark: bool,
) -> Iterator[Callable[[list[str]], object]]:
    """Write `first_rows`, which end with the header. Delimited text is copied cell for cell."""
    if grid.delimiter and not is_workbook:
        text = io.TextIOWrapper(output, "utf-8-sig" if has_byte_order_mark else "utf-8", newline="")
        try:
            writer = csv.writer(text, delimiter=grid.delimiter)
            writer.writerows(first_rows)
            yield writer.writerow
        finally:
            text.detach()
        return

    def convert_cells(cells: list[str]) -> Sequence[Cell]:
        if grid.delimiter:
            return list(map(unescape_formula, cells))
        return [
            float(cell) if is_workbook and isinstance(cell, NumberText) else cell for cell in cells
        ]

    with open_table_writer(
        output,
        first_rows[-1],
        title_rows=list(map(convert_cells, first_rows[:-1])),
        is_workbook=is_workbook,
        has_byte_order_mark=has_byte_order_mark,
    ) as write_row:
        yield lambda cells: write_row(convert_cells(cells))
