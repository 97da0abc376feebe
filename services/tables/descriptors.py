"""Parse a year or a tempo as people write it, in a cell or in a file's tag."""

import re
from unicodedata import normalize

from timbrel.common.core.limits import MAX_BPM

# A year, alone or at the start of a compact date such as 19990301.
_YEAR = re.compile(r"(?<![0-9])[12][0-9]{3}(?=(?:[0-9]{4})?(?![0-9]))")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")


def parse_year(text: str) -> int:
    """Return the year of a date such as `1999-03-01`, or 0."""
    return int(match[0]) if (match := _YEAR.search(normalize("NFKC", text))) else 0


def parse_bpm(text: str) -> float:
    """Return the first number of text such as `ca. 121,5 BPM`, or 0 if that is no tempo."""
    match = _NUMBER.search(normalize("NFKC", text).replace(",", "."))
    return bpm if match and 1 <= (bpm := float(match[0])) <= MAX_BPM else 0
