"""The registry of table formats."""

from timbrel.tables.header import ColumnMatcher
from timbrel.tables.readers.delimited import DelimitedReader
from timbrel.tables.readers.json_lines import JsonLinesReader
from timbrel.tables.readers.protocol import TableReader
from timbrel.tables.readers.workbook import WorkbookReader
from timbrel.tables.source import TableSource, make_table_error

# In order of precedence. The last accepts any file.
READERS: list[type[TableReader]] = [
    WorkbookReader,
    JsonLinesReader,
    DelimitedReader,
]


def open_reader(source: TableSource, matcher: ColumnMatcher) -> TableReader:
    """Open `source` with the first registered reader that recognises it."""
    reader_type = next(reader for reader in READERS if reader.can_read(source))
    if source.sheet and not reader_type.has_sheets:
        raise make_table_error(
            source.path, f"no sheet named {source.sheet!r}; this is not a workbook"
        )
    return reader_type(source, matcher)
