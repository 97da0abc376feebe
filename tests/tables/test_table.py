import csv
import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.errors import assert_raises_reason
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason
from timbrel.tables import read_table, split_values
from timbrel.tables.columns import Column

COLUMNS = {
    "id": Column(("song id",)),
    "title": Column(("name",)),
    "tags": Column(),
    "mood": Column(),
}
CLEAN = 'id,title,tags\n007,"Björk, live",pop/rock; NA\n12,Café,null\n'
ROWS = [("007", "Björk, live", ["pop/rock", "NA"]), ("12", "Café", ["null"])]
JSON = (
    '{"id": "007", "title": "Björk, live", "tags": ["pop/rock", "NA"]}\n'
    '{"id": 12, "title": "Caf\\u00e9", "tags": "null"}\n'
)


def open_table(directory, content, name="songs.csv", **options):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, columns=COLUMNS, **options)


def read_rows(*args, **options):
    rows = open_table(*args, **options).rows
    return [(row.get_text("id"), row.get_text("title"), row.get_values("tags")) for row in rows]


EQUIVALENT_TABLES = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "tabs": "id\ttitle\ttags\n007\tBjörk, live\tpop/rock; NA\n12\tCafé\tnull\n",
    "semicolons": 'sep=;\nid;title;tags\n007;Björk, live;"pop/rock; NA"\n12;Café;null\n',
    "header case": CLEAN.replace("id,title,tags", " ID ,Title,TAGS"),
    "title rows": "Tags\n\nTitle:,My songs\n# exported today\n" + CLEAN,
    "wrapped heading": (
        'id,"Release\nyear",title,tags\n007,1,"Björk, live",pop/rock; NA\n12,2,Café,null\n'
    ),
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "stray spaces": 'id, title, tags\n 007 , "Björk, live" , pop/rock ;NA;\n12,\xa0Café ,null \n',
    "trailing separators": CLEAN.replace("NA", "NA,").replace("null", "null,,"),
    "rule": CLEAN.replace("tags\n", "tags\n---,---,---\n"),
    "totals": CLEAN + "\nTotal,2,\n,Total: 2 songs,\n(2 rows)\n",
    "comment": CLEAN + "# end of list\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": "\ufeff" + CLEAN.replace("\n12", "\n\ufeffid,title,tags\n12"),
    "python list": CLEAN.replace("pop/rock; NA", "\"['pop/rock', 'NA']\""),
    "json list": CLEAN.replace("pop/rock; NA", '"[""pop/rock"",""NA""]"'),
    "nul": CLEAN.replace("; ", "\0").replace("Café", "Café\0"),
    "json lines": JSON,
    "json lines in utf-16": JSON.encode("utf-16"),
    "json lines with filler": f"```json\n// exported today\n\n{JSON}{{}}\n```\n",
}


@pytest.mark.parametrize("content", EQUIVALENT_TABLES.values(), ids=EQUIVALENT_TABLES)
def test_read_table_returns_equal_rows_for_equivalent_files(tmp_path, content):
    assert read_rows(tmp_path, content) == ROWS


@pytest.mark.parametrize("title", ["é", "€5", "½", "★☆♪", "日本語", "Кино", "😀", "\x1b[31mé"])
def test_read_table_decodes_short_utf8(tmp_path, title):
    assert read_rows(tmp_path, f"id,title\n1,{title}") == [("1", title, [])]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("megabytes", [0, 11])
def test_read_table_detects_encoding_from_a_final_accent(tmp_path, encoding, megabytes):
    content = "id,title\n" + f"1,{'x' * 10_000}\n" * 100 * megabytes + "2,Beyoncé"
    assert read_rows(tmp_path, content.encode(encoding))[-1] == ("2", "Beyoncé", [])


def test_read_table_reports_columns_ignored_headings_and_lines(tmp_path):
    table = open_table(tmp_path, 'Songs\n,ID,Year,Title\n0,1,1999,"two\nlines"\n\n1,2\n')
    assert (table.columns, table.ignored) == (["id", "title"], ["Year"])
    for _ in range(2):
        assert [(row.line, row.get_text("title")) for row in table.rows] == [
            (3, "two\nlines"),
            (6, ""),
        ]


def test_read_table_prefers_a_column_name_to_its_alias(tmp_path):
    table = open_table(tmp_path, "Song_ID,Name,title\n1,a,b\n")
    assert table.ignored == ["Name"]
    assert [(row.get_text("id"), row.get_text("title")) for row in table.rows] == [("1", "b")]


def test_read_table_does_not_take_a_tag_list_as_the_header(tmp_path):
    assert read_rows(tmp_path, "id,tags\n1,rock; mood; title; tags\n") == [
        ("1", "", ["rock", "mood", "title", "tags"])
    ]


def test_read_table_keeps_rows_that_resemble_filler(tmp_path):
    content = "id,title\nTotal,Eclipse\n# one,Crush\n#2,\nTotal Recall,\n"
    assert [row[0] for row in read_rows(tmp_path, content)] == [
        "Total",
        "# one",
        "#2",
        "Total Recall",
    ]


def test_read_table_allows_commas_in_a_one_column_text_file(tmp_path):
    assert read_rows(tmp_path, "id\na, b\n", "songs.txt") == [("a, b", "", [])]


def test_read_table_keeps_literal_quotes(tmp_path):
    content = 'id\ttitle\ttags\n1\t"Heroes" (live)\t12" single\n2\tb\tc\n'
    assert read_rows(tmp_path, content) == [
        ("1", '"Heroes" (live)', ['12" single']),
        ("2", "b", ["c"]),
    ]


def test_read_table_allows_multiline_ignored_cells(tmp_path):
    assert read_rows(tmp_path, 'id,lyrics\n1,"la, la\nla"\n') == [("1", "", [])]


def test_read_table_preserves_json_number_text(tmp_path):
    content = (
        '{"id": 1.10, "title": null, "tags": [1980, true, null, 1e3]}\n'
        '{"ID": 12345678901234567890123, "title": ["a", "b"], "tags": NaN, "extra": {"a": 1}}\n'
    )
    assert open_table(tmp_path, content).ignored == ["extra"]
    assert read_rows(tmp_path, content) == [
        ("1.10", "", ["1980", "true", "1e3"]),
        ("12345678901234567890123", "a; b", []),
    ]


def test_get_values_never_splits_json_array_items(tmp_path):
    content = '{"tags": ["sad, slow"]}\n' + '{"tags": "rock, pop"}\n' * 20
    assert [row[2] for row in read_rows(tmp_path, content)[:2]] == [["sad, slow"], ["rock", "pop"]]


FOLK = "Folk, World, & Country"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["rock, pop", "jazz"], [["rock", "pop"], ["jazz"]]),
        (["rock,pop", "rock, drum & bass"], [["rock", "pop"], ["rock", "drum & bass"]]),
        ([f"Rock, {FOLK}, Pop", FOLK], [["Rock", FOLK, "Pop"], [FOLK]]),
        (["1980,1990", "10,000 Maniacs, pop"], [["1980", "1990"], ["10,000 Maniacs", "pop"]]),
        (["sad, slow", "rock; pop"], [["sad, slow"], ["rock", "pop"]]),
        ([FOLK, "Rock"], [[FOLK], ["Rock"]]),
        (["Earth, Wind & Fire"], [["Earth, Wind & Fire"]]),
        (["Tyler, the Creator"], [["Tyler, the Creator"]]),
        (["AC/DC", "R&B/Soul", "[unknown]", "[]"], [["AC/DC"], ["R&B/Soul"], ["[unknown]"], []]),
    ],
)
def test_get_values_splits_commas_only_in_comma_list_columns(tmp_path, cells, expected):
    content = "id,tags\n" + "".join(f'1,"{cell}"\n' for cell in cells)
    assert [row[2] for row in read_rows(tmp_path, content)] == expected


def test_split_values_splits_at_semicolon_and_nul():
    assert split_values(f" rock;AC/DC\0{FOLK};; ") == ["rock", "AC/DC", FOLK]
    assert split_values("") == []


def build_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "id,title")
    return content.getvalue()


MALFORMED = {
    "empty": (" \n", ": the file is empty"),
    "workbook": (build_archive(), "not a workbook"),
    "binary": (b"RIFF\0\0\0\0WAVE", "binary file"),
    "undecodable": (b"id\n\x81\xff", "not text"),
    "no header": ("1,Hello,rock\n", "no header"),
    "duplicate column": ("\nid,tags,Tags\n", "line 2: 'tags' and 'Tags'"),
    "quote open to the end": ('id,title\n1,"a\n2,b\n', "line 2: a quote"),
    "quote open on the last line": ('id,title\n1,a\n2,"b', "line 3: a quote"),
    "quote open to the next quote": ('id,title\n1,"a\n2,"b"\n', "line 2: a quote"),
    "quote closed by an inch mark": ('id,title,tags\n1,"a,x\n2,12",y\n', "line 2: a quote"),
    "extra cell": ("id,title\n1,a\n2,b,c\n", "line 3: 3 cells under a header of 2"),
    "shifted cells": ("id,title,tags\n1,Hello, World,\n", "line 2: 4 cells"),
    "huge cell": (f"id,title\n1,{'x' * 2_000_000}\n", "line 2: a cell may have"),
    "huge line": (f"id,title\n1{',' * 9_000_000}\n", "line 2: a line may have"),
    "mixed encodings": (
        "id\né\n".encode() + b"1\n" * 100_000 + b"\xe9\n",
        "after line .* is not utf_8",
    ),
    "shift into an unnamed column": ("id;title;\n1;a;b;\n", "line 2: 4 cells"),
    "cut-off json": ('{"id": 1}\n{"id": ', "line 2: Expecting value"),
    "json array": ('[\n{"id": 1}\n]', "line 1: this is an array"),
    "json scalar": ('{"id": 1}\n2\n', "line 2: not an object"),
    "duplicate key": ('{"id": 1, "id": 2}', "line 1: 'id' and 'id'"),
    "nested value": ('{"tags": [{"name": "rock"}]}', "line 1: tags is nested"),
    "deep json": ('{"id": ' + "[" * 100_000, "line 1: the JSON is nested too deeply"),
}


@pytest.mark.parametrize(("content", "cause"), MALFORMED.values(), ids=MALFORMED)
def test_read_table_error_names_file_line_and_cause(tmp_path, content, cause):
    with assert_raises_reason(Reason.BAD_TABLE, match=cause) as exception_info:
        read_rows(tmp_path, content)
    assert exception_info.value.message.startswith(str(tmp_path / "songs.csv"))


def test_read_table_names_a_missing_column(tmp_path):
    with assert_raises_reason(Reason.BAD_TABLE, match="no column named tags; found 'id', 'label'"):
        open_table(tmp_path, "id,label\n", required=["id", "tags"])


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "No such file"), (".", "a directory")])
def test_read_table_requires_a_regular_file(tmp_path, name, cause):
    with assert_raises_reason(Reason.BAD_TABLE, match=cause):
        read_table(tmp_path / name, columns=COLUMNS)


def test_read_table_rejects_a_file_over_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 10)
    with assert_raises_reason(Reason.BAD_TABLE, match="may have 10 bytes"):
        open_table(tmp_path, CLEAN)


def test_read_table_accepts_a_header_without_rows(tmp_path):
    assert read_rows(tmp_path, "id,title\n") == []


@given(
    titles=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\n\ufeff"))),
    delimiter=st.sampled_from([",", ";", "\t", None]),
)
def test_read_table_round_trips_csv_and_json_writers(tmp_path_factory, titles, delimiter):
    records = [
        {"id": f"s{index}", "title": title} for index, title in enumerate(["first", *titles])
    ]
    content = io.StringIO()
    if delimiter:
        writer = csv.DictWriter(content, ["id", "title"], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(records)
    else:
        content.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    rows = read_rows(tmp_path_factory.mktemp("table"), content.getvalue())
    assert rows == [(record["id"], record["title"].strip(), []) for record in records]


@pytest.mark.parametrize(
    "name", ["panda4q/songs.csv", "lastfm-tags/songs.csv", "lastfm-triplets/triplets.csv"]
)
def test_read_table_matches_the_csv_module_on_real_tables(shared_data, name):
    with (shared_data / name).open(encoding="utf-8", newline="") as file:
        headings, *expected = csv.reader(file)
    rows = read_table(shared_data / name, columns=dict.fromkeys(headings, Column())).rows
    assert [[row.get_text(heading) for heading in headings] for row in rows] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("padding", range(4))
def test_read_table_decodes_characters_that_span_the_sample_boundary(tmp_path, encoding, padding):
    title = "x" * padding + "😀" * 50_000
    assert read_rows(tmp_path, f"id,title\n1,{title}".encode(encoding)) == [("1", title, [])]


@pytest.mark.parametrize(
    ("header", "row"),
    [("id,tags,notes\n", '1,"é, b",{}\n'), ("", '{{"id": 1, "tags": "é, b", "notes": "{}"}}\n')],
)
def test_read_table_streams_in_bounded_memory(tmp_path, header, row):
    path = tmp_path / "songs.txt"
    path.write_text(header + row.format("x" * 10_000) * 2000, encoding="utf-8")
    read_rows(tmp_path, CLEAN)  # Imports the encoding detector before measurement starts.
    tracemalloc.start()
    try:
        tag_count = sum(
            len(row.get_values("tags")) for row in read_table(path, columns=COLUMNS).rows
        )
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert tag_count == 4000
    assert peak_bytes < path.stat().st_size / 4
