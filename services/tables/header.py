"""Match a table's headings to the columns that a caller reads."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.tables.columns import EXPORT_SIGNATURES, Columns
from timbrel.tables.source import make_table_error

HEADER_SEARCH_ROWS = 100
_IGNORE = "ignore"  # The field in `column_map` for a heading that must not be read.
_MAX_HEADING_LENGTH = 256
_PUNCTUATION = re.compile(r"[\W_]+")
# As in `TRACK: Genre`, `ATTRIBUTE: Mood` and `CODE: ISRC`.
_PREFIX = re.compile(r"^(?:track|song|attribute|code)")


def normalise_heading(heading: str) -> str:
    """Return `heading` without case or punctuation, unless it is only punctuation, like `#`."""
    folded = unicodedata.normalize("NFKC", heading[:_MAX_HEADING_LENGTH]).casefold()
    return _PUNCTUATION.sub("", folded) or folded.strip()


def is_player_export(headings: Iterable[str]) -> bool:
    keys = set(map(normalise_heading, headings))
    return any(signature <= keys for signature in EXPORT_SIGNATURES)


def format_headings(headings: Iterable[str]) -> str:
    return ", ".join([repr(heading[:40]) for heading in headings if heading.strip()][:60])


@dataclass(frozen=True, slots=True)
class Header:
    indices: dict[str, list[int]]  # column -> cell indices; several only for a list column
    mapping: dict[str, str]  # heading -> column
    ignored: list[str]


class _Match(NamedTuple):
    rank: float  # Lower is better.
    column: str


class ColumnMatcher:
    """Matches headings in any case and punctuation. `column_map` (heading -> field) comes first."""

    def __init__(self, columns: Columns, column_map: Mapping[str, str]) -> None:
        self.fields = [
            name for name in columns if name.partition(":")[0] not in columns.keys() - {name}
        ]
        self._columns = columns
        matches = [(_Match(1, name), name) for name in self.fields]
        for name, column in columns.items():
            matches += [(_Match(2, name), alias) for alias in column.aliases]
            matches += [(_Match(rank, name), text) for rank, text in enumerate(column.fallbacks, 3)]
        matches += [
            (_Match(0, self._parse_field(heading, field)), heading)
            for heading, field in column_map.items()
        ]
        self._matches = {
            normalise_heading(heading): match for match, heading in sorted(matches, reverse=True)
        }

    def find_columns(self, cells: Iterable[str]) -> set[str]:
        """Return the columns that `cells` would provide as a header."""
        return {match.column for match in map(self._match_heading, cells) if match}

    def count_key_columns(self, cells: Iterable[str]) -> int:
        return sum(self._columns[name].is_key for name in self.find_columns(cells))

    def match_header(self, headings: Sequence[str], path: Path, line: int) -> Header:
        """Resolve `headings`. Raise BAD_TABLE if two compete equally for one column."""
        ranked: dict[str, list[tuple[float, int]]] = {}
        for index, match in enumerate(map(self._match_heading, headings)):
            if match:
                ranked.setdefault(match.column, []).append((match.rank, index))
        indices = {}
        for name, candidates in ranked.items():
            is_list, best_rank = self._columns[name].is_list, min(candidates)[0]
            indices[name] = [index for rank, index in candidates if is_list or rank == best_rank]
            first_indices: dict[str, int] = {}
            for index in indices[name]:
                key = normalise_heading(headings[index]) if is_list else ""
                if (first_index := first_indices.setdefault(key, index)) != index:
                    pair = f"{headings[first_index]!r} and {headings[index]!r}"
                    raise make_table_error(
                        path,
                        f"{pair} both name the column {name.partition(':')[0]}; keep one",
                        line,
                    )
        column_names = {index: name for name in indices for index in indices[name]}
        mapping = {headings[index].strip(): name for index, name in sorted(column_names.items())}
        ignored = [
            text for text in dict.fromkeys(map(str.strip, headings)) if text and text not in mapping
        ]
        return Header(indices, mapping, ignored)

    def make_no_header_error(self, path: Path, first_row: Iterable[str]) -> TimbrelError:
        return make_table_error(
            path,
            f"no header; no line names any of {', '.join(self.fields)}. "
            f"The first has {format_headings(first_row)}",
        )

    def _match_heading(self, heading: str) -> _Match | None:
        key = normalise_heading(heading)
        if not key:
            return None
        if match := self._matches.get(key):
            return match if match.column else None
        key = _PREFIX.sub("", key)
        if (match := self._matches.get(key)) and match.rank:
            return _Match(match.rank + 0.5, match.column)
        # Numbered columns, such as `Genre 2`.
        match = self._matches.get(key.rstrip("0123456789"))
        return match if match and match.rank and self._columns[match.column].is_list else None

    def _parse_field(self, heading: str, field: str) -> str:
        """Return the column that `field` names, or '' to ignore the heading."""
        names = {_IGNORE: ""} | {normalise_heading(name): name for name in self.fields}
        if (name := names.get(normalise_heading(field))) is None:
            raise TimbrelError(
                Reason.BAD_REQUEST,
                f"The heading {heading!r} is mapped to the unknown field {field!r}. "
                f"Use one of {', '.join(self.fields)}, or {_IGNORE}.",
            )
        return name
