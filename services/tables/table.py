"""A table of text, independent of its file format."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from timbrel.tables.columns import Columns
from timbrel.tables.header import ColumnMatcher, format_headings, normalise_heading
from timbrel.tables.lists import ColumnSplitter, split_values
from timbrel.tables.readers import open_reader
from timbrel.tables.readers.protocol import Grid, TableReader
from timbrel.tables.source import TableSource, make_table_error


class Table:
    """Each pass over `rows` streams from the start, and raises at the first malformed line."""

    def __init__(self, reader: TableReader) -> None:
        self.columns = list(reader.header.indices)
        self.column_mapping = reader.header.mapping
        self.ignored = reader.header.ignored
        self.headings = [*self.column_mapping, *self.ignored]
        self._reader = reader
        self._indices = reader.header.indices
        self._splitters = {
            index: ColumnSplitter(self._read_cells(index))
            for indices in self._indices.values()
            for index in indices
        }

    @property
    def rows(self) -> Iterator[Row]:
        return (Row(self, line, cells) for line, cells in self._reader.read_records())

    def read_grid(self) -> Grid:
        return self._reader.read_grid()

    def _read_cells(self, index: int) -> Iterator[str]:
        for _, cells in self._reader.read_records():
            yield cells[index]


class Row:
    __slots__ = ("_cells", "_table", "line")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self.line = line
        self._table = table
        self._cells = cells

    def get_text(self, column: str) -> str:
        """Return the trimmed cell, or '' if there is none. A JSON array reads as `a; b`."""
        indices = self._table._indices.get(column)
        if indices is None:
            return ""
        cell = self._cells[indices[0]]
        return "; ".join(split_values(cell)) if "\0" in cell else cell.strip()

    def get_values(self, column: str, *, may_hold_names: bool = True) -> list[str]:
        """Return the non-empty values in the cells of `column`. See `ColumnSplitter`."""
        values = []
        for index in self._table._indices.get(column, ()):
            values += self._table._splitters[index].split_cell(self._cells[index], may_hold_names)
        return values


def read_table(
    path: Path,
    *,
    columns: Columns,
    required: Collection[str] = (),
    sheet: str = "",
    column_map: Mapping[str, str] | None = None,
) -> Table:
    """Open a table in any registered format. Raise BAD_TABLE if it cannot be read.

    `sheet` names a workbook's sheet. `column_map` maps headings to names in `columns`; an unknown
    name is BAD_REQUEST.
    """
    matcher = ColumnMatcher(columns, column_map or {})
    table = Table(open_reader(TableSource(path, sheet), matcher))
    keys = set(map(normalise_heading, table.headings))
    missing = [repr(text) for text in column_map or () if normalise_heading(text) not in keys]
    if missing := missing or [column for column in required if column not in table.columns]:
        cause = f"no column named {' or '.join(missing)}; found {format_headings(table.headings)}"
        raise make_table_error(path, cause)
    return table
