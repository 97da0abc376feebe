import json
import shutil
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from tests.support.backups import add_trained_songs, hash_files, run_command
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from tests.support.servers import HOST, wait_until
from timbrel import Client, Reason
from timbrel.app.server import Ports, run_services
from timbrel.catalog import store
from timbrel.common.api.services import SERVICES
from timbrel.common.storage.blobs import open_blob_store
from timbrel.common.storage.change_log import read_head
from timbrel.common.storage.keys import FORMAT_1_HEAD, HEAD
from timbrel.v1.catalog_pb2 import UploadAudioRequest

FORMATS = Path(__file__).parents[1] / "formats"


class Site:
    """Several homes with one blob store."""

    def __init__(self, directory):
        self.directory, self.blobs = directory, directory / "blobs"

    def make_settings(self, home):
        return make_settings(self.directory, home=str(self.directory / home), blobs=str(self.blobs))

    def open_client(self, home):
        return Client(settings=self.make_settings(home))

    @contextmanager
    def serve(self, home):
        settings = self.make_settings(home)
        with run_services(SERVICES, settings, Ports()) as running:
            assert running.ready.wait(60)
            with Client(f"{HOST}:{running.server.port}", settings=settings) as client:
                yield client

    def run_command(self, home, command, file, *options):
        path = self.directory / file
        return run_command(self.directory / home, command, path, *options, blobs=self.blobs)

    def assert_refuses_changes(self, home, cause):
        expected = hash_files(self.blobs)
        with self.open_client(home) as client:
            upload = UploadAudioRequest(sha256="0" * 64)
            for change in (
                lambda: add_songs(client, self.directory, make_toy_songs(1)),
                lambda: client.services.catalog.upload_audio([upload]),
                lambda: client.retag("song-000"),
                lambda: client.remove("song-000"),
                lambda: client.set_vocabulary(None),
                lambda: client.prune_models(keep=0),
                client.train,
                client.groups.build,
            ):
                with assert_raises_reason(Reason.BLOB_STORE_CONFLICT, cause):
                    change()
        assert hash_files(self.blobs) == expected

    def assert_accepts_changes(self, home):
        with self.open_client(home) as client:
            song_id = next(client.songs()).id
            client.remove(song_id)
            with assert_raises_reason(Reason.SONG_NOT_FOUND):
                client.recommend_by_id(song_id)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    with site.open_client("home") as client:
        add_trained_songs(client, site.directory)
    site.run_command("home", "backup", "backup.tar")
    return site.directory


@pytest.fixture
def site(template, tmp_path):
    """`home` has 20 songs and a model, as has backup.tar."""
    return Site(shutil.copytree(template, tmp_path / "site"))


@pytest.fixture
def old_site(tmp_path):
    """`home` and the blob store have format 1."""
    with tarfile.open(FORMATS / "home-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    (tmp_path / "home/blobs").rename(tmp_path / "blobs")
    return Site(tmp_path)


def list_song_ids(client):
    return {song.id for song in client.recommend_by_id("song-000", similar=50).similar}


def test_catalog_on_an_empty_volume_keeps_the_model_until_a_restore(site, caplog):
    site.assert_refuses_changes("empty", "another catalogue")
    with assert_raises_reason(Reason.BLOB_STORE_CONFLICT):
        site.run_command("empty", "backup", "backup.tar")
    expected = hash_files(site.blobs)
    with site.serve("empty") as client:
        assert caplog.text.count("belongs to another catalogue") == 1
        assert REGISTRY.get_sample_value("timbrel_blob_store_conflict") == 1
        assert len(list_song_ids(client)) == 19
        assert hash_files(site.blobs) == expected

        site.run_command("empty", "restore", "backup.tar")
        wait_until(lambda: REGISTRY.get_sample_value("timbrel_blob_store_conflict") == 0)
        client.remove("song-001")
        assert len(list_song_ids(client)) == 18
    site.assert_refuses_changes("home", "another copy")


def test_catalog_without_a_backup_starts_again_in_a_new_blob_store(site):
    site.assert_refuses_changes("empty", "TIMBREL_BLOBS")
    site.blobs = site.directory / "new-blobs"
    with site.open_client("empty") as client:
        add_trained_songs(client, site.directory)
        assert len(list_song_ids(client)) == 19


@pytest.mark.parametrize("source_home", ["home", "snapshot"])
def test_catalog_behind_its_blob_store_accepts_a_backup_that_is_no_older(site, source_home):
    with site.open_client("home") as client:
        client.remove("song-001")
    shutil.copytree(site.directory / "home", site.directory / "snapshot")
    with site.open_client("home") as client:
        client.set_vocabulary(None)  # A change that has no sequence number.
    site.assert_refuses_changes("snapshot", "ahead")
    with assert_raises_reason(Reason.HOME_OCCUPIED):
        site.run_command("snapshot", "restore", "backup.tar")
    site.run_command(source_home, "backup", "backup.tar")
    site.run_command("snapshot", "restore", "backup.tar")
    site.assert_accepts_changes("snapshot")


def test_restore_reloads_replicas_although_sequence_numbers_repeat(site):
    with site.open_client("home") as client:
        client.groups.build(rank=1)
        site.run_command("home", "backup", "groups.tar")
        client.remove("song-001", "song-002")
        with site.open_client("replica") as replica:
            assert len(list_song_ids(replica)) == 17
            assert not replica.groups.find(songs=["song-001"])

            site.run_command("home", "restore", "groups.tar", "--force")
            client.remove("song-003", "song-005")
            assert list_song_ids(replica) >= {"song-001", "song-002"}
            assert not list_song_ids(replica) & {"song-003", "song-005"}
            assert replica.groups.find(songs=["song-001"])
            assert not replica.groups.find(songs=["song-003"])

            site.run_command("home", "restore", "backup.tar", "--force")
            assert len(list_song_ids(replica)) == 19
            with assert_raises_reason(Reason.NO_GROUPS):
                replica.groups.list()


def test_restore_takes_over_another_catalogues_blob_store_only_with_force(site, tmp_path):
    with Client(settings=make_settings(tmp_path)) as other:
        add_trained_songs(other, tmp_path)
    run_command(tmp_path / "home", "backup", tmp_path / "other.tar")
    expected = hash_files(site.blobs)
    for backup in (tmp_path / "other.tar", FORMATS / "backup-1.tar.xz"):
        with assert_raises_reason(Reason.BLOB_STORE_CONFLICT, "--force"):
            site.run_command("empty", "restore", backup)
    assert hash_files(site.blobs) == expected
    site.run_command("empty", "restore", tmp_path / "other.tar", "--force")
    site.assert_accepts_changes("empty")


def test_restore_is_published_by_the_next_change_after_a_failure(site, monkeypatch):
    def fail_to_write_head(*_):
        raise OSError("disconnected")

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_head", fail_to_write_head)
        with pytest.raises(OSError, match="disconnected"):
            site.run_command("empty", "restore", "backup.tar")
    site.assert_accepts_changes("empty")


def test_damaged_head_is_rewritten_only_by_a_catalogue_with_a_history(site):
    (site.blobs / HEAD).write_text("{")
    site.assert_refuses_changes("empty", "damaged")
    site.assert_accepts_changes("home")


def test_blank_head_belongs_to_no_catalogue(tmp_path):
    site = Site(tmp_path)
    with site.serve("first"):
        assert read_head(open_blob_store(str(site.blobs))).catalogue
    with site.open_client("second") as client:
        assert add_songs(client, tmp_path, make_toy_songs(1)).added == 1


def test_format_1_blob_store_is_adopted_only_by_its_own_home(old_site):
    old_site.assert_refuses_changes("empty", "another catalogue")
    shutil.copytree(old_site.directory / "home", old_site.directory / "snapshot")
    old_head = json.loads((old_site.blobs / FORMAT_1_HEAD).read_text())
    old_site.assert_accepts_changes("home")
    # A replica of the first release fails on any other key.
    new_head = json.loads((old_site.blobs / FORMAT_1_HEAD).read_text())
    assert new_head == old_head | {"sequence": new_head["sequence"]}
    assert new_head["sequence"] > old_head["sequence"]
    old_site.assert_refuses_changes("snapshot", "another catalogue")

    # After a rollback to the first release, only its head is current.
    (old_site.blobs / FORMAT_1_HEAD).write_text(json.dumps(old_head))
    with old_site.open_client("snapshot") as client:
        client.set_vocabulary(None)


@pytest.mark.parametrize("change", [{"sequence": 10**6}, {"model": "other"}, {"groups": "other"}])
def test_format_1_home_refuses_a_head_that_it_did_not_write(old_site, change):
    path = old_site.blobs / FORMAT_1_HEAD
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    old_site.assert_refuses_changes("home", "ahead")


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_restore_accepts_a_format_1_backup_of_the_blob_store(old_site, is_upgraded):
    if is_upgraded:
        old_site.assert_accepts_changes("home")
    old_site.run_command("empty", "restore", FORMATS / "audio-backup-1.tar.xz")
    old_site.assert_accepts_changes("empty")


def test_backup_leaves_a_format_1_home_unchanged(old_site):
    expected = hash_files(old_site.directory / "home")
    old_site.run_command("home", "backup", "backup.tar")
    assert hash_files(old_site.directory / "home") == expected
    old_site.run_command("empty", "restore", "backup.tar")
    old_site.assert_accepts_changes("empty")


def test_run_services_refuses_a_second_catalog_but_not_a_command(site):
    settings = site.make_settings("home")
    with run_services(["catalog"], settings, Ports()):
        with (
            assert_raises_reason(Reason.HOME_OCCUPIED, "Another catalog"),
            run_services(["catalog"], settings, Ports()),
        ):
            pass
        site.assert_accepts_changes("home")
    with run_services(["catalog"], settings, Ports()) as running:
        assert running.ready.wait(60)
