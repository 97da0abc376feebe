import io
import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing

import pytest

from tests.support.backups import add_trained_songs, hash_files, run_command
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from tests.support.processes import COMMAND, make_environment, start_timbrel
from timbrel import Client, Reason
from timbrel.catalog.db import jobs
from timbrel.catalog.db.database import DATABASE_FILE, Database


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template")
    with Client(settings=make_settings(directory)) as client:
        add_trained_songs(client, directory)
        client.train("paper")
        client.groups.build(rank=2)
        client.remove("song-004")
    run_command(directory / "home", "backup", directory / "backup.tar")
    return directory


@pytest.fixture
def home(template, tmp_path):
    """A closed home with 19 songs, two models, groups and a change since."""
    return shutil.copytree(template / "home", tmp_path / "home")


@pytest.fixture
def backup(template, tmp_path):
    return shutil.copy(template / "backup.tar", tmp_path / "backup.tar")


def restore_and_verify(backup):
    """Restore into a new home, and return its models and the diagnostics."""
    settings = make_settings(backup.parent / "restored")
    diagnostics = run_command(settings.home, "restore", backup)
    with Client(settings=settings) as client:
        assert len(list(client.songs())) == 19
        if models := client.models():
            assert len(client.recommend_by_id("song-000", similar=50).similar) == 18
    return models, diagnostics


def test_backup_refuses_a_missing_home(backup, tmp_path):
    content = backup.read_bytes()
    with assert_raises_reason(Reason.BAD_SETTING, "hmoe"):
        run_command(tmp_path / "hmoe", "backup", backup, "--force")
    assert backup.read_bytes() == content
    assert not (tmp_path / "hmoe").exists()


def test_backup_of_an_empty_catalogue_replaces_only_an_empty_backup(client, backup, tmp_path):
    client.models()
    content, home = backup.read_bytes(), client.settings.home
    for target in (backup, "-"):
        with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "--force"):
            run_command(home, "backup", target)
    assert backup.read_bytes() == content
    for _ in range(2):
        run_command(home, "backup", tmp_path / "empty.tar")
    run_command(home, "backup", backup, "--force")
    assert backup.stat().st_size == (tmp_path / "empty.tar").stat().st_size < len(content)


def test_backup_warns_of_a_file_that_everyone_may_read(home, backup):
    assert run_command(home, "backup", backup) == ""
    backup.chmod(0o644)
    assert "chmod 600" in run_command(home, "backup", backup)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("songs/points.npy", lambda path: os.truncate(path, 10)),
        ("tags.json", os.unlink),
        ("tags.json", lambda path: (path.unlink(), path.mkdir())),
        ("manifest.json", lambda path: path.write_text("{")),
        ("manifest.json", lambda path: path.write_text('{"format": 1}')),
        ("", shutil.rmtree),
    ],
)
def test_backup_names_a_damaged_model_and_saves_the_rest(home, backup, name, damage):
    with Client(settings=make_settings(home.parent)) as client:
        current, previous = (model.version for model in client.models())
    damage(home / "blobs/models" / current / name)
    assert current in run_command(home, "backup", backup)
    models, diagnostics = restore_and_verify(backup)
    assert [(model.version, model.current) for model in models] == [(previous, True)]
    assert current in diagnostics


def test_backup_survives_damage_to_every_blob(home, backup):
    for path in (home / "blobs").rglob("*"):
        if path.is_file():
            path.write_bytes(b"\xff")
    assert run_command(home, "backup", backup).count("Left out") == 3
    assert restore_and_verify(backup)[0] == []
    with (
        Client(settings=make_settings(backup.parent / "restored")) as client,
        assert_raises_reason(Reason.NO_GROUPS),
    ):
        client.groups.list()


def test_backup_does_not_need_the_change_log(home, backup):
    shutil.rmtree(home / "blobs/changes")
    assert run_command(home, "backup", backup) == ""
    assert len(restore_and_verify(backup)[0]) == 2


def test_backup_refuses_a_damaged_database(home, backup):
    content, path = backup.read_bytes(), home / DATABASE_FILE
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 2].ljust(size, b"\xff"))
    with assert_raises_reason(Reason.CORRUPT_DATA, "The catalogue is damaged"):
        run_command(home, "backup", backup)
    assert backup.read_bytes() == content


@pytest.mark.parametrize(
    "setup",
    [
        "mount --bind home home && mount -o remount,ro,bind home",
        # The temporary directory is on the full disk too.
        "mv home source && mkdir home && mount -t tmpfs -o size=4m tmpfs home && "
        "cp -a source/. home && export TMPDIR=$PWD/home && ! cat /dev/zero > home/filler",
    ],
    ids=["read-only", "full"],
)
def test_backup_reads_an_unwritable_home_after_a_crash(home, tmp_path, setup):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system has no unprivileged mount namespaces")
    # A copy of an open database has its last commit only in the write-ahead log.
    live_home = home.rename(tmp_path / "live")
    with closing(sqlite3.connect(live_home / DATABASE_FILE, autocommit=True)) as db:
        db.execute("UPDATE songs SET title = 'committed'")
        shutil.copytree(live_home, home, ignore=shutil.ignore_patterns("*-shm"))
    script = f'{setup} && "$@" backup backup.tar'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", *COMMAND]
    subprocess.run(command, cwd=tmp_path, env=make_environment(home=home), check=True)
    assert len(restore_and_verify(tmp_path / "backup.tar")[0]) == 2
    with Client(settings=make_settings(tmp_path / "restored")) as client:
        assert client.song("song-000").title == "committed"


def test_restore_drops_a_model_that_is_damaged_in_the_archive(backup, tmp_path):
    with tarfile.open(backup) as source, tarfile.open(tmp_path / "damaged.tar", "w") as output:
        damaged = next(member for member in source if member.name.endswith("points.npy"))
        for member in source.getmembers():
            zeros = io.BytesIO(bytes(member.size))
            output.addfile(member, zeros if member is damaged else source.extractfile(member))
    (model,), diagnostics = restore_and_verify(tmp_path / "damaged.tar")
    assert model.current
    assert damaged.name.split("/")[1] in diagnostics


def test_restore_fails_the_jobs_that_were_running(home, backup):
    with closing(Database(home)) as database, database.write() as db:
        jobs.insert_job(db, "running", jobs.JobKind.ADD, "", is_durable=True)
    run_command(home, "backup", backup)
    restore_and_verify(backup)
    with Client(settings=make_settings(backup.parent / "restored")) as client:
        assert next(client.jobs()).state == "failed"


def build_groups(client, directory):
    (directory / "triplets.csv").write_text("user,song,tag\nu,a,jazz\nv,a,jazz\nv,b,rock\n")
    client.groups.build(directory / "triplets.csv", rank=1)


def set_vocabulary(client, directory):
    (directory / "vocabulary.csv").write_text("tag,attribute\nsunny,weather\n")
    client.set_vocabulary(directory / "vocabulary.csv")


def add_and_remove_song(client, directory):
    add_songs(client, directory, make_toy_songs(1))
    client.remove("song-000")


@pytest.mark.parametrize("occupy_home", [build_groups, set_vocabulary, add_and_remove_song])
def test_restore_replaces_any_data_only_with_force(client, backup, tmp_path, occupy_home):
    occupy_home(client, tmp_path)
    expected = hash_files(tmp_path / "home/blobs")
    with assert_raises_reason(Reason.HOME_OCCUPIED, "--force"):
        run_command(client.settings.home, "restore", backup)
    assert hash_files(tmp_path / "home/blobs") == expected
    assert list(client.songs()) == []
    run_command(client.settings.home, "restore", backup, "--force")
    assert len(client.recommend_by_id("song-000", similar=50).similar) == 18


def test_restore_exits_at_once_when_refused_and_unblocks_the_writer(home):
    # As under `kubectl exec`, the pipe stays open at both ends, so a write gets no EPIPE.
    reader, writer = os.pipe()
    options = {"env": make_environment(home=home), "stdin": reader, "stderr": subprocess.PIPE}
    with open(reader), open(writer, "wb") as pipe:
        with start_timbrel("restore", "-", **options) as process:
            assert b"HOME_OCCUPIED" in process.communicate(timeout=50)[1]
        assert process.returncode == 1
        subprocess.run(["head", "-c", "5000000", "/dev/zero"], stdout=pipe, check=True, timeout=50)
