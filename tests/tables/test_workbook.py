import datetime
import zipfile
from typing import NamedTuple

import pytest
import xlsxwriter
import xlwt

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.tables import workbook
from timbrel.tables.manifest import Manifest
from timbrel.tables.triplets import read_triplets
from timbrel.vocabulary.file import read_vocabulary


class Formatted(NamedTuple):
    value: int
    number_format: str
    text: str


def enumerate_cells(rows):
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            if value is not None:
                yield row, column, value


def write_xlsx(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, column, value in enumerate_cells(rows):
                if isinstance(value, Formatted):
                    sheet.write(
                        row,
                        column,
                        value.value,
                        book.add_format({"num_format": value.number_format}),
                    )
                else:
                    sheet.write(row, column, value)
    return path


def write_xls(path, sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for row, column, value in enumerate_cells(rows):
            if isinstance(value, Formatted):
                sheet.write(
                    row, column, value.value, xlwt.easyxf(num_format_str=value.number_format)
                )
            else:
                sheet.write(row, column, value)
    book.save(path)
    return path


def format_ods_cell(value):
    if value is None:
        return "<table:table-cell/>"
    if isinstance(value, str):
        attributes, text = 'office:value-type="string"', value
    else:
        number, _, text = value if isinstance(value, Formatted) else (value, "", value)
        attributes = f'office:value-type="float" office:value="{number}"'
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def write_ods(path, sheets):
    """Like LibreOffice, end each sheet with a million repeated empty rows."""
    content = ""
    for name, rows in sheets.items():
        content += f'<table:table table:name="{name}">'
        for row in rows:
            content += (
                f"<table:table-row>{''.join(map(format_ods_cell, row or [None]))}</table:table-row>"
            )
        content += (
            '<table:table-row table:number-rows-repeated="1048000">'
            '<table:table-cell table:number-columns-repeated="1024"/>'
            "</table:table-row></table:table>"
        )
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>{content}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


@pytest.mark.parametrize("write_workbook", [write_xlsx, write_xls, write_ods])
def test_manifest_reads_a_workbook_by_content_and_preserves_ids(tmp_path, write_workbook):
    rows = [
        ["Catalogue"],
        [],
        [" ID ", "Genre", "BPM", "Year"],
        ["007", "Jazz; Soul", 120.5, 1999],
        [],
        [12, "#N/A", 90],
        [Formatted(42, "00000", "00042")],
        [Formatted(1234, '"TRK"-00\\-000', "TRK-01-234")],
        [123456789012345, 1980],
        ["Total", 5],
    ]
    sheets = {
        "Notes": [["Name", "Year"], ["Ann", 2020]],
        "Tracks": [[], *([None, *row] for row in rows)],
    }
    songs = list(Manifest(write_workbook(tmp_path / "songs.csv", sheets), ["genre"]).songs)
    assert [(song.line, song.id, song.bpm, song.year) for song in songs] == [
        (5, "007", "120.5", "1999"),
        (7, "12", "90", ""),
        (8, "00042", "", ""),
        (9, "TRK-01-234", "", ""),
        (10, "123456789012345", "", ""),
    ]
    assert [tag.text for song in songs for tag in song.tags] == ["Jazz", "Soul", "1980"]


def test_manifest_reads_dates_formulas_and_merged_cells_and_skips_hidden_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "songs.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet, hidden_sheet = book.add_worksheet(), book.add_worksheet()
        sheet.write_row("A1", ["id", "genre", "release date"])
        sheet.write_column("A2", [1e21, 0.1 + 0.2])
        sheet.write_formula("A4", "=1+2", value=3)
        sheet.merge_range("B2:B3", "Jazz")
        sheet.write("C2", datetime.date(1999, 12, 31))
        hidden_sheet.write_row("A1", ["id", "genre"])
        hidden_sheet.write_row("A2", ["old", "Pop"])
        hidden_sheet.hide()
    songs = Manifest(tmp_path / "songs.xlsx", ["genre"]).songs
    assert [(song.id, len(song.tags), song.year) for song in songs] == [
        ("1" + "0" * 21, 1, "1999-12-31"),
        ("0.3", 1, ""),
        ("3", 0, ""),
    ]


def test_manifest_requires_sheet_when_several_sheets_qualify(tmp_path):
    sheets = {name: [["id", "genre"], [name, "Jazz"]] for name in ("Old", "New")}
    path = write_xlsx(tmp_path / "songs.xlsx", sheets)
    with assert_raises_reason(Reason.BAD_TABLE, match="'Old', 'New'; choose one with --sheet"):
        Manifest(path, ["genre"])
    with assert_raises_reason(Reason.BAD_TABLE, match="no sheet named 'Neu'; found 'Old', 'New'"):
        Manifest(path, ["genre"], sheet="Neu")
    assert [song.id for song in Manifest(path, ["genre"], sheet="new").songs] == ["New"]


def test_read_vocabulary_and_read_triplets_accept_a_sheet(tmp_path):
    sheets = {
        "Rules": [["tag", "role"], ["sexy", "blocked"]],
        "Triplets": [["user", "song", "tags"], [1, 2, "jazz, soul"]],
    }
    path = write_xlsx(tmp_path / "book.xlsx", sheets)
    assert read_vocabulary(path, sheet="Rules").blocked == ("sexy",)
    assert list(read_triplets(path, "Triplets")) == [
        (2, ("1", "2", "jazz", "")),
        (2, ("1", "2", "soul", "")),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([], "no cell has a value in 'Sheet'"), ([["Ref", "Feel"]], "no header.*'Ref', 'Feel'")],
)
def test_manifest_rejects_a_sheet_without_a_header(tmp_path, rows, cause):
    with assert_raises_reason(Reason.BAD_TABLE, match=cause):
        Manifest(write_xlsx(tmp_path / "songs.xlsx", {"Sheet": rows}), [])


@pytest.mark.parametrize("write_workbook", [write_xlsx, write_xls])
def test_manifest_rejects_a_truncated_workbook(tmp_path, write_workbook):
    path = write_workbook(tmp_path / "songs.xlsx", {"Sheet": [["id"], [1]]})
    path.write_bytes(path.read_bytes()[:600])
    with assert_raises_reason(Reason.BAD_TABLE, match="damaged"):
        Manifest(path, [])


@pytest.mark.parametrize("reference", ["XFD1048576", "U1000000"])
def test_manifest_rejects_a_huge_sparse_range(tmp_path, reference):
    with xlsxwriter.Workbook(tmp_path / "songs.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write(reference, "stray")
    with assert_raises_reason(Reason.BAD_TABLE, match="stray cell"):
        Manifest(tmp_path / "songs.xlsx", [])


def test_manifest_rejects_a_workbook_that_expands_past_the_limit(tmp_path):
    path = write_xlsx(tmp_path / "songs.xlsx", {"Sheet": [["id"], [1]]})
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as member,
    ):
        member.writelines([b" " * 2**20] * (workbook.MAX_EXPANDED_BYTES >> 20))
    with assert_raises_reason(Reason.BAD_TABLE, match="may expand to 536,870,912 bytes"):
        Manifest(path, [])
