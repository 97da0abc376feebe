import csv
import io
from datetime import date

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from tests.support.backups import run_command
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason

OPTIONS = "--top", 1, "--attributes", "genre,mood"
NEW_HEADINGS = ["suggested_genre", "suggested_mood"]
SONGS = make_toy_songs(24)
SONGS[0] |= {"id": "007", "artist": "=1+1", "title": 'a, "b"\x1b'}
SONGS[1] |= {"id": "/music/a.mp3", "genre": "", "mood": ""}


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, SONGS)
        add_songs(client, directory, [{"id": "no-audio"}])
        client.train()
        yield client


@pytest.fixture
def run_export(catalogue):
    return lambda *arguments: run_command(catalogue.settings.home, "export", *arguments, *OPTIONS)


def read_rows(path, delimiter=","):
    if path.suffix == ".xlsx":
        return (
            CalamineWorkbook.from_path(path)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    return list(csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig")), delimiter=delimiter))


@pytest.mark.parametrize(("suffix", "artist"), [("csv", "'=1+1"), ("xlsx", "=1+1")])
def test_export_writes_a_row_for_each_song_in_the_wide_layout(run_export, tmp_path, suffix, artist):
    path = tmp_path / f"wide.{suffix}"
    run_export(path)
    long_row = read_rows(path)[3]
    assert "No suggestions for 1 song" in run_export(path, "--layout", "wide")
    rows = read_rows(path)
    assert (rows[0], len(rows)) == (["id", "artist", "title", *NEW_HEADINGS], 26)
    assert rows[2:4] == [["007", artist, 'a, "b"\x1b', "jazz", "calm"], ["no-audio", *[""] * 4]]
    assert [*long_row[:4], long_row[5]] == ["007", artist, r'a, "b"\x1b', "genre", "jazz"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_export_wide_layout_changes_no_song_when_it_is_added(client, tmp_path, suffix):
    names = {"id": "a\tb\nc\u2028d", "artist": "\u202bname\u202c", "title": "x\r\ny\x1bz"}
    add_songs(client, tmp_path, [SONGS[2] | names, *SONGS[3:]])
    client.train()
    songs, path = list(client.songs()), tmp_path / f"wide.{suffix}"
    run_command(client.settings.home, "export", path, "--layout", "wide")
    assert client.add(path).unchanged == len(songs)
    assert list(client.songs()) == songs


def test_export_merge_copies_delimited_text_cell_for_cell(run_export, tmp_path):
    table, output = tmp_path / "table.csv", tmp_path / "merged.csv"
    table.write_bytes(
        "Our catalogue\n"
        "Released;Nr;Path;Notes;Notes\n"
        '01/02/2024;song-002;;"two\nlines; é";=A1\n'
        "\n"
        "1.5E+10;0042;;'@x\n"
        "Released;Nr;Path;Notes;Notes\n"
        ";unknown;/music/a.mp3;;\n"
        " 2024;007;;;\n"
        "Total 4\n".encode("cp1252")
    )
    headings = ["Released", "Nr", "Path", "Notes", "Notes", *NEW_HEADINGS]
    expected = [
        ["Our catalogue"],
        headings,
        ["01/02/2024", "song-002", "", "two\nlines; é", "=A1", "folk", "calm"],
        [],
        ["1.5E+10", "0042", "", "'@x", "", "", ""],
        headings,
        ["", "unknown", "/music/a.mp3", "", "", "metal", "angry"],
        [" 2024", "007", "", "", "", "jazz", "calm"],
        ["Total 4"],
    ]
    assert "1 of 4 rows" in run_export(output, "--merge", table, "--column", "Nr=id")
    assert read_rows(output, ";") == expected

    with assert_raises_reason(Reason.OUTPUT_EXISTS):
        run_export(output, "--merge", output, "--column", "Nr=id")
    run_export(output, "--merge", output, "--column", "Nr=id", "--force")
    assert read_rows(output, ";") == expected


def test_export_merge_keeps_a_workbooks_texts_and_numbers(run_export, tmp_path):
    table = tmp_path / "table.xlsx"
    with Workbook(table, {"default_date_format": "d/m/yy", "strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Our catalogue")
        sheet.write_row(2, 0, ["Track ID", "Price", "Released", "Notes"])
        sheet.write(3, 0, 7, book.add_format({"num_format": "000"}))
        sheet.write_row(3, 1, [12, date(2024, 2, 1), "=A1"])

    run_export(tmp_path / "merged.xlsx", "--merge", table)
    run_export(tmp_path / "merged.csv", "--merge", table)

    assert read_rows(tmp_path / "merged.xlsx") == [
        ["Our catalogue", *[""] * 5],
        [""] * 6,
        ["Track ID", "Price", "Released", "Notes", *NEW_HEADINGS],
        ["007", 12, "2024-02-01", "=A1", "jazz", "calm"],
    ]
    assert read_rows(tmp_path / "merged.csv")[3][:4] == ["007", "12", "2024-02-01", "'=A1"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id\nabsent\n", Reason.SONG_NOT_FOUND),
        ("genre\njazz\n", Reason.BAD_TABLE),
        ('{"id": "007"}\n', Reason.BAD_TABLE),
    ],
)
def test_export_merge_writes_nothing_for_an_unusable_table(run_export, tmp_path, text, reason):
    (table := tmp_path / "table.csv").write_text(text)
    with assert_raises_reason(reason, "table.csv"):
        run_export(tmp_path / "merged.csv", "--merge", table)
    assert list(tmp_path.iterdir()) == [table]


@pytest.mark.parametrize("name", ["wide.csv", "merged.xlsx", "tags.jsonl", "long.csv"])
def test_add_takes_no_label_from_an_export(catalogue, run_export, tmp_path, name):
    def list_labels():
        return {
            song.id: (song.tags, song.descriptors, song.feature_ids) for song in catalogue.songs()
        }

    (table := tmp_path / "table.csv").write_text("id\n/music/a.mp3\nsong-002\n")
    options = {"wide.csv": ["--layout", "wide"], "merged.xlsx": ["--merge", table]}.get(name, [])
    run_export(tmp_path / name, *options)
    expected = list_labels()
    if name == "long.csv":
        with assert_raises_reason(Reason.BAD_TABLE, "no column named id"):
            catalogue.add(tmp_path / name)
    else:
        assert catalogue.add(tmp_path / name).failed == 0
    assert list_labels() == expected
