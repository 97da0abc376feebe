import os

import pytest

from tests.support.processes import make_environment, run_timbrel
from timbrel.client.files import is_known_deleted
from timbrel.client.scan import DirectoryWalker

MUSIC_NAMES = [
    "...And Then",
    "..Two",
    ". . . Spaced",
    "…One",
    ".38 Special",
    "Recycler",
    "Snapshot",
]
SYSTEM_NAMES = (
    "$RECYCLE.BIN|$Recycle.Bin|RECYCLER|System Volume Information|.Trash-1000|.Trashes|.zfs|@eaDir"
    "|#recycle|#snapshot|@Recycle|@Recently-Snapshot|.@__thumb|~snapshot|__MACOSX|lost+found"
    "|Network Trash Folder|@GMT-2026.01.02-03.04.05"
).split("|")


def create_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def test_directory_walker_skips_system_directories_and_hidden_files(tmp_path):
    expected = ["...Ready.mp3", *(f"{name}/a.mp3" for name in MUSIC_NAMES)]
    create_files(tmp_path, [*expected, *(f"{name}/deep/a.mp3" for name in SYSTEM_NAMES)])
    create_files(tmp_path, [".hidden.mp3", "._a.mp3", ".DS_Store", "cover.jpg", "songs.ods"])
    walker = DirectoryWalker()
    paths = [os.path.relpath(path, tmp_path) for path, _ in walker.iterate_files(str(tmp_path))]
    assert sorted(paths) == sorted(expected)
    assert sorted(map(os.path.basename, walker.skipped_directories)) == sorted(SYSTEM_NAMES)
    assert walker.skipped_files == [str(tmp_path / ".hidden.mp3")]


def test_add_counts_and_lists_what_it_skipped(tmp_path):
    create_files(tmp_path / "music", ["@eaDir/a.mp3", ".a.mp3", ".b.mp3"])
    env = make_environment(home=tmp_path / "home")
    result = run_timbrel("add", tmp_path / "music", "--list-skipped", env=env, status=1)
    assert "Skipped 1 directory and 2 audio files." in result.stdout
    assert f"Skipped {tmp_path}/music/@eaDir\n" in result.stderr


@pytest.mark.parametrize(("is_mounted", "expected"), [(True, True), (False, False)])
def test_is_known_deleted_requires_the_volume_to_be_mounted(tmp_path, is_mounted, expected):
    create_files(tmp_path, ["other drive/a.mp3"])
    volume = "/" if is_mounted else str(tmp_path / "usb")
    assert is_known_deleted(str(tmp_path / "usb/a.mp3"), volume) == expected
