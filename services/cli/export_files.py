"""The headings of an export, by which an earlier export is recognised."""

import re
from pathlib import Path

from timbrel.cli.output_file import OutputKind, build_signature_matcher

# No heading of a suggestion is a manifest's, so that `add` never reads one as a label.
HEADINGS = ("song", "artist", "title", "attribute", "rank", "recommended", "score", "source")
WIDE_HEADINGS = ("id", "artist", "title")
SUGGESTION_PREFIX = "suggested_"
# A table with an added column does not match.
_HEADER_PATTERN = (
    f'(?:{",".join(HEADINGS)}|{",".join(WIDE_HEADINGS)}(?:,"?{SUGGESTION_PREFIX}[^,\n]+)+)\n'
)
_is_text_export_file = build_signature_matcher(
    _HEADER_PATTERN + r'|\{"source": (".*?"), "id": \1, "artist": .*"attributes": \['
)


def _is_export_file(path: Path) -> bool:
    from timbrel.tables.workbook.single_sheet import read_single_sheet_header

    return _is_text_export_file(path) or bool(
        re.match(_HEADER_PATTERN, ",".join(read_single_sheet_header(path)) + "\n")
    )


EXPORT = OutputKind("an earlier export", _is_export_file)
# A merged table cannot be told from the user's own, so none is replaced without --force.
MERGED_TABLE = OutputKind("empty", lambda _: False)
