import os
import shutil
import signal
import subprocess

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment, start_timbrel
from timbrel import Reason, TimbrelError
from timbrel.client import watch
from timbrel.v1.song_pb2 import Tagging


@pytest.fixture
def library(tmp_path):
    (tmp_path / "library").mkdir()
    return tmp_path / "library"


def write_song(path, seed):
    return write_audio(path, synthesise_music(3, seed=seed))


def start_watch(client, directory, settle_seconds=0.01):
    return watch.watch_directories(
        client, [str(directory)], prune=True, settle_seconds=settle_seconds
    )


def list_names(client):
    return sorted(os.path.basename(song.id) for song in client.songs())


def test_watch_directories_follows_additions_moves_and_deletions(client, library, tmp_path):
    write_song(library / "a.flac", 0)
    reports = start_watch(client, library)
    assert next(reports).added == 1
    client.retag(str(library / "a.flac"), add=[Tagging(text="calm")])
    (library / "album").mkdir()
    write_song(tmp_path / "b.flac", 1).rename(library / "album/b.flac")
    (library / "a.flac").rename(library / "album/moved.flac")
    next(reports)
    assert list_names(client) == ["b.flac", "moved.flac"]
    (library / "album/moved.flac").rename(tmp_path / "away.flac")
    assert len(next(reports).pruned) == 1
    assert list_names(client) == ["b.flac"]
    (tmp_path / "away.flac").rename(library / "back.flac")
    next(reports)
    assert [tag.text for tag in client.song(str(library / "back.flac")).tags] == ["calm"]


def test_watch_directories_waits_for_a_growing_file(client, library, tmp_path, monkeypatch):
    write_song(library / "complete.flac", 0)
    content = write_song(tmp_path / "source.flac", 1).read_bytes()
    growing, sizes = library / "growing.flac", iter(range(1000, len(content)))
    scan_directories = watch.DirectoryState.scan_directories

    def grow_and_scan(state):
        growing.write_bytes(content[: next(sizes)])
        scan_directories(state)

    with monkeypatch.context() as patch:
        patch.setattr(watch.DirectoryState, "scan_directories", grow_and_scan)
        reports = start_watch(client, library)
        report = next(reports)
    assert (report.added, report.failed, list_names(client)) == (1, 0, ["complete.flac"])
    growing.write_bytes(content)
    report = next(reports)
    assert (report.added, report.failed) == (1, 0)


def test_watch_directories_keeps_one_song_for_a_copy_that_stalled(client, library, tmp_path):
    content = write_audio(tmp_path / "source.wav", synthesise_music(8)).read_bytes()
    (library / "a.wav").write_bytes(content[: len(content) // 2])
    reports = start_watch(client, library)
    assert next(reports).added == 1
    (library / "a.wav").write_bytes(content)
    next(reports)
    assert list_names(client) == ["a.wav"]


def test_watch_directories_survives_bad_files_and_names_and_ignores_the_home(client, tmp_path):
    (tmp_path / "broken.mp3").write_text("not audio")
    reports = start_watch(client, tmp_path)
    assert next(reports).failed == 1
    song = write_song(tmp_path / ".hidden.flac", 0)
    song.rename(tmp_path / os.fsdecode(b"caf\xe9.flac"))
    report = next(reports)
    assert (report.added, report.failed) == (1, 0)


def test_watch_directories_retries_after_an_outage(client, library, monkeypatch):
    def fail_add(*_, **__):
        raise TimbrelError(Reason.UNAVAILABLE, "The server is down.")

    write_song(library / "a.flac", 0)
    monkeypatch.setattr(watch, "RETRY_SECONDS", 0)
    reports = start_watch(client, library)
    with monkeypatch.context() as patch:
        patch.setattr(client, "add", fail_add)
        assert next(reports).reason == Reason.UNAVAILABLE
    assert next(reports).added == 1


def test_watch_directories_refuses_a_missing_directory(client, library):
    with assert_raises_reason(Reason.BAD_REQUEST, match="absent is not a directory"):
        next(start_watch(client, library / "absent"))


def test_watch_command_catches_up_and_stops_on_sigterm(client, library):
    write_song(library / "a.flac", 0)
    client.add(library)
    shutil.copyfile(library / "a.flac", library / "b.flac")
    env = make_environment(home=client.settings.home)
    with (
        start_timbrel("watch", library, "--settle=0", env=env, stdout=subprocess.PIPE) as process,
        process.stdout,
    ):
        assert process.stdout.readline().startswith(b"1 added, 0 updated, 1 unchanged")
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
