"""`Client.write_tags` and `timbrel write`, on one catalogue that every test adds its files to."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mutagen.flac import FLAC

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import get_counts, make_settings, write_manifest
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment
from timbrel import Client, Reason
from timbrel.app.server import Ports, run_services
from timbrel.audio.metadata import read_metadata
from timbrel.client.write_back import replacement
from timbrel.client.write_back.journal import Journal
from timbrel.client.write_back.permissions import copy_permissions
from timbrel.common.api.services import SERVICES
from timbrel.v1.catalog_pb2 import GetSongFilesRequest, StampUpdate, UpdateStampsRequest
from timbrel.v1.song_pb2 import Tagging

# Runs a write that is killed just before its second rename of an audio file.
KILLED_WRITE = """
import os, signal, sys, timbrel
def kill_at_rename(event, arguments):
    if event == "os.rename" and os.fsdecode(arguments[1]).endswith("b.flac"):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_at_rename)
timbrel.Client().write_tags(sys.argv[1], apply=True)
"""


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    path = tmp_path_factory.mktemp("master") / "master.flac"
    return write_audio(path, synthesise_music(8), genre="Rock", title="Master")


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    with Client(settings=make_settings(tmp_path_factory.mktemp("write"), workers=1)) as client:
        yield client


@pytest.fixture
def client(shared_client):
    yield shared_client
    shared_client.remove(*(song.id for song in shared_client.songs()))
    shutil.rmtree(Path(shared_client.settings.home, "undo"), ignore_errors=True)


@pytest.fixture
def add_files(client, master, tmp_path):
    """Copy the master to these names, add them, and accept `jazz` and reject `rock` for each."""

    def add_copies(*names):
        paths = [tmp_path / name for name in names]
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            shutil.copyfile(master, path)
        client.add(*paths)
        for path in paths:
            client.retag(str(path), add=[Tagging(text="jazz")], remove=[Tagging(text="rock")])
        return paths

    return add_copies


def list_outcomes(report):
    return {Path(result.path).name: result.reason or result.status for result in report.files}


def test_write_tags_previews_then_applies_then_undoes(client, add_files, master, tmp_path):
    (path,) = add_files("a.flac")
    client.retag(str(path), add=[Tagging(text="piano"), Tagging(text="seen live")])
    (planned,) = client.write_tags().files
    assert (planned.changes["genre"].added, planned.changes["genre"].removed) == (
        ["jazz"],
        ["Rock"],
    )
    assert path.read_bytes() == master.read_bytes()

    (written,) = client.write_tags(apply=True).files
    assert written == replace(planned, status="written")
    assert (FLAC(path)["genre"], FLAC(path)["instrument"]) == (["jazz"], ["piano"])
    assert FLAC(path)["bpm"] == [str(round(client.song(str(path)).descriptors.bpm))]
    assert client.write_tags(apply=True).unchanged == 1

    assert list_outcomes(client.write_tags(undo=True)) == {"a.flac": "restored"}
    assert path.read_bytes() == master.read_bytes()
    assert os.listdir(tmp_path) == ["a.flac"]
    assert client.write_tags().files == [planned]  # The catalog has the restored file's stamp.
    with assert_raises_reason(Reason.NOTHING_TO_UNDO):
        client.write_tags(undo=True)


def test_write_tags_leaves_nothing_for_a_rescan_to_read(client, add_files, tmp_path):
    add_files("a.flac")
    client.write_tags(apply=True)
    stages = set()
    report = client.add(tmp_path, progress=lambda stage, *_: stages.add(stage))
    assert get_counts(report) == (0, 0, 1, 0)
    assert stages <= {"", "add"}


def test_write_tags_never_turns_suggestions_into_labels(client, add_files, tmp_path):
    (path,) = add_files("a.flac")
    client.retag(str(path), add=[Tagging(text="piano")])
    (result,) = client.write_tags(apply=True, min_score=0).files
    assert len(result.changes["mood"].suggested) == 5
    assert FLAC(path)["mood"] == result.changes["mood"].suggested
    client.add(copy := shutil.copy(path, tmp_path / "copy.flac"))  # A song with no history.
    song = client.song(str(copy))
    assert {(tag.attribute, tag.text) for tag in song.tags} == {
        ("genre", "jazz"),
        ("instrument", "piano"),
    }
    assert song.descriptors.bpm_source == "estimate"


def test_write_tags_omits_a_low_confidence_estimate(client, add_files, monkeypatch):
    add_files("a.flac")
    monkeypatch.setattr("timbrel.client.write_back.values.LOW_CONFIDENCE", 1.1)
    assert list(client.write_tags().files[0].changes) == ["genre"]


def test_write_tags_keeps_the_tags_that_a_manifest_did_not_import(client, master, tmp_path):
    path = shutil.copyfile(master, tmp_path / "a.flac")
    for genre in ("jazz", "blues"):
        client.add(write_manifest(tmp_path, [{"id": "1", "path": path, "genre": genre}]))
        client.write_tags(apply=True)
        assert FLAC(path)["genre"] == ["Rock", genre]


def test_write_tags_is_narrowed_by_paths_and_attributes(client, add_files, tmp_path):
    add_files("a/1.flac", "ab/2.flac")
    (result,) = client.write_tags(tmp_path / "a", attributes=["bpm"]).files
    assert (Path(result.path).name, list(result.changes)) == ("1.flac", ["bpm"])
    with assert_raises_reason(Reason.SONG_NOT_FOUND, "typo"):
        client.write_tags(tmp_path / "a", tmp_path / "typo", apply=True)
    for options in ({"attributes": ["gnere"]}, {"min_score": 2}, {"undo": True, "join": True}):
        with assert_raises_reason(Reason.BAD_REQUEST):
            client.write_tags(**options)


def test_write_tags_is_narrowed_by_a_query(client, add_files):
    first, _ = add_files("1.flac", "2.flac")
    client.retag(str(first), bpm=201)
    assert list_outcomes(client.write_tags(query="jazz 200-202 bpm")) == {"1.flac": "planned"}
    # Search uses `spaceship` only for the rank.
    for query in ("jazz qzxwv", "jazz spaceship", " "):
        with assert_raises_reason(Reason.BAD_REQUEST, "query has"):
            client.write_tags(query=query, apply=True)


def test_write_tags_skips_and_names_the_files_that_it_must_not_replace(
    client, add_files, master, tmp_path
):
    names = "edited", "linked", "read-only", "locked/a", "gone", "plain"
    edited, linked, read_only, locked, gone, _ = add_files(*names)
    os.utime(edited, (1, 1))
    os.link(linked, tmp_path / "seeded")
    read_only.chmod(0o444)
    locked.parent.chmod(0o555)
    gone.unlink()
    client.add(linked, read_only)
    expected = {
        "edited": Reason.FILE_CHANGED,
        "linked": Reason.FILE_HARD_LINKED,
        "read-only": Reason.FILE_NOT_WRITABLE,
        "a": Reason.FILE_NOT_WRITABLE,
        "gone": Reason.AUDIO_UNREADABLE,
    }
    assert list_outcomes(client.write_tags()) == expected | {"plain": "planned"}
    assert list_outcomes(client.write_tags(apply=True)) == expected | {"plain": "written"}
    locked.parent.chmod(0o755)
    for path in (edited, linked, read_only, locked):
        assert path.read_bytes() == master.read_bytes()


def test_write_tags_writes_the_target_of_a_symbolic_link_once(client, add_files, tmp_path):
    (target,) = add_files("target.flac")
    (link := tmp_path / "link.flac").symlink_to(target)
    client.add(link)
    assert list_outcomes(client.write_tags(link, apply=True)) == {"link.flac": "written"}
    assert link.is_symlink()
    assert FLAC(target)["genre"] == ["jazz"]
    assert client.write_tags().files == []
    assert list_outcomes(client.write_tags(link, undo=True)) == {"target.flac": "restored"}


@pytest.mark.skipif(sys.platform != "linux", reason="Python has extended attributes only on Linux")
def test_write_tags_keeps_the_owner_mode_and_extended_attributes(client, add_files):
    (path,) = add_files("a.flac")
    if os.getuid() == 0:
        os.chown(path, 1234, 5678)
    path.chmod(0o2660)
    os.setxattr(path, "user.rating", b"5")
    client.add(path)
    old = path.stat()
    for options in ({"apply": True}, {"undo": True}):
        assert not client.write_tags(**options).files[0].reason
        new = path.stat()
        assert (new.st_uid, new.st_gid, new.st_mode) == (old.st_uid, old.st_gid, old.st_mode)
        assert os.getxattr(path, "user.rating") == b"5"


def test_write_tags_keeps_the_old_file_if_the_new_one_does_not_fit(client, add_files, master):
    (path,) = add_files("a.flac")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (master.stat().st_size // 2, limits[1]))
    try:
        report = client.write_tags(apply=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list_outcomes(report) == {"a.flac": Reason.STORAGE_FAILED}
    assert path.read_bytes() == master.read_bytes()
    assert os.listdir(path.parent) == ["a.flac"]


def test_write_tags_changes_no_file_whose_undo_record_does_not_fit(
    client, add_files, master, monkeypatch
):
    (path,) = add_files("a.flac")
    replace_path = Path.replace

    def fail_for_records(source, target):
        if target.name.isdecimal():
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace_path(source, target)

    monkeypatch.setattr(Path, "replace", fail_for_records)
    with assert_raises_reason(Reason.STORAGE_FAILED, "No space"):
        client.write_tags(apply=True)
    assert path.read_bytes() == master.read_bytes()
    assert os.listdir(path.parent) == ["a.flac"]


def test_write_tags_keeps_the_old_file_if_the_new_one_has_other_audio(
    client, add_files, master, monkeypatch
):
    (path,) = add_files("a.flac")
    monkeypatch.setattr(replacement, "copy_permissions", lambda _, new: os.ftruncate(new, 30_000))
    assert list_outcomes(client.write_tags(apply=True)) == {"a.flac": Reason.WRITE_NOT_VERIFIED}
    assert path.read_bytes() == master.read_bytes()
    assert os.listdir(path.parent) == ["a.flac"]
    with assert_raises_reason(Reason.NOTHING_TO_UNDO):
        client.write_tags(undo=True)
    monkeypatch.setattr(replacement, "copy_permissions", copy_permissions)
    assert list_outcomes(client.write_tags(apply=True)) == {"a.flac": "written"}


def test_write_tags_keeps_an_edit_made_during_the_copy(client, add_files, monkeypatch):
    (path,) = add_files("a.flac")
    monkeypatch.setattr(replacement, "copy_permissions", lambda *_: path.write_bytes(b"edited"))
    assert list_outcomes(client.write_tags(apply=True)) == {"a.flac": Reason.FILE_CHANGED}
    assert path.read_bytes() == b"edited"


def test_write_tags_recovers_from_a_kill(client, add_files, master, tmp_path):
    first, second = add_files("a.flac", "b.flac")
    command = [sys.executable, "-c", KILLED_WRITE, tmp_path]
    env = make_environment(home=client.settings.home)
    assert subprocess.run(command, env=env, check=False).returncode == -signal.SIGKILL
    assert read_metadata(first).genres == ("jazz",)
    assert second.read_bytes() == master.read_bytes()

    assert list_outcomes(client.write_tags()) == {"b.flac": "planned"}
    assert sorted(os.listdir(tmp_path)) == ["a.flac", "b.flac"]
    assert list_outcomes(client.write_tags(undo=True)) == {"a.flac": "restored"}
    assert first.read_bytes() == master.read_bytes()


def test_write_tags_refuses_to_run_beside_another_write(client):
    with Journal(client.settings.home).hold_lock(), assert_raises_reason(Reason.WRITE_RUNNING):
        client.write_tags(apply=True)


def test_undo_reverses_one_write_at_a_time(client, add_files, master, monkeypatch):
    monkeypatch.setattr(replacement, "BATCH_FILES", 2)
    paths = add_files("a.flac", "b.flac", "c.flac")
    client.write_tags(apply=True)
    first_version = paths[0].read_bytes()
    client.write_tags(apply=True, min_score=0)
    assert sum(path.stat().st_size for path in Path(client.settings.home).glob("undo/*/*")) < 6000
    for expected in (first_version, master.read_bytes()):
        client.write_tags(undo=True)
        assert [path.read_bytes() for path in paths] == [expected] * 3


def test_undo_skips_an_edited_file_until_the_edit_is_reverted(client, add_files, master):
    older, newer = add_files("older.flac", "newer.flac")
    client.write_tags(older, apply=True)
    client.write_tags(newer, apply=True)
    written = newer.read_bytes()
    newer.write_bytes(edited := written.replace(b"Master", b"Edited"))
    assert list_outcomes(client.write_tags(undo=True)) == {"newer.flac": Reason.FILE_CHANGED}
    assert list_outcomes(client.write_tags(undo=True)) == {"older.flac": "restored"}
    assert newer.read_bytes() == edited
    newer.write_bytes(written)
    client.write_tags(undo=True)
    assert newer.read_bytes() == master.read_bytes()


def test_undo_finds_moved_files(client, add_files, master, tmp_path):
    paths = add_files("a.flac", "b.flac")
    client.write_tags(apply=True)
    (directory := tmp_path / "new").mkdir()
    rescanned, unknown = (path.rename(directory / path.name) for path in paths)
    client.add(rescanned)
    expected = {"a.flac": "restored", "b.flac": Reason.AUDIO_UNREADABLE}
    assert list_outcomes(client.write_tags(undo=True)) == expected
    assert list_outcomes(client.write_tags(directory, undo=True)) == {"b.flac": "restored"}
    assert rescanned.read_bytes() == unknown.read_bytes() == master.read_bytes()


def test_write_tags_writes_the_files_of_a_remote_client(client, add_files, master, tmp_path):
    (path,) = add_files("music/a.flac")
    with run_services(SERVICES, client.settings, Ports()) as running:
        settings = make_settings(tmp_path, server=f"127.0.0.1:{running.server.port}")
        with Client(settings=settings) as remote:
            assert list_outcomes(remote.write_tags(apply=True)) == {"a.flac": "written"}
            assert remote.write_tags().unchanged == 1
            assert not Path(client.settings.home, "undo").exists()
            remote.write_tags(undo=True)
    assert path.read_bytes() == master.read_bytes()


def test_update_stamps_changes_only_a_song_that_has_the_old_stamp(client, add_files):
    (path,), catalog = add_files("a.flac"), client.services.catalog
    request = GetSongFilesRequest(ids=[str(path), "unknown"])
    (file,) = catalog.get_song_files(request).files
    for old_stamp, expected in (("other", file.stamp), (file.stamp, "new")):
        update = StampUpdate(path=file.path, old_stamp=old_stamp, new_stamp="new")
        catalog.update_stamps(UpdateStampsRequest(updates=[update]))
        assert catalog.get_song_files(request).files[0].stamp == expected
    with assert_raises_reason(Reason.BAD_REQUEST, "1,000"):
        catalog.update_stamps(UpdateStampsRequest(updates=[update] * 1001))


def test_write_command_prints_changes_and_fails_if_it_skips_a_file(client, add_files):
    path, gone = add_files("a.flac", "gone.flac")
    gone.unlink()
    preview = invoke_timbrel("write", "--attributes", "genre, mood", home=client.settings.home)
    assert preview.stdout.splitlines() == [
        str(path),
        "  genre  - Rock  + jazz",
        "1 file would change, 0 unchanged, 1 skipped. Nothing was written: add --apply.",
    ]
    assert str(gone) in preview.stderr
    applied = invoke_timbrel("write", "--apply", "--json", home=client.settings.home)
    statuses = [json.loads(line)["status"] for line in applied.stdout.splitlines()]
    assert (preview.exit_code, applied.exit_code, statuses) == (0, 1, ["written", "skipped"])
