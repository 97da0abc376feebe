import io
import sys
from contextlib import suppress

import pytest

from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.commands import invoke_timbrel
from timbrel import Client
from timbrel.cli import progress_bar
from timbrel.cli.commands import build_app
from timbrel.cli.output import print_diagnostic, show_progress
from timbrel.common.core import progress

ERASE_LINE = "\x1b[2K"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("progress")
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, make_toy_songs(12))
        client.train()
    (directory / "review.csv").write_text("id,tag,decision\nsong-001,loud,reject\n")
    invoke_timbrel("backup", directory / "saved.tar", home=directory / "home")
    return directory


def attach_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    return terminal


@pytest.mark.parametrize(
    ("command", "stage"),
    [
        ("review list --json", "list suggestions"),
        ("review import review.csv --json", "record decisions"),
        ("recommend --id song-001 --id song-002 --json", "recommend"),
        ("write", "select files"),
        ("backup new.tar", "write archive"),
        ("restore saved.tar --force", "publish songs"),
    ],
)
def test_progress_bar_appears_only_on_a_terminal(directory, monkeypatch, capsys, command, stage):
    monkeypatch.chdir(directory)
    result = invoke_timbrel(*command.split(), home=directory / "home")
    assert (result.exit_code, result.stderr) == (0, "")

    monkeypatch.setenv("TIMBREL_HOME", str(directory / "home"))
    terminal = attach_terminal(monkeypatch)
    with suppress(SystemExit):
        build_app()(command.split())
    assert stage in terminal.getvalue()
    assert terminal.getvalue().endswith(ERASE_LINE)
    assert "\x1b" not in capsys.readouterr().out


def test_progress_bar_is_erased_before_a_line_and_returns(monkeypatch):
    monkeypatch.setattr(progress_bar, "HIDE_SECONDS", 0)
    terminal = attach_terminal(monkeypatch)
    with show_progress() as update_bar:
        update_bar("poco-aim: map (waiting for Kafka)", 1, 2)
        print_diagnostic("A line.")
        update_bar("index", 1, 2)
        update_bar("read table", 7, 0)
    before, after = terminal.getvalue().split(f"{ERASE_LINE}A line.\n")
    assert "count tag pairs (waiting for Kafka)" in before
    assert "7/?" in after


def test_add_reports_the_files_and_rows_that_it_reads(client, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "ITEMS_PER_REPORT", 2)
    (tmp_path / "songs.csv").write_text("id,genre\na,jazz\nb,rock\nc,pop\n")
    (tmp_path / "music").mkdir()
    for name in ("a.mp3", "b.mp3"):
        (tmp_path / "music" / name).touch()
    reports = []
    client.add(
        tmp_path / "songs.csv", tmp_path / "music", progress=lambda *call: reports.append(call)
    )
    assert reports[:2] == [("read table", 2, 0), ("scan files", 2, 0)]
