"""Integration tests of the groups job, service and client."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.errors import assert_raises_reason
from tests.support.planted_groups import make_planted_rows, make_planted_tensor, write_table
from timbrel import Client
from timbrel.app.server import Ports, run_services
from timbrel.client import groups as groups_client
from timbrel.client.jobs import parse_job_result
from timbrel.common.core.errors import Reason
from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import open_blob_store
from timbrel.common.storage.change_log import read_head
from timbrel.groups.server import GroupsService
from timbrel.jobs import build_groups
from timbrel.v1 import groups_pb2 as pb


def get_names(members):
    return [member.name for member in members]


def add_planted_songs(client, tmp_path):
    header = "user", "id", "tags", "artist"
    client.add(write_table(tmp_path / "songs.csv", make_planted_rows(3), header))


def test_build_groups_recovers_planted_groups_from_a_table(client, table, monkeypatch):
    monkeypatch.setattr(groups_client, "MAX_REQUEST_CHARACTERS", 10_000)
    summary = client.groups.build(table)
    assert (summary["groups"], summary["triplets"], summary["note"]) == (
        3,
        make_planted_tensor(3).triplet_count,
        "",
    )
    for group in client.groups.list().groups:
        planted_group = group.tags[0].name[len("tag")]
        assert client.groups.get(group.id) == group
        assert group.name == ", ".join(get_names(group.tags)[:3])
        assert set(get_names(group.tags)[:8]) == {
            f"tag{planted_group}x{index}" for index in range(8)
        }
        assert all(
            name.startswith(f"Band song{planted_group}") for name in get_names(group.artists)
        )
        for query in (
            *({"songs": [f"song{planted_group}x{index}", "unknown"]} for index in range(25)),
            {"tag": f"TAG{planted_group}X3!"},
            {"artist": f"band song{planted_group}x0"},
            {"user": f"person{planted_group}x1"},
        ):
            assert client.groups.find(**query)[0].id == group.id
    assert client.groups.find(tag="unknown") == client.groups.find(songs=["unknown"]) == []


def test_build_groups_is_independent_of_source_row_order_and_concurrent_jobs(
    client, table, tmp_path
):
    client.groups.build(table, rank=3)
    expected = client.groups.list(pseudonyms=True)
    reversed_table = write_table(tmp_path / "reversed.csv", [*make_planted_rows(3)][::-1] * 2)
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(lambda path: client.groups.build(path, rank=3), [reversed_table] * 2))
    assert client.groups.list(pseudonyms=True) == expected
    add_planted_songs(client, tmp_path)
    client.groups.build(rank=3)
    assert client.groups.list(pseudonyms=True) == expected


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_build_groups_without_users_groups_songs_and_tags(client, tmp_path, preset):
    rows = [row[1:3] for row in make_planted_rows(3, noise=0.05)]
    client.groups.build(write_table(tmp_path / "pairs.csv", rows, ("song", "tag")), preset=preset)
    listing = client.groups.list()
    assert "one user or none" in listing.note
    assert sorted(group.tags[0].name[:4] for group in listing.groups) == ["tag0", "tag1", "tag2"]
    assert not any(group.users or group.artists for group in listing.groups)


def test_groups_service_excludes_a_removed_song_until_it_is_added_again(client, table, tmp_path):
    add_planted_songs(client, tmp_path)
    client.groups.build(rank=3)
    original_listing = client.groups.list()
    song = original_listing.groups[0].songs[0].name
    client.remove(song)
    with Client(settings=client.settings) as restarted_client:
        for caller in (client, restarted_client):
            listing = caller.groups.list()
            assert f'{song}"' not in str(listing)
            assert len(listing.groups[0].songs) == 20
            assert (
                caller.groups.find(songs=[song]) == caller.groups.find(artist=f"Band {song}") == []
            )
    add_planted_songs(client, tmp_path)
    assert client.groups.list() == original_listing

    client.remove(song)
    assert client.groups.build(table, rank=3)["songs"] == 74
    assert client.groups.find(songs=[song]) == []


def test_list_groups_edges_name_shared_items_except_removed_songs(client, tmp_path):
    shared_rows = [
        (f"person{group}x{user}", "both", f"tag{group}x{user % 8}", "Duo")
        for group, user in np.ndindex(2, 15)
    ]
    shared_rows += [(user, song, "jazz", artist) for user, song, _, artist in shared_rows]
    rows = [*make_planted_rows(3, noise=0), *shared_rows]
    client.add(write_table(tmp_path / "songs.csv", rows, ("user", "id", "tags", "artist")))
    client.groups.build(rank=3)
    (edge,) = client.groups.list().edges
    assert (edge.tags, edge.artists, edge.songs) == (["jazz"], ["Duo"], ["both"])
    client.remove("both")
    (edge,) = client.groups.list().edges
    assert (edge.tags, edge.artists, edge.songs) == (["jazz"], [], [])


@pytest.mark.parametrize("file", ["manifest.json", "names.json", "scores/songs.npy"])
def test_groups_service_keeps_the_previous_version_if_the_new_one_is_corrupt(
    client, table, tmp_path, file
):
    add_planted_songs(client, tmp_path)
    client.groups.build(rank=3)
    song = client.groups.get(1).songs[0].name
    version = client.groups.build(table, rank=2)["version"]
    Path(client.settings.blob_address, "groups", version, file).write_text("[")
    client.remove(song)
    assert len(client.groups.list().groups) == 3
    assert client.groups.find(songs=[song]) == []
    with Client(settings=client.settings) as restarted_client:
        with assert_raises_reason(Reason.CORRUPT_DATA):
            restarted_client.groups.list()
        restarted_client.groups.build(rank=2)
        assert len(restarted_client.groups.list().groups) == 2


def test_groups_service_rejects_a_newer_format(client, table):
    version = client.groups.build(table, rank=2)["version"]
    manifest = Path(client.settings.blob_address, "groups", version, "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with assert_raises_reason(Reason.FORMAT_TOO_NEW):
        client.groups.list()


def test_build_groups_does_not_overwrite_its_artifact_when_resumed(client, tmp_path, monkeypatch):
    add_planted_songs(client, tmp_path)
    run_job, results, snapshots = build_groups.build_groups, [], []

    def run_job_twice(*arguments):
        # After each removal, a rebuild would produce different files.
        for song_id in ("song0x0", "song0x1"):
            results.append(run_job(*arguments))
            paths = Path(client.settings.blob_address, "groups").rglob("*.*")
            snapshots.append({path: path.read_bytes() for path in paths})
            client.remove(song_id)
        return results[-1]

    monkeypatch.setattr(build_groups, "build_groups", run_job_twice)
    assert client.groups.build(rank=2)["songs"] == 75
    assert results[0] == results[1]
    assert snapshots[0] == snapshots[1] != {}


def test_build_groups_publishes_nothing_when_cancelled(client, table, monkeypatch):
    save_groups = build_groups.save_groups

    def cancel_and_save(blobs, version, *parts):
        client.cancel(version)
        save_groups(blobs, version, *parts)

    monkeypatch.setattr(build_groups, "save_groups", cancel_and_save)
    with assert_raises_reason(Reason.CANCELLED):
        client.groups.build(table, rank=2)
    client.close()
    blobs = open_blob_store(client.settings.blob_address)
    service = GroupsService(blobs)
    service.refresh(read_head(blobs))
    with assert_raises_reason(Reason.NO_GROUPS):
        service.list_groups(pb.ListGroupsRequest())


def test_groups_service_exposes_user_names_only_to_an_admin(table, tmp_path):
    tokens = {"read_token": "r" * 16, "admin_token": "a" * 16}
    settings = Settings(home=str(tmp_path / "home"), **tokens)
    with run_services(["catalog", "groups"], settings, Ports()) as running:
        address = f"127.0.0.1:{running.server.port}"
        reader, admin = (
            Client(address, settings=replace(settings, token=token)) for token in tokens.values()
        )
        with reader, admin:
            with assert_raises_reason(Reason.ADMIN_ONLY):
                reader.groups.build(table)
            admin.groups.build(table, rank=3)
            name, pseudonym = (caller.groups.get(1).users[0].name for caller in (admin, reader))
            assert name.startswith("person")
            assert "person" not in str(reader.groups.list())
            assert admin.groups.list(pseudonyms=True) == reader.groups.list()
            assert reader.groups.find(user=name) == []
            assert reader.groups.find(user=pseudonym) == admin.groups.find(user=name) != []
    with Client(settings=Settings(home=str(tmp_path / "other-home"))) as other_client:
        other_client.groups.build(table, rank=3)
        assert other_client.groups.list(pseudonyms=True).groups[0].users[0].name != pseudonym


@pytest.mark.parametrize(
    "text",
    [
        '{"song": "\\ud800", "tag": "t"}',
        "",
        "user,song,tag\n",
        "user,song\nu,s\n",
        "user,song,tag\n" + "u,s,jazz\n" * 9 + 'u,"s,t\n',
    ],
)
def test_build_groups_submits_no_job_for_an_invalid_table(client, tmp_path, text, monkeypatch):
    monkeypatch.setattr(groups_client, "MAX_REQUEST_CHARACTERS", 10)
    (tmp_path / "bad.csv").write_text(text)
    with assert_raises_reason(Reason.BAD_TABLE):
        client.groups.build(tmp_path / "bad.csv")
    assert list(client.jobs()) == []


@pytest.mark.parametrize(
    "fields", [{"rank": 201}, {"rank": -1}, {"preset": "x"}, {"tags": ["a"]}, {"users": ["u"]}]
)
def test_build_groups_fails_the_job_for_an_invalid_request(client, fields):
    job = client.services.catalog.build_groups([pb.BuildGroupsRequest(last=True, **fields)])
    with assert_raises_reason(Reason.BAD_REQUEST):
        parse_job_result(client.follow(job.id))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "got none"),
        ({"tag": "a", "user": "b"}, "got tag, user"),
        ({"songs": ["s"] * 501}, "song_ids .* got 501"),
        ({"tag": "a" * 5000}, "tag .* got 5,000"),
    ],
)
def test_find_groups_rejects_an_invalid_query(client, query, message):
    with assert_raises_reason(Reason.BAD_REQUEST, message):
        client.groups.find(**query)


def test_get_group_rejects_an_unknown_id(client, table):
    client.groups.build(table, rank=2)
    for group_id in (0, 3, -1):
        with assert_raises_reason(Reason.GROUP_NOT_FOUND):
            client.groups.get(group_id)


def test_build_groups_fails_without_usable_triplets(client, tmp_path):
    junk_table = write_table(tmp_path / "junk.csv", [("u", "s", "seen live", "")])
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA):
        client.groups.build()
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA):
        client.groups.build(junk_table)
    with assert_raises_reason(Reason.NO_GROUPS):
        client.groups.list()
    with assert_raises_reason(Reason.NO_GROUPS):
        client.groups.find(tag="jazz")


def test_groups_service_imports_no_solver():
    code = "import sys, timbrel.groups.server; sys.exit(bool({'numba', 'scipy'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_build_groups_on_real_taggings_has_no_single_user_group(client, shared_data):
    client.groups.build(shared_data / "lastfm-triplets" / "triplets.csv", rank=20)
    groups = client.groups.list().groups
    energies = [np.array([user.weight for user in group.users]) ** 2 for group in groups]
    assert max(energy.max() / energy.sum() for energy in energies) < 0.8
    for topic in ("hip-hop", "classic rock", "new wave", "trip-hop", "heavy metal"):
        assert any(topic in get_names(group.tags)[:5] for group in groups)
