import os
import stat

import pytest

from tests.support import backups
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.cli.export_files import EXPORT, HEADINGS
from timbrel.cli.output_file import open_output_file

COMMANDS = ["export", "export --json", "backup", "groups html", "evaluate --html"]


@pytest.fixture(scope="module")
def run_command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    with Client(settings=make_settings(directory)) as client:
        songs = [song | {"id": f"/home/alice/{song['id']}.mp3"} for song in make_toy_songs(24)]
        add_songs(client, directory, songs)
        client.train()
        client.groups.build(rank=2)

    def invoke_command(command, path, *options):
        backups.run_command(directory / "home", *command.split(), path, *options)

    return invoke_command


@pytest.fixture(scope="module")
def outputs(run_command, tmp_path_factory):
    """Each command's output, written over an empty file."""
    contents = {}
    for command in COMMANDS:
        (path := tmp_path_factory.mktemp("output") / "output").touch()
        run_command(command, path)
        contents[command] = path.read_bytes()
    return contents


@pytest.mark.parametrize("command", COMMANDS)
def test_command_replaces_its_own_output_and_keeps_the_mode(
    run_command, outputs, tmp_path, command
):
    (path := tmp_path / "output").write_bytes(outputs[command])
    path.chmod(0o660)
    inode = path.stat().st_ino
    run_command(command, path)
    assert path.stat().st_ino != inode
    assert stat.S_IMODE(path.stat().st_mode) == 0o660


@pytest.mark.parametrize("command", COMMANDS)
def test_command_replaces_another_file_only_with_force(run_command, outputs, tmp_path, command):
    path = tmp_path / "output"
    contents = [
        *(outputs[other] for other in COMMANDS if other.split()[0] != command.split()[0]),
        b"path,genre\na.mp3,jazz\n",
        f"{','.join(HEADINGS)},notes\r\n".encode(),
        b'{"id": "a", "artist": "b", "title": "c"}\n',
        b"<!doctype html>\n<title>Notes</title>",
        bytes(2048),
        b"\xff\xfb\x90",
    ]
    for content in contents:
        path.write_bytes(content)
        with assert_raises_reason(Reason.OUTPUT_EXISTS, "--force"):
            run_command(command, path)
        assert path.read_bytes() == content
    run_command(command, path, "--force")
    assert path.read_bytes()[:8] == outputs[command][:8]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("command", ["groups html", "evaluate --html"])
def test_shared_page_has_no_absolute_path(outputs, command):
    assert b"alice" not in outputs[command]
    assert (b"song-000.mp3" in outputs[command]) == (command == "groups html")


def test_backup_creates_a_private_file(run_command, tmp_path):
    previous_umask = os.umask(0o022)
    try:
        run_command("backup", tmp_path / "backup.tar")
    finally:
        os.umask(previous_umask)
    assert stat.S_IMODE((tmp_path / "backup.tar").stat().st_mode) == 0o600


def test_open_output_file_keeps_a_file_that_appears_during_the_command(tmp_path):
    path = tmp_path / "tags.csv"
    with (
        assert_raises_reason(Reason.OUTPUT_EXISTS),
        open_output_file(str(path), EXPORT, force=False),
    ):
        path.write_text("notes")
    assert path.read_text() == "notes"


def test_open_output_file_checks_the_target_of_a_link(run_command, tmp_path):
    (tmp_path / "songs.csv").write_text("path,genre\n")
    (link := tmp_path / "link.csv").symlink_to("songs.csv")
    with assert_raises_reason(Reason.OUTPUT_EXISTS):
        run_command("export", link)
    run_command("export", link, "--force")
    assert link.is_symlink()
    assert EXPORT.is_same_kind(tmp_path / "songs.csv")


def test_open_output_file_names_a_missing_directory(run_command, tmp_path):
    with assert_raises_reason(Reason.BAD_REQUEST, "absent/tags.csv"):
        run_command("export", tmp_path / "absent" / "tags.csv")
