"""Split cells and tag fields into values, and recognise placeholders."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice

# A comma separates values unless it is inside a number, or in Discogs' one genre with commas.
_COMMA_VALUE = re.compile(
    r"(?:folk, ?world,? ?(?:&|and) ?country|\b\d{1,3}(?:,\d{3})+\b|[^,])+", re.I
)
# "Earth, Wind & Fire" and "Tyler, the Creator" look like lists, but end like names.
_NAME_ENDING = re.compile(r"(?:^|\s)(?:&|and)\s|^the\b", re.I)
_PRINTED_LIST_STARTS = ('["', "['", "[]")
_SAMPLE_SIZE = 1000
_STRAY_PIPE_RATIO = 10  # With this many `;` lists for each cell with a `|`, the `|` is text.
_LINE_BREAK = re.compile(r"[\r\n\v\x85\u2028\u2029]")
# `no`, `none`, `null` and `NA` are absent: each can be a real tag.
_PLACEHOLDER = re.compile(
    r"[-?\u2013\u2014]*|\(255\)|#?n/a|#(?:(?:value|ref|num|null|div/0)!|name\?)"
    r"|[(<\[]?(?:other|unknown(?: (?:genre|style|mood|artist|album))?)[)>\]]?",
    re.I,
)


def is_placeholder(text: str) -> bool:
    """Return whether `text` is blank or marks a missing value, such as `Unknown` or `#N/A`."""
    return bool(_PLACEHOLDER.fullmatch(text.strip()))


def split_tag_field(text: str, is_known_name: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Split `text` at `;`, NUL, `|`, line breaks and commas, and return the non-empty values.

    Neither `text` nor a part of it is split further if `is_known_name` accepts it.
    """
    values = [text.strip()]
    for split in (split_values, _split_on_line_breaks, _split_on_pipes, split_on_commas):
        values = [
            part for value in values for part in ([value] if is_known_name(value) else split(value))
        ]
    return values


def _split_on_line_breaks(text: str) -> list[str]:
    return [value for part in _LINE_BREAK.split(text) if (value := part.strip())]


def _split_on_pipes(text: str) -> list[str]:
    return [value for part in text.split("|") if (value := part.strip())]


def split_values(text: str) -> list[str]:
    """Return the values that `;` or NUL separate, trimmed, without the empty ones."""
    return [value for part in text.replace("\0", ";").split(";") if (value := part.strip())]


def join_values(values: Iterable[str]) -> str:
    """Return `values` as one cell that is marked as a list, even if it has a single value."""
    return "\0".join(values) + "\0"


def unwrap_printed_list(cell: str) -> str:
    """Convert `["a", "b"]` or `['a', 'b']`, as data frames write lists, with `join_values`."""
    if cell.startswith(_PRINTED_LIST_STARTS):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return join_values(parse(cell))
    return cell


def split_on_commas(cell: str) -> list[str]:
    return [value for part in _COMMA_VALUE.findall(cell) if (value := part.strip())]


class ColumnSplitter:
    """Splits the cells of one column. `cells` is consumed once, at the first `,` or `|`.

    `;`, NUL and line breaks always separate values. A `|` or a comma does so only in a cell with
    no stronger separator, and only if the column's lists show that it is a separator there.
    """

    def __init__(self, cells: Iterable[str]) -> None:
        self._cells = cells

    def split_cell(self, cell: str, may_hold_names: bool) -> list[str]:
        """With `may_hold_names`, `Earth, Wind & Fire` is no evidence of comma lists."""
        cell = unwrap_printed_list(cell.strip())
        values = split_values(cell)
        if not cell.isprintable():
            # A list that was wrapped by hand has a comma before the line break.
            lines = [line for value in values for line in _split_on_line_breaks(value)]
            values = (
                lines
                if len(lines) == len(values)
                else [text for line in lines if (text := line.rstrip(", "))]
            )
        if ";" in cell or "\0" in cell:
            return values
        if "|" in cell and self._has_pipe_lists():
            return [part for value in values for part in _split_on_pipes(value)]
        if "," in cell and self._has_comma_lists(may_hold_names):
            return [part for value in values for part in split_on_commas(value)]
        return values

    def _has_pipe_lists(self) -> bool:
        return self._list_counts["|"] * _STRAY_PIPE_RATIO > self._list_counts[";"]

    def _has_comma_lists(self, may_hold_names: bool) -> bool:
        counts = self._list_counts
        comma_count = counts[","] + (0 if may_hold_names else counts["name"])
        return comma_count > counts[";"] and comma_count >= max(counts["|"], counts["\n"])

    @cached_property
    def _list_counts(self) -> Counter[str]:
        """How many of the column's first lists have each separator as their strongest."""
        return Counter(islice(filter(None, map(_classify_list, self._cells)), _SAMPLE_SIZE))


def _classify_list(cell: str) -> str:
    """Return the strongest separator in `cell`; `name` for a comma in a possible name; or ''."""
    cell = unwrap_printed_list(cell.strip())
    if ";" in cell or "\0" in cell:
        return ";"
    if "|" in cell:
        return "|"
    if "," in cell and len(values := split_on_commas(cell)) > 1:
        return "name" if _NAME_ENDING.search(values[-1]) else ","
    return "\n" if _LINE_BREAK.search(cell) else ""
