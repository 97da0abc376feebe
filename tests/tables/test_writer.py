import csv

import pytest
from python_calamine import CalamineWorkbook

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.tables import read_table
from timbrel.tables.columns import Column
from timbrel.tables.writer import MAX_WORKBOOK_CELL_LENGTH, open_table_writer

TEXTS = [
    *("=1+1", "@SUM(A1)", "+cmd|x", "-x", "'=1+1", "''-x", "'tis", "-", "-3", "'-3", "{=A1}"),
    *("007", "12345678901234567890", "1e5", "2024-01-02", "3/4", "TRUE", "https://example.com"),
    *('a "b", c', "a;b", "a\nb", "a\r\nb", "a\x1bb", "_x0041_", "<r>a & b</r>", "Björk 音楽"),
]


def write_table(path, rows):
    is_workbook = path.suffix.lower() == ".xlsx"
    with (
        path.open("wb") as file,
        open_table_writer(file, ["id", "text"], is_workbook=is_workbook) as write_row,
    ):
        for row in rows:
            write_row(row)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_open_table_writer_round_trips_text(tmp_path, name):
    write_table(tmp_path / name, enumerate(TEXTS))
    table = read_table(tmp_path / name, columns={"id": Column(), "text": Column()})
    assert [row.get_text("text") for row in table.rows] == TEXTS


def test_open_table_writer_types_workbook_cells(tmp_path):
    write_table(tmp_path / "table.xlsx", [("007", 0.5), ("=1+1", None)])
    with CalamineWorkbook.from_path(tmp_path / "table.xlsx") as book:
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert rows[1:] == [["007", 0.5], ["=1+1", ""]]


def test_open_table_writer_escapes_formulas_and_quotes_numeric_text_in_csv(tmp_path):
    write_table(tmp_path / "table.csv", [("007", 0.5), (" =1+1", "\tx")])
    lines = (tmp_path / "table.csv").read_text("utf-8-sig").splitlines()
    assert lines[1] == '"007",0.5'
    assert next(csv.reader(lines[2:])) == ["' =1+1", "'\tx"]


def test_open_table_writer_refuses_to_truncate_a_workbook_cell(tmp_path):
    with assert_raises_reason(Reason.BAD_REQUEST):
        write_table(tmp_path / "table.xlsx", [("a", "x" * (MAX_WORKBOOK_CELL_LENGTH + 1))])
