"""Write a table row by row, as CSV or .xlsx. A `str` cell is text in both, and reads back as is."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.tables.formulas import escape_formula

type Cell = str | int | float | None
type RowWriter = Callable[[Sequence[Cell]], object]

MAX_WORKBOOK_ROWS = 1_048_576
MAX_WORKBOOK_COLUMNS = 16_384
MAX_WORKBOOK_CELL_LENGTH = 32_767
COLUMN_WIDTH = 20

# Quotes are CSV's only mark of text, so text that resembles a number or a date has them too.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A[-+.\d ]')


def open_table_writer(
    output: BinaryIO,
    headings: Sequence[str],
    *,
    is_workbook: bool,
    has_byte_order_mark: bool = True,
    choices: Mapping[str, Sequence[str]] | None = None,
    title_rows: Sequence[Sequence[Cell]] = (),
) -> AbstractContextManager[RowWriter]:
    """Write `title_rows` and the header, and yield a function that appends a row.

    `output` is left open. Excel reads CSV as UTF-8 only with a byte-order mark. In a workbook, each
    heading in `choices` gets a drop-down list of its values, and a table beyond Excel's limits is
    BAD_REQUEST.
    """
    if is_workbook:
        return _open_workbook_writer(output, title_rows, headings, choices or {})
    return _open_csv_writer(output, [*title_rows, headings], has_byte_order_mark)


@contextmanager
def _open_csv_writer(
    output: BinaryIO, first_rows: Sequence[Sequence[Cell]], has_byte_order_mark: bool
) -> Iterator[RowWriter]:
    def write_row(cells: Sequence[Cell]) -> None:
        output.write(f"{','.join(map(format_csv_cell, cells))}\r\n".encode())

    if has_byte_order_mark:
        output.write("\ufeff".encode())
    for cells in first_rows:
        write_row(cells)
    yield write_row


def format_csv_cell(cell: Cell) -> str:
    if not isinstance(cell, str):
        return "" if cell is None else str(cell)
    text = escape_formula(cell)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


@contextmanager
def _open_workbook_writer(
    output: BinaryIO,
    title_rows: Sequence[Sequence[Cell]],
    headings: Sequence[str],
    choices: Mapping[str, Sequence[str]],
) -> Iterator[RowWriter]:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    with Workbook(output, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, row, header_row = book.add_worksheet(), 0, len(title_rows)
        # With the format `@`, a cell stays text when it is edited.
        text_format = book.add_format({"num_format": "@"})
        heading_format = book.add_format({"num_format": "@", "bold": True})

        def write_row(cells: Sequence[Cell]) -> None:
            nonlocal row
            _validate_limit("rows", row + 1, MAX_WORKBOOK_ROWS)
            _validate_limit("columns", len(cells), MAX_WORKBOOK_COLUMNS)
            cell_format = heading_format if row == header_row else text_format
            for column, cell in enumerate(cells):
                if isinstance(cell, int | float):
                    sheet.write_number(row, column, cell)
                elif cell:
                    _validate_limit("characters in a cell", len(cell), MAX_WORKBOOK_CELL_LENGTH)
                    if cell.startswith("<r>"):  # `write_string` would emit this as XML.
                        sheet.write_rich_string(row, column, *cell.partition("r"), cell_format)
                    else:
                        sheet.write_string(row, column, cell, cell_format)
            row += 1

        sheet.freeze_panes(header_row + 1, 0)
        sheet.set_column(0, len(headings) - 1, COLUMN_WIDTH)
        for cells in (*title_rows, headings):
            write_row(cells)
        yield write_row
        sheet.autofilter(header_row, 0, row - 1, len(headings) - 1)
        for heading, values in choices.items():
            column = headings.index(heading)
            validation = {"validate": "list", "source": list(values), "show_error": False}
            sheet.data_validation(header_row + 1, column, MAX_WORKBOOK_ROWS - 1, column, validation)


def _validate_limit(subject: str, count: int, maximum: int) -> None:
    if count > maximum:
        message = f"An .xlsx sheet may have {maximum:,} {subject}. Write CSV instead."
        raise TimbrelError(Reason.BAD_REQUEST, message)
