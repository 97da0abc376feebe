"""The displayed text of numeric cells with leading zeros, which calamine does not report."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse

from timbrel.tables.workbook import ZIP_SIGNATURE

type CellTexts = dict[tuple[int, int], str]  # (row, column) from 0 -> text

_FORMAT_TOKEN = re.compile(r'"[^"]*"|\\.|[-0 ]')
_CELL_REFERENCE = re.compile(r"([A-Z]+)(\d+)")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def read_padded_numbers(path: Path, sheet_name: str) -> CellTexts:
    """Return the text of each integer cell whose format is like `00000` or `"TRK"-0000`."""
    with path.open("rb") as file:
        if file.read(4) != ZIP_SIGNATURE:
            return _read_xls(path, sheet_name)
        with zipfile.ZipFile(file) as archive:
            members = set(archive.namelist())
            if {"xl/styles.xml", "xl/workbook.xml"} <= members:
                return _read_xlsx(archive, sheet_name)
            return _read_ods(archive, sheet_name) if "content.xml" in members else {}


def _parse_format(code: str) -> list[str]:
    """Return the tokens of an Excel number format that pads with zeros; else an empty list."""
    code = code.partition(";")[0]
    tokens: list[str] = _FORMAT_TOKEN.findall(code)
    return tokens if "".join(tokens) == code and tokens.count("0") > 1 else []


def _apply_format(tokens: list[str], number: float) -> str:
    """Return `number` as displayed, or '' unless it is a non-negative integer."""
    if number < 0 or not number.is_integer():
        return ""
    digits = str(int(number)).zfill(tokens.count("0"))
    # The first placeholder takes any excess digits.
    first_length = len(digits) - tokens.count("0") + 1
    groups = iter([digits[:first_length], *digits[first_length:]])
    return "".join(
        next(groups) if token == "0" else token.strip('"').removeprefix("\\") for token in tokens
    )


def _read_xls(path: Path, sheet_name: str) -> CellTexts:
    import xlrd  # type: ignore[import-untyped]

    with xlrd.open_workbook(
        path,
        io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    ) as book:
        formats = [
            _parse_format(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list
        ]
        if not any(formats):
            return {}
        return {
            (row, column): _apply_format(formats[cell.xf_index], cell.value)
            for row, cells in enumerate(book.sheet_by_name(sheet_name).get_rows())
            for column, cell in enumerate(cells)
            if cell.ctype == xlrd.XL_CELL_NUMBER and formats[cell.xf_index]
        }


def _read_xlsx(archive: zipfile.ZipFile, sheet_name: str) -> CellTexts:
    styles = fromstring(archive.read("xl/styles.xml"))
    codes = {
        item.get("numFmtId"): item.get("formatCode", "") for item in styles.iterfind("{*}numFmts/*")
    }
    formats = {
        str(index): tokens
        for index, cell_format in enumerate(styles.iterfind("{*}cellXfs/*"))
        if (tokens := _parse_format(codes.get(cell_format.get("numFmtId"), "")))
    }
    texts: CellTexts = {}
    if not formats:
        return texts
    row = -1
    for element in _iterate_elements(archive, _find_xlsx_sheet(archive, sheet_name), "row"):
        # The references of rows and cells are optional, and default to the next position.
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            reference = _CELL_REFERENCE.match(cell.get("r", ""))
            column = _parse_column(reference[1]) if reference else column + 1
            style = cell.get("s", "0")
            if style in formats and cell.get("t", "n") == "n" and (value := cell.findtext("{*}v")):
                texts[row, column] = _apply_format(formats[style], float(value))
    return texts


def _find_xlsx_sheet(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """Return the name of the archive member that holds the sheet."""
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == sheet_name)
    sheet_id = next(value for name, value in sheet.items() if name.endswith("}id"))
    relationships = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in relationships if item.get("Id") == sheet_id)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _parse_column(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _read_ods(archive: zipfile.ZipFile, sheet_name: str) -> CellTexts:
    """OpenDocument stores each cell's displayed text beside its value."""
    texts: CellTexts = {}
    row = 0
    for element in _iterate_elements(archive, "content.xml", "table-row", "table"):
        if element.tag == f"{_ODS_TABLE}table":
            if element.get(f"{_ODS_TABLE}name") == sheet_name:
                return texts
            texts, row = {}, 0
            continue
        rows = range(row, row + int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1)))
        row, column = rows.stop, 0
        for cell in element:
            columns = range(
                column, column + int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
            )
            column = columns.stop
            value = cell.get(f"{_ODS_OFFICE}value")
            if value and (paragraph := cell.find("{*}p")) is not None:
                text = "".join(paragraph.itertext())
                digits = re.sub(r"\D", "", text)
                if (
                    text != value
                    and digits.lstrip("0") == value.lstrip("0")
                    and re.fullmatch(r"[-\w ]+", text)
                ):
                    texts |= {(index, offset): text for index in rows for offset in columns}
    return {}


def _iterate_elements(archive: zipfile.ZipFile, member: str, *names: str) -> Iterator[Element]:
    """Yield each complete element with a local name in `names`, and then free its content."""
    suffixes = tuple(f"}}{name}" for name in names)
    with archive.open(member) as file:
        for _, element in iterparse(file):
            if element.tag.endswith(suffixes):
                yield element
                element.clear()
