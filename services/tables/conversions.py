"""Recognise text that a spreadsheet has converted: to a number, a date or another encoding."""

import glob
import re
import unicodedata
from collections.abc import Hashable, Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations, permutations

from timbrel.tables.formulas import unescape_formula

# A spreadsheet keeps 15 significant digits, and truncates or rounds the rest.
EXACT_DIGITS = 15

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_NUMBER = re.compile(r"[-+]?\d{1,40}(?:[.,]\d{1,40})?(?:e[-+]?\d{1,3})?", re.ASCII)
_DATE_PART = rf"(?:\d{{1,4}}+|{_MONTH})"
_DATE = re.compile(rf"{_DATE_PART}(?:[-/.:, ]{{0,2}}{_DATE_PART}){{1,2}}(?: 0?0:00(?::00)?)?")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")


def list_original_keys(text: str) -> set[Hashable]:
    """Return keys of which `list_cell_keys` has one, for any conversion of `text`."""
    text = _fold_text(text)
    keys: set[Hashable] = {text}
    if (number := _parse_number(text)) is not None:
        digits = f"{number:.80e}"
        mantissa, _, exponent = digits.partition("e")
        truncated = Decimal(f"{mantissa[: EXACT_DIGITS + 1 + (number < 0)]}e{exponent}")
        keys |= {number, truncated, Decimal(f"{number:.{EXACT_DIGITS - 1}e}")}
        keys |= {Decimal(repr(float(number)))}
        keys |= {("scientific", Decimal(f"{number:.{count}e}")) for count in range(EXACT_DIGITS)}
    if parts := _parse_date(text):
        keys.add(tuple(sorted(parts)))
    return keys


def list_cell_keys(cell: str) -> set[Hashable]:
    cell = _fold_text(unescape_formula(cell))
    keys: set[Hashable] = {cell}
    if (number := _parse_number(cell)) is not None:
        keys.add(("scientific", number) if "e" in cell else number)
    elif parts := sorted(_parse_date(cell)):
        # A spreadsheet completes a date of two parts with the year, or with the first day.
        keys |= {tuple(parts), *combinations(parts, 2)}
    return keys


def is_conversion(cell: str, text: str) -> bool:
    """Return whether a spreadsheet could have turned `text` into `cell`."""
    if list_cell_keys(cell) & list_original_keys(text):
        return True
    # Saving in a legacy encoding replaces the characters that it lacks.
    return not text.isascii() and fnmatchcase(cell, _NON_ASCII.sub("?*", glob.escape(text)))


def iterate_fraction_originals(cell: str) -> Iterator[str]:
    """Yield the texts like `3/4` that could have become `cell`, if that is a whole date."""
    text = _fold_text(cell)
    parts = _parse_date(text)
    if len(parts) == 3 or (parts and "-" in text and re.search(_MONTH, text)):
        for first, second in permutations(parts, 2):
            yield from (f"{first}{separator}{second}" for separator in "/-")


def _fold_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _parse_number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _parse_date(text: str) -> list[int]:
    """Return the two or three numbers of a date or time, with years in two digits; else []."""
    if text.isdigit() or not _DATE.fullmatch(text):
        return []
    parts = re.findall(_DATE_PART, text)[:3]
    return [int(part) % 100 if part.isdigit() else _MONTHS.index(part[:3]) + 1 for part in parts]
