"""A program that converts a workbook to JSON lines: `python -m ...convert PATH SHEET`.

For the sheet SHEET, or for every visible one if it is empty, standard output has the name as a
string and then `[row number, cells, indices of the plain numbers]` for each non-empty row. On
failure, the exit status is 1 and the last line of standard error is the cause.
"""

import json
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from timbrel.tables import workbook
from timbrel.tables.header import format_headings
from timbrel.tables.workbook.padded_numbers import read_padded_numbers


def convert_workbook(path: Path, requested_sheet: str) -> None:
    _validate_expanded_size(path)
    # Given a file object, calamine detects the format by content instead of by extension.
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    for name in _select_sheets(book, requested_sheet):
        print(json.dumps(name))
        for record in _read_rows(book, name, path):
            print(json.dumps(record))


def _validate_expanded_size(path: Path) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(4) == workbook.ZIP_SIGNATURE:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
    if size > workbook.MAX_EXPANDED_BYTES:
        sys.exit(
            f"a workbook may expand to {workbook.MAX_EXPANDED_BYTES:,} bytes, and this one "
            f"expands to {size:,}; save the sheet as CSV UTF-8"
        )


def _select_sheets(book: CalamineWorkbook, requested_sheet: str) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not requested_sheet:
        return [
            sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible
        ] or names
    if requested_sheet in names:
        return [requested_sheet]
    key = requested_sheet.strip().casefold()
    if matches := [name for name in names if name.strip().casefold() == key]:
        return matches
    sys.exit(f"no sheet named {requested_sheet!r}; found {format_headings(names)}")


def _read_rows(
    book: CalamineWorkbook, name: str, path: Path
) -> Iterator[tuple[int, list[str], list[int]]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged_ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return
    if sheet.height * sheet.width > workbook.MAX_SHEET_CELLS:
        sys.exit(
            f"a sheet may span {workbook.MAX_SHEET_CELLS:,} cells, and {name!r} spans "
            f"{sheet.height:,} rows by {sheet.width:,} columns; {workbook.SIZE_REMEDY}"
        )
    padded_numbers = read_padded_numbers(path, name)
    # A cell that is merged down several rows applies to each of them.
    merged_ends = {
        start: end[0] for start, end in merged_ranges if end[0] > start[0] and end[1] == start[1]
    }
    merged_cells: dict[int, tuple[int, str]] = {}  # column -> (last row, text)
    # `iter_rows` starts at the sheet's first row, but at the first non-empty column.
    for row, values in enumerate(sheet.iter_rows()):
        if values.count("") == len(values):
            continue
        cells: list[str] = []
        number_indices = []
        for column, value in enumerate(values, sheet.start[1]):
            text = (
                value
                if isinstance(value, str)
                else padded_numbers.get((row, column)) or _format_value(value)
            )
            if (row, column) in merged_ends:
                merged_cells[column] = merged_ends[row, column], text
            elif column in merged_cells and row <= merged_cells[column][0]:
                text = text or merged_cells[column][1]
            if type(value) in (int, float) and (row, column) not in padded_numbers:
                number_indices.append(len(cells))
            cells.append(text)
        yield row + 1, cells, number_indices


def _format_value(value: object) -> str:
    """Return a number without an exponent or a trailing `.0`, and a date in ISO 8601."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        # Beyond 15 digits, a spreadsheet's fraction is rounding error.
        digits = repr(value) if value.is_integer() else f"{value:.15g}"
        return format(Decimal(digits), "f").removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)


def _limit_resources() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This fails if the inherited limit is lower, or if the system has no such limit.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (workbook.MAX_MEMORY_BYTES,) * 2)


if __name__ == "__main__":
    _limit_resources()
    try:
        convert_workbook(Path(sys.argv[1]), sys.argv[2])
    except MemoryError:
        sys.exit(workbook.OUT_OF_MEMORY)
    except SystemExit:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        detail = " ".join(str(error).split())[:200]
        sys.exit(
            f"reading failed ({detail}); the file is damaged, password-protected or not a "
            "workbook, or has a stray cell far from the table"
        )
