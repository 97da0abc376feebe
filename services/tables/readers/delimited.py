"""CSV and TSV: find the header and its delimiter, then read the rows below it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import ClassVar, NamedTuple

from timbrel.common.core import limits
from timbrel.tables.formulas import unescape_formula
from timbrel.tables.header import HEADER_SEARCH_ROWS, ColumnMatcher, is_player_export
from timbrel.tables.readers.protocol import Grid, Record
from timbrel.tables.source import MAX_RECORD_LENGTH, TableSource, is_data_row, make_table_error

_MAX_CELL_LENGTH = 2 * limits.MAX_TAGS_PER_SONG * limits.MAX_TAG_LENGTH
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
_UNCLOSED_QUOTE = 'a quote opens a cell and is not closed; write a quote that is text as ""'


class _HeaderRow(NamedTuple):
    """A record that may be the header."""

    line: int  # Its last line, since a heading may contain a line break.
    delimiter: str
    cells: list[str]
    column_count: int  # How many known columns it names.
    text: str  # The text of its last line.

    def compute_score(self) -> tuple[int, int]:
        return self.column_count, sum(1 for cell in self.cells if cell.strip())


class DelimitedReader:
    has_sheets: ClassVar[bool] = False

    @staticmethod
    def can_read(source: TableSource) -> bool:
        return True

    def __init__(self, source: TableSource, matcher: ColumnMatcher) -> None:
        # The csv module's limit is process-wide, and is below the limit on a song's tags.
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
        self._source = source
        row = _find_header(source, matcher)
        self._header_line, self._delimiter, self._headings = row.line, row.delimiter, row.cells
        self._has_spaced_delimiters = f"{row.delimiter} " in row.text
        # These programs never quote a cell, so a title may start with an unpaired quote.
        self._is_unquoted_export = '"' not in row.text and is_player_export(row.cells)
        self.header = matcher.match_header(row.cells, source.path, row.line)

    def read_records(self) -> Iterator[Record]:
        width = len(self._headings)
        for line, text, cells in self._parse_records():
            if not is_data_row(cells, self._headings):
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and self._has_shifted_cells(text, cells):
                cause = (
                    f"{len(cells)} cells under a header of {width}; "
                    f"put quotes around a cell that contains {self._delimiter!r}"
                )
                raise make_table_error(self._source.path, cause, line)
            yield line, list(map(unescape_formula, cells)) if "'" in "".join(cells) else cells

    def read_grid(self) -> Grid:
        return Grid(self._header_line, self._delimiter, self._read_all_rows)

    def _read_all_rows(self) -> Iterator[Record]:
        lines = islice(self._source.read_lines(), self._header_line)
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True)
        yield from ((reader.line_num, cells) for cells in reader)
        for line, _, cells in self._parse_records():
            yield line, [] if cells == [""] else cells

    def _parse_records(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield each record's first line number, the text of its last line, and its cells."""
        lines = islice(enumerate(self._source.read_lines(), 1), self._header_line, None)
        for line, text in lines:
            if len(text) <= _MAX_CELL_LENGTH:
                if '"' not in text:
                    yield line, text, text.rstrip("\r\n").split(self._delimiter)
                    continue
                if self._is_unquoted_export and (cells := self._split_export_line(text)):
                    yield line, text, cells
                    continue
            yield line, *self._parse_quoted_record(line, text, lines)

    def _parse_quoted_record(
        self, line: int, text: str, lines: Iterator[tuple[int, str]]
    ) -> tuple[str, list[str]]:
        """Return the last line and the cells of the record that starts with `text`."""
        last_line, is_multiline = text, False

        def read_record_lines() -> Iterator[str]:
            nonlocal last_line, is_multiline
            yield text
            is_multiline, length = True, len(text)
            for _, last_line in lines:
                if (length := length + len(last_line)) > MAX_RECORD_LENGTH:
                    return
                yield last_line

        reader = csv.reader(
            read_record_lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        try:
            cells = next(reader)
        except csv.Error as error:
            if is_multiline:
                raise make_table_error(self._source.path, _UNCLOSED_QUOTE, line) from error
            # An error within one line cannot have consumed another row.
            cells = _split_leniently(text, self._delimiter)
            if max(map(len, cells)) > _MAX_CELL_LENGTH:
                cause = f"a cell may have {_MAX_CELL_LENGTH:,} characters"
                raise make_table_error(self._source.path, cause, line) from error
        if is_multiline and self._has_unclosed_quote(cells):
            raise make_table_error(self._source.path, _UNCLOSED_QUOTE, line)
        return last_line, cells

    def _split_export_line(self, text: str) -> list[str] | None:
        """Return the cells with quotes as text, or None unless the line is one whole row.

        Quotes are removed only where a spreadsheet that saved the export would have added them.
        """
        cells = text.rstrip("\r\n").split(self._delimiter)
        if len(cells) != len(self._headings):
            return None
        for index, cell in enumerate(cells):
            if match := _QUOTED_CELL.fullmatch(cell):
                if self._delimiter != "\t" or not match[1] or re.search('[",;]', match[1]):
                    cells[index] = match[1].replace('""', '"')
            elif index == len(cells) - 1 and cell.startswith('"'):
                return None
        return cells

    def _has_shifted_cells(self, text: str, cells: list[str]) -> bool:
        """Return whether an unquoted delimiter, as in `Hello, World`, caused the extra cells."""
        named_width = max(
            index for index, heading in enumerate(self._headings, 1) if heading.strip()
        )
        if "".join(cells[named_width:]).strip():
            return True
        spaced_delimiter = f"{self._delimiter} "
        quoted_count = sum(cell.count(spaced_delimiter) for cell in cells)
        return (
            not self._has_spaced_delimiters and text.rstrip().count(spaced_delimiter) > quoted_count
        )

    def _has_unclosed_quote(self, cells: list[str]) -> bool:
        """Detect two stray quotes: they form a valid cell with one row's delimiters per line."""
        delimiter, delimiter_count = self._delimiter, len(self._headings) - 1
        # Ignored columns may hold lyrics or notes, in which commas are normal.
        if delimiter == ",":
            indices = chain.from_iterable(self.header.indices.values())
            cells = [cells[index] for index in indices if index < len(cells)]
        return any(
            0 < delimiter_count * (cell.count("\n") or cell.count("\r")) == cell.count(delimiter)
            # In a list that a person typed, whitespace follows every separator.
            and (self._has_spaced_delimiters or re.search(rf"[{delimiter}]\S", cell))
            for cell in cells
        )


def _split_leniently(text: str, delimiter: str) -> list[str]:
    """Split one line. Allow spaces after a closing quote, and keep those of `"Heroes" (live)`."""
    pattern = rf" *{_QUOTED_CELL.pattern} *[{delimiter}]|([^{delimiter}]*)[{delimiter}]"
    matches = re.findall(pattern, text.rstrip("\r\n") + delimiter)
    return [quoted.replace('""', '"') or unquoted for quoted, unquoted in matches]


def _find_header(source: TableSource, matcher: ColumnMatcher) -> _HeaderRow:
    """Return the first record with the most known columns."""
    lines, length = [], 0
    for text in islice(source.read_lines(), HEADER_SEARCH_ROWS):
        lines.append(text)
        if (length := length + len(text)) > _MAX_CELL_LENGTH:
            break
    # The order decides for a table of one column, such as a list of paths that contain commas.
    delimiters = ",\t;|" if source.path.suffix.lower() == ".csv" else "\t,;|"
    rows = [
        row for delimiter in delimiters for row in _parse_header_rows(lines, delimiter, matcher)
    ]
    rows.sort(key=lambda row: row.line)
    # The first row with two columns fixes the delimiter, so a later `vocal; mood` is no header.
    if delimiter := next((row.delimiter for row in rows if row.column_count > 1), None):
        rows = [row for row in rows if row.delimiter == delimiter]
    if rows:
        return max(rows, key=_HeaderRow.compute_score)
    if not (first_line := next(filter(None, map(str.strip, lines)), "")):
        raise make_table_error(source.path, "the file is empty")
    if any("\0" in text for text in lines):
        raise make_table_error(
            source.path, "this is a binary file, or UTF-16 without a byte-order mark"
        )
    raise matcher.make_no_header_error(
        source.path, first_line.split(max(delimiters, key=first_line.count))
    )


def _parse_header_rows(
    lines: list[str], delimiter: str, matcher: ColumnMatcher
) -> Iterator[_HeaderRow]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            if column_count := len(matcher.find_columns(cells)):
                text = lines[reader.line_num - 1]
                yield _HeaderRow(reader.line_num, delimiter, cells, column_count, text)
