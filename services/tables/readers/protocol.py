"""The extension point for table formats."""

from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple, Protocol

from timbrel.tables.header import ColumnMatcher, Header
from timbrel.tables.source import TableSource

type Record = tuple[int, list[str]]  # The first line or row number, from 1, and the cells.


class NumberText(str):
    """The text of a workbook's numeric cell."""

    __slots__ = ()


class Grid(NamedTuple):
    """A table as it was written. `read_rows` includes titles, the header, blank rows and totals."""

    header_line: int
    delimiter: str  # '' for a workbook.
    read_rows: Callable[[], Iterator[Record]]


class TableReader(Protocol):
    """Reads one format as text cells. Every failure is a BAD_TABLE error."""

    has_sheets: ClassVar[bool]
    header: Header

    def __init__(self, source: TableSource, matcher: ColumnMatcher) -> None:
        """Locate the header, and resolve its headings with `matcher`."""

    @staticmethod
    def can_read(source: TableSource) -> bool:
        """Return whether `source` has this reader's format."""

    def read_records(self) -> Iterator[Record]:
        """Yield the data rows from the start, each with a cell for every index in `header`."""

    def read_grid(self) -> Grid:
        """Return the table for copying. A data row has the number that `read_records` gives it."""
