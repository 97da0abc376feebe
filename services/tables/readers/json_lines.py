"""JSON Lines: an object for each row, whose keys are the headings."""

import json
from collections import Counter, deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from typing import ClassVar

from timbrel.tables.header import ColumnMatcher, Header
from timbrel.tables.lists import join_values
from timbrel.tables.readers.protocol import Grid, Record
from timbrel.tables.source import TableSource, is_filler, make_table_error

# Numbers stay as written. An object becomes a tuple of pairs, to detect duplicate keys.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=tuple
)
_MAX_KEYS = 1000  # Of cached headers and of reported ignored keys, to bound memory.
_FORMAT_HINT = "JSON Lines has one whole object on each line"


class JsonLinesReader:
    has_sheets: ClassVar[bool] = False

    @staticmethod
    def can_read(source: TableSource) -> bool:
        first_line = next((text.strip() for text in source.read_lines() if not is_filler(text)), "")
        has_suffix = source.path.suffix.lower() in (".jsonl", ".ndjson", ".json")
        has_prefix = first_line == "[" or first_line.startswith(("{", "[{"))
        return bool(first_line) and (has_suffix or has_prefix)

    def __init__(self, source: TableSource, matcher: ColumnMatcher) -> None:
        self._source = source
        self._match_header = lru_cache(_MAX_KEYS)(self._match_keys)
        self._matcher = matcher
        self._line = 0
        self._cell_counts: Counter[str] = Counter()
        self._mapping: dict[str, str] = {}
        self._ignored: dict[str, None] = {}
        # Any line may have a new key, so the columns are known only after a whole pass.
        deque(self._read_objects(), maxlen=0)
        cell_indices = count()
        self.header = Header(
            {
                column: list(islice(cell_indices, size))
                for column, size in self._cell_counts.items()
            },
            self._mapping,
            [key for key in self._ignored if key not in self._mapping],
        )

    def read_records(self) -> Iterator[Record]:
        width = self._cell_counts.total()
        for line, header, values in self._read_objects():
            cells = [""] * width
            for column, value_indices in header.indices.items():
                for index, value_index in zip(
                    self.header.indices[column], value_indices, strict=False
                ):
                    value = values[value_index]
                    cells[index] = (
                        value if isinstance(value, str) else self._format_cell(value, column, line)
                    )
            yield line, cells

    def read_grid(self) -> Grid:
        raise make_table_error(
            self._source.path, "JSON Lines has no columns; use CSV or a workbook"
        )

    def _match_keys(self, keys: tuple[str, ...]) -> Header:
        """Return the header of one object, and merge it into the table's."""
        header = self._matcher.match_header(keys, self._source.path, self._line)
        self._cell_counts |= Counter(
            {column: len(indices) for column, indices in header.indices.items()}
        )
        self._mapping |= header.mapping
        if len(self._ignored) < _MAX_KEYS:
            self._ignored |= dict.fromkeys(header.ignored)
        return header

    def _read_objects(self) -> Iterator[tuple[int, Header, tuple[object, ...]]]:
        path = self._source.path
        for line, text in enumerate(self._source.read_lines(), 1):
            if is_filler(text):
                continue
            if text.lstrip().startswith("["):
                cause = f"this is an array; {_FORMAT_HINT}, as `jq -c '.[]'` writes"
                raise make_table_error(path, cause, line)
            try:
                pairs = _DECODER.decode(text)
            except json.JSONDecodeError as error:
                cause = f"{error.msg} (character {error.pos + 1}); {_FORMAT_HINT}"
                raise make_table_error(path, cause, line) from error
            except RecursionError as error:
                raise make_table_error(path, "the JSON is nested too deeply", line) from error
            if not isinstance(pairs, tuple):
                raise make_table_error(path, f"not an object; {_FORMAT_HINT}", line)
            if pairs:
                keys, values = zip(*pairs, strict=True)
                self._line = line
                yield line, self._match_header(keys), values

    def _format_cell(self, value: object, column: str, line: int) -> str:
        if isinstance(value, list):
            return join_values(self._format_scalar(item, column, line) for item in value)
        return self._format_scalar(value, column, line)

    def _format_scalar(self, value: object, column: str, line: int) -> str:
        if isinstance(value, list | tuple):
            cause = f"{column} is nested; it must be text or a list of text"
            raise make_table_error(self._source.path, cause, line)
        if isinstance(value, bool):
            return json.dumps(value)
        return "" if value is None else str(value)
