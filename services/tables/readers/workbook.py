"""Excel and OpenDocument workbooks.

calamine loads a sheet as a dense array, and aborts the process if that allocation fails. So a
child process with a memory limit converts the workbook, and the rows stream from a temporary file.
"""

import json
import subprocess
import sys
import weakref
from collections.abc import Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import ClassVar, NamedTuple

from timbrel.tables import workbook
from timbrel.tables.header import HEADER_SEARCH_ROWS, ColumnMatcher, format_headings
from timbrel.tables.readers.protocol import Grid, NumberText, Record
from timbrel.tables.source import TableSource, is_data_row, make_table_error


class _Sheet(NamedTuple):
    name: str
    offset: int  # Of its first row in the temporary file.
    header_line: int
    headings: list[str]


class WorkbookReader:
    has_sheets: ClassVar[bool] = True

    @staticmethod
    def can_read(source: TableSource) -> bool:
        return source.signature.startswith((workbook.ZIP_SIGNATURE, workbook.OLE_SIGNATURE))

    def __init__(self, source: TableSource, matcher: ColumnMatcher) -> None:
        self._source, self._matcher = source, matcher
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._convert_workbook()
        self._sheet = self._select_sheet()
        self.header = matcher.match_header(
            self._sheet.headings, source.path, self._sheet.header_line
        )

    def read_records(self) -> Iterator[Record]:
        return self._read_data_rows(self._sheet)

    def read_grid(self) -> Grid:
        return Grid(self._sheet.header_line, "", self._read_all_rows)

    def _read_all_rows(self) -> Iterator[Record]:
        next_line = 1
        for line, cells in self._read_rows(self._sheet.offset, marks_numbers=True):
            yield from ((blank_line, []) for blank_line in range(next_line, line))
            yield line, cells
            next_line = line + 1

    def _convert_workbook(self) -> None:
        path = self._source.path
        try:
            process = subprocess.run(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    f"{workbook.__name__}.convert",
                    path,
                    self._source.sheet,
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._file,
                stderr=subprocess.PIPE,
                timeout=workbook.TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            cause = f"the workbook was not read within {workbook.TIMEOUT_SECONDS} seconds"
            raise make_table_error(path, f"{cause}; {workbook.SIZE_REMEDY}") from error
        if process.returncode < 0:
            raise make_table_error(path, workbook.OUT_OF_MEMORY)
        if process.returncode:
            raise make_table_error(
                path, process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            )

    def _select_sheet(self) -> _Sheet:
        """Return the one sheet that best resembles the expected table. A tie is an error."""
        self._file.seek(0)
        offsets = {json.loads(text): self._file.tell() for text in self._file if text[:1] == b'"'}
        sheets = [self._find_header(name, offset) for name, offset in offsets.items()]
        scores = list(map(self._score_sheet, sheets))
        best_sheets = [
            sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)
        ]
        path = self._source.path
        if not any(sheet.headings for sheet in sheets):
            raise make_table_error(path, f"no cell has a value in {format_headings(offsets)}")
        if len(best_sheets) > 1:
            names = format_headings(sheet.name for sheet in best_sheets)
            raise make_table_error(
                path, f"several sheets could be the table: {names}; choose one with --sheet"
            )
        if not self._matcher.find_columns(best_sheets[0].headings):
            raise self._matcher.make_no_header_error(path, best_sheets[0].headings)
        return best_sheets[0]

    def _score_sheet(self, sheet: _Sheet) -> tuple[int, bool, bool]:
        column_count = len(self._matcher.find_columns(sheet.headings))
        has_key = self._matcher.count_key_columns(sheet.headings) > 0
        return min(column_count, 1) + has_key, any(self._read_data_rows(sheet)), column_count > 1

    def _find_header(self, name: str, offset: int) -> _Sheet:
        """Find the first row with the most known columns, and then the most cells."""

        def score_row(record: Record) -> tuple[int, int]:
            column_count = len(self._matcher.find_columns(record[1]))
            return column_count, sum(map(bool, record[1]))

        rows = islice(self._read_rows(offset), HEADER_SEARCH_ROWS)
        line, headings = max(rows, key=score_row, default=(0, []))
        return _Sheet(name, offset, line, headings)

    def _read_data_rows(self, sheet: _Sheet) -> Iterator[Record]:
        for line, cells in self._read_rows(sheet.offset):
            if line > sheet.header_line and is_data_row(cells, sheet.headings):
                yield line, cells

    def _read_rows(self, offset: int, *, marks_numbers: bool = False) -> Iterator[Record]:
        """Yield the rows from `offset` to the next sheet. Passes may be interleaved."""
        while True:
            self._file.seek(offset)
            text = self._file.readline()
            if not text.startswith(b"["):
                return
            offset += len(text)
            line, cells, number_indices = json.loads(text)
            for index in number_indices if marks_numbers else ():
                cells[index] = NumberText(cells[index])
            yield line, cells
