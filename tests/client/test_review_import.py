import csv

import pytest

from tests.support.catalogues import add_songs
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.cli.review_file import write_review_table
from timbrel.client import review_import

# Each id, and what a spreadsheet makes of it.
CONVERSIONS = {
    "007": "7",
    "1.10": "1,1",
    "12e3": "1.20E+04",
    "12345678901234567891": "12345678901234500000",
    "884977123456": "8.84977E+11",
    "1-2": "02-Jan",
    "5/6": "2027-05-06 00:00:00",
    "2024-03-09": "3/9/24",
    "SEPT4": "04-Sep",
    "true": "TRUE",
    "=x": "'=x",
}


def add_ids(client, directory, song_ids):
    add_songs(client, directory, [{"id": song_id} for song_id in song_ids])


def export_rows(path, keys):
    write_review_table(str(path), (), keys, force=False)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def list_accepted_tags(client):
    return {song.id: [tag.text for tag in song.tags] for song in client.songs() if song.tags}


@pytest.mark.parametrize("has_check", [True, False])
def test_import_review_restores_converted_ids(client, tmp_path, has_check):
    # Only the `check` column can tell these from their neighbours.
    lookalikes = {"7": "7", "884977123457": "8.84977E+11", "音楽 é": "?? é"} if has_check else {}
    conversions, path = CONVERSIONS | lookalikes, tmp_path / "review.csv"
    add_ids(client, tmp_path, conversions)
    rows = export_rows(path, [(key, "genre", f"t{n}") for n, key in enumerate(conversions)])
    for row, cell in zip(rows, conversions.values(), strict=True):
        row.update(id=cell, decision="accept", check=row["check"] if has_check else "")
    save_rows(path, rows[::-1], "cp1252", ";")
    assert client.import_review(path).failures == []
    assert list_accepted_tags(client) == {key: [f"t{n}"] for n, key in enumerate(conversions)}


def test_import_review_never_guesses_another_song(client, tmp_path):
    add_ids(client, tmp_path, ["7", "01", "001", "2024-03-01"])
    (exported,) = export_rows(path := tmp_path / "review.csv", [("007", "genre", "rock")])
    rows = [exported | {"id": "7"}] + [
        exported | {"id": cell, "check": ""} for cell in ("1", "2024-01-03")
    ]
    save_rows(path, [row | {"decision": "accept"} for row in rows])
    assert [failure.line for failure in client.import_review(path).failures] == [2, 3, 4]
    assert list_accepted_tags(client) == {}


def test_import_review_restores_converted_tags_and_keeps_edited_ones(client, tmp_path):
    add_ids(client, tmp_path, ["a", "b"])
    path, tags = tmp_path / "review.csv", {"3/4": "04-Mar", "rock": "pop", "演歌": "??"}
    rows = export_rows(path, [("a", "genre", tag) for tag in tags])
    rows = [row | {"tag": tags[row["tag"]], "decision": "x"} for row in rows]
    save_rows(path, [*rows, rows[1] | {"id": "b"}])
    assert [failure.line for failure in client.import_review(path).failures] == [4]
    assert list_accepted_tags(client) == {"a": ["3/4", "pop"], "b": ["pop"]}


def test_import_review_reports_each_bad_row_and_changes_nothing_twice(client, tmp_path):
    add_ids(client, tmp_path, ["a", "Björk"])
    lines = [
        "Notes\t Decision \tTAG\tAttribute\tID",
        "good\t Yes \tcalm\tMood\t a ",
        "\tNO\trock\tgenre\tbjörk",
        "\t\tpop\tgenre\ta",
        "\tmaybe\tfolk\tgenre\ta",
        "\taccept\tfolk\tgenre\tabsent",
        "\taccept\tred\tcolour\ta",
        "\taccept\t\tgenre\ta",
        "\taccept\tjazz\tgenre\ta",
        "\treject\tJazz\tgenre\ta",
        "\t\t\t\t",
    ]
    (path := tmp_path / "review.txt").write_text("\n".join(lines), "utf-16")
    first = client.import_review(path)
    assert (first.changed, first.undecided, len(first.batch_ids)) == (2, 1, 1)
    assert [failure.line for failure in first.failures] == [5, 6, 7, 8, 9, 10]
    songs = list(client.songs())
    assert list_accepted_tags(client) == {"a": ["calm"]}

    second = client.import_review(path)
    assert (second.changed, second.unchanged, second.batch_ids) == (0, 2, [])
    assert list(client.songs()) == songs


def test_import_review_splits_a_table_beyond_one_request(client, tmp_path, monkeypatch):
    monkeypatch.setattr(review_import, "MAX_DECISIONS", 2)
    add_ids(client, tmp_path, "abc")
    rows = [{"id": key, "tag": "rock", "decision": "accept"} for key in "abxc"]
    save_rows(tmp_path / "review.csv", rows)
    report = client.import_review(tmp_path / "review.csv")
    assert (report.changed, len(report.batch_ids), report.failures[0].line) == (3, 2, 4)


def test_add_refuses_a_review_table(client, tmp_path):
    export_rows(tmp_path / "review.csv", [("a", "genre", "rock")])
    with assert_raises_reason(Reason.BAD_TABLE, "review import"):
        client.add(tmp_path / "review.csv")
    assert not list(client.songs())
