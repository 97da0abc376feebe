"""A review table: a row for each suggestion, in which a person fills in `decision`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from timbrel.common.core.attributes import normalise_attribute
from timbrel.common.core.errors import TimbrelError
from timbrel.tables.columns import Column, Columns
from timbrel.tables.header import normalise_heading
from timbrel.tables.readers.workbook import WorkbookReader
from timbrel.tables.source import TableSource
from timbrel.tables.table import read_table

REVIEW_COLUMNS: Columns = {
    "id": Column(fallbacks=("song id", "song", "track id"), is_key=True),
    "attribute": Column(),
    "tag": Column(),
    "decision": Column(("decisions",), is_key=True),
    # Hashes of the exported id and tag, which no spreadsheet converts.
    "check": Column(),
}
DECISIONS = ("accept", "reject", "clear")

# The last two are the `--json` output of `review list` and of `audit`.
_MARKER_HEADINGS = (
    {"decision"},
    {"decisions"},
    {"attribute", "check"},
    {"attribute", "score", "evidence"},
    {"attribute", "score", "alternative"},
)
_HEADER_SEARCH_BYTES = 1 << 16
_CHECK = re.compile("x([0-9a-f]{12})x([0-9a-f]{6})")
# Spreadsheets translate TRUE and FALSE, here into German, French and Spanish.
_DECISIONS_BY_WORD = {
    word: decision
    for decision, words in {
        "accept": "accept accepted a yes y x ok true 1 ✓ ✔ ☑ wahr vrai verdadero",
        "reject": "reject rejected r no n false 0 falsch faux falso",
        "clear": "clear cleared",
    }.items()
    for word in words.split()
}


class ReviewRow(NamedTuple):
    line: int
    song_id: str
    attribute: str
    tag: str
    decision: str  # One of DECISIONS, '' if undecided, or else the cell's text.
    id_hash: str  # '' without a `check` cell, as is `tag_hash`.
    tag_hash: str


def hash_song_id(song_id: str) -> str:
    return xxhash.xxh3_64_hexdigest(song_id.encode())[:12]


def hash_tag(tag: str) -> str:
    return xxhash.xxh3_64_hexdigest(tag.encode())[:6]


def format_check(song_id: str, tag: str) -> str:
    return f"x{hash_song_id(song_id)}x{hash_tag(tag)}"


def read_review_rows(path: Path, sheet: str = "") -> Iterator[ReviewRow]:
    table = read_table(
        path, columns=REVIEW_COLUMNS, required=("id", "tag", "decision"), sheet=sheet
    )
    for row in table.rows:
        song_id, attribute, tag, text, check = map(row.get_text, REVIEW_COLUMNS)
        decision = _DECISIONS_BY_WORD.get(text.casefold().rstrip(".\ufe0f"), text)
        hashes = match.groups() if (match := _CHECK.fullmatch(check.lower())) else ("", "")
        yield ReviewRow(row.line, song_id, normalise_attribute(attribute), tag, decision, *hashes)


def is_review_header(headings: Sequence[str]) -> bool:
    """Return whether the `tag` column holds suggestions, even with no `decision` column."""
    keys = set(map(normalise_heading, headings))
    return "tag" in keys and any(keys >= marker for marker in _MARKER_HEADINGS)


def has_headings(path: Path, headings: Sequence[str]) -> bool:
    """Return whether the file is one table with exactly these headings."""
    try:
        table = read_table(path, columns=REVIEW_COLUMNS)
        return set(table.headings) == set(headings) and len(_list_sheets(path)) == 1
    except TimbrelError:
        return False


def has_decisions(path: Path) -> bool:
    """Return whether any sheet of the file has, or may have, a filled `decision` cell."""
    try:
        sheets = _list_sheets(path)
    except TimbrelError:
        return False
    for sheet in sheets:
        try:
            table = read_table(path, columns=REVIEW_COLUMNS, sheet=sheet)
            if any(row.get_text("decision") for row in table.rows):
                return True
        except TimbrelError as error:
            # A malformed review table may have decisions in the rows that cannot be read.
            if "both name the column" in error.message or _has_review_header_line(path):
                return True
    return False


def _has_review_header_line(path: Path) -> bool:
    """Search the bytes, since the encoding may be unknown. UTF-16 has a NUL beside each letter."""
    with path.open("rb") as file:
        lines = file.read(_HEADER_SEARCH_BYTES).replace(b"\0", b"").lower().splitlines()
    return any(b"decision" in line and b"tag" in line for line in lines)


def _list_sheets(path: Path) -> list[str]:
    """Return a workbook's sheet names, or [''] for any other file."""
    if WorkbookReader.can_read(TableSource(path)):
        from python_calamine import CalamineError, CalamineWorkbook

        with suppress(CalamineError), path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file).sheet_names
    return [""]
