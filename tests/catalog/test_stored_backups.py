import shutil

import pytest
from prometheus_client import REGISTRY

from tests.support.backups import add_trained_songs, run_command
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.app.server import Ports, run_services
from timbrel.client.paging import iterate_pages
from timbrel.common.runtime import metrics
from timbrel.v1.backup_pb2 import ListBackupsRequest


def list_backup_names(client):
    return [backup.name for backup in client.list_backups()]


def test_create_backup_keeps_the_newest_and_ignores_other_blobs(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(4))
    names = [client.create_backup()["name"] for _ in range(3)]
    other_path = tmp_path / "home/blobs/backups/mine.tar"
    other_path.write_bytes(b"")
    client.prune_models(keep=0)
    pages = iterate_pages(client.services.catalog.list_backups, ListBackupsRequest(page_size=2))
    assert [[backup.name for backup in page.backups] for page in pages] == [
        [names[2], names[1]],
        [names[0]],
    ]

    result = client.create_backup(keep=2)
    assert result["deleted"] == [names[1], names[0]]
    assert list_backup_names(client) == [result["name"], names[2]]
    assert other_path.exists()


def test_create_backup_refuses_an_empty_catalogue_and_a_negative_keep(client):
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA):
        client.create_backup()
    with assert_raises_reason(Reason.BAD_REQUEST, "keep"):
        client.create_backup(keep=-1)
    assert list_backup_names(client) == []


@pytest.mark.parametrize("name", ["", "../head-2.json"])
def test_restore_command_names_a_missing_backup(tmp_path, name):
    with assert_raises_reason(Reason.BACKUP_NOT_FOUND):
        run_command(tmp_path, "backups", "restore", name)


def test_stored_backup_survives_and_restores_a_lost_volume(tmp_path):
    home, blobs = tmp_path / "home", tmp_path / "blobs"
    settings = make_settings(tmp_path, blobs=str(blobs))
    with Client(settings=settings) as client:
        add_trained_songs(client, tmp_path)
        client.create_backup()
        client.remove("song-000")
        run_command(home, "backups", "create", "--keep=2", blobs=blobs)
        backups, songs = list(client.list_backups()), list(client.songs())
        expected = client.recommend_by_id("song-001")
    shutil.rmtree(home)
    metrics.BACKUP_CREATED.set(0)

    with run_services(["catalog"], settings, Ports()):
        assert REGISTRY.get_sample_value("timbrel_backup_created_seconds") == backups[0].created
    with assert_raises_reason(Reason.BLOB_STORE_CONFLICT):
        run_command(home, "backups", "create", "--keep=1", blobs=blobs)
    run_command(home, "backups", "restore", blobs=blobs)
    with Client(settings=settings) as client:
        assert (list(client.list_backups()), list(client.songs())) == (backups, songs)
        assert client.recommend_by_id("song-001") == expected

    with assert_raises_reason(Reason.HOME_OCCUPIED):
        run_command(home, "backups", "restore", backups[1].name, blobs=blobs)
    run_command(home, "backups", "restore", backups[1].name, "--force", blobs=blobs)
    with Client(settings=settings) as client:
        assert client.song("song-000").id == "song-000"
