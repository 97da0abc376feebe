import json
import os
import pty
import subprocess
import sys
import termios

import pytest
import xlsxwriter

from tests.support.catalogues import add_songs, create_trained_home, make_toy_songs
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment
from timbrel import Reason


@pytest.fixture(scope="module")
def trained_home(tmp_path_factory):
    songs = make_toy_songs(32)
    for song in songs[24:]:
        song.update(genre="", mood="", title="\x1b[2J")
    return create_trained_home(tmp_path_factory.mktemp("review"), songs)


def run_command(client, *arguments):
    return invoke_timbrel(*arguments, home=client.settings.home)


def run_review(client, *arguments):
    return run_command(client, "review", *arguments)


def list_decisions(client):
    return {
        (song.id, decision.tag.text, decision.accepted)
        for song in client.songs()
        for decision in song.decisions
    }


def test_review_takes_keys_from_a_terminal(trained):
    items = list(trained.list_review_queue())
    controller, terminal = pty.openpty()
    attributes, output = termios.tcgetattr(terminal), b""
    command = [sys.executable, "-m", "timbrel", "review"]
    env = make_environment(home=trained.settings.home)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(command, env=env, **streams) as process:
        while b"q quit" not in output:
            output += os.read(controller, 4096)
        # An arrow key, then: accept; reject, undo, skip; reject; quit.
        os.write(controller, b"\x1b[Aarusrq")
        while b"Accepted 1, rejected 1, skipped 1" not in output:
            output += os.read(controller, 4096)
    assert (process.returncode, termios.tcgetattr(terminal)) == (0, attributes)
    os.close(controller), os.close(terminal)
    assert list_decisions(trained) == {
        (items[0].song_id, items[0].tag, True),
        (items[2].song_id, items[2].tag, False),
    }
    assert f"{items[0].attribute}: {items[0].tag}".encode() in output
    assert b"\x1b" not in output


def test_review_names_the_alternatives_without_a_terminal(trained):
    with assert_raises_reason(Reason.BAD_REQUEST, "needs a terminal.*export"):
        run_review(trained)


def test_review_states_count_and_precision_before_accepting_in_bulk(trained):
    summary = trained.summarise_review_queue(min_score=0.6)
    with assert_raises_reason(Reason.BAD_REQUEST, "--yes"):
        run_review(trained, "--accept-above", 0.6)
    assert not list_decisions(trained)
    statement = run_review(trained, "--accept-above", 0.6, "--yes").stdout.splitlines()[0]
    assert f"{summary.count} tags" in statement
    assert f"precision: {summary.expected_precision:.0%}" in statement
    assert len(list_decisions(trained)) == summary.count
    assert json.loads(run_review(trained, "undo", "--json").stdout)["changed"] == summary.count
    assert not list_decisions(trained)


def test_review_list_names_each_song(trained):
    item = next(trained.list_review_queue())
    headings, row = run_review(trained, "list", "--limit", 1).stdout.splitlines()
    assert headings.split() == ["score", "attribute", "tag", "song", "id"]
    assert item.artist
    assert item.artist in row


def test_review_export_and_import_round_trip_and_never_replace_decisions(trained, tmp_path):
    path = tmp_path / "review.csv"
    lines = run_review(trained, "list", "--limit", 2, "--json").stdout.splitlines()
    first, second = map(json.loads, lines)
    for _ in range(2):
        run_review(trained, "export", path, "--limit", 3)
    text = path.read_text("utf-8")
    for item, decision in ((first, "accept"), (second, "reject")):
        row = f"{item['id']},{item['attribute']},{item['tag']},"
        text = text.replace(row, row + decision)
    for content in (text.replace("\n", '\n"unclosed\n', 1), text):
        path.write_text(content, "utf-8")
        with assert_raises_reason(Reason.OUTPUT_EXISTS, "has decisions"):
            run_review(trained, "export", path, "--force")
        with assert_raises_reason(Reason.OUTPUT_EXISTS, "has decisions"):
            run_command(trained, "export", path, "--force")
        assert path.read_text("utf-8") == content

    assert run_review(trained, "import", path).exit_code == 0
    expected = {(first["id"], first["tag"], True), (second["id"], second["tag"], False)}
    assert list_decisions(trained) == expected
    path.write_text(f"{text}absent,genre,jazz,accept\n", "utf-8")
    result = run_review(trained, "import", path)
    assert (result.exit_code, "line 5" in result.stderr) == (1, True)


@pytest.mark.parametrize("command", [["review", "list"], ["audit", "--missing"]])
def test_add_refuses_a_json_listing_of_suggestions(trained, tmp_path, command):
    add_songs(trained, tmp_path, [make_toy_songs(1)[0] | {"id": "partial", "genre": ""}])
    result = run_command(trained, *command, "--json")
    (path := tmp_path / "listing.jsonl").write_text(result.stdout, "utf-8")
    with assert_raises_reason(Reason.BAD_TABLE, "review import"):
        trained.add(path)


def test_review_export_keeps_a_workbook_with_decisions_on_any_sheet(trained, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "review.xlsx") as book:
        for name, decision in (("Empty", ""), ("Done", True)):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "attribute", "tag", "decision"])
            sheet.write_row(1, 0, ["song-030", "genre", "folk", decision])
    with assert_raises_reason(Reason.OUTPUT_EXISTS, "has decisions"):
        run_review(trained, "export", path, "--force")
    run_review(trained, "import", path, "--sheet", "Done")
    assert list_decisions(trained) == {("song-030", "folk", True)}


@pytest.mark.parametrize("name", ["queue.ods", "queue.xls", "queue.jsonl"])
def test_review_export_refuses_a_name_of_another_format(client, tmp_path, name):
    result = run_command(client, "review", "export", tmp_path / name)
    assert (result.exit_code, (tmp_path / name).exists()) == (2, False)
    assert ".xlsx" in result.stderr
