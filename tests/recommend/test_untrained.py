"""Calls by id before the first training, which the song log serves."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.catalogues import FEATURE_ID, add_songs, list_tag_names, make_toy_songs
from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment, run_timbrel
from timbrel import Client, Reason
from timbrel.catalog import song_log
from timbrel.v1.song_pb2 import Tagging

SONGS = make_toy_songs(40)
IDS = {song["id"] for song in SONGS}


def list_similar_ids(client, song_id="song-000", count=500):
    return [song.id for song in client.recommend_by_id(song_id, similar=count).similar]


def list_segment_paths(client):
    return sorted(Path(client.settings.blob_address).glob("songs/*/*"))


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(song_log, "CHANGES_PER_SEGMENT", 8)


def test_recommend_by_id_matches_the_audio_without_a_model_or_a_catalog(client, tmp_path, music):
    paths = [str(music.parent / f"{name}.wav") for name in ("metal-1", "metal-2", "ambient-1")]
    client.add(*paths)
    add_songs(client, tmp_path, [{"id": "no audio", "genre": ""}, {"id": "tags", "genre": "jazz"}])
    rejected_name = list_tag_names(client.recommend_by_id(paths[0]), "genre")[0]
    client.retag(paths[0], remove=[Tagging(text=rejected_name)])
    assert client.models() == []

    export = run_timbrel("export", "--top", 2, env=make_environment(home=client.settings.home))
    rows = [
        row for row in csv.DictReader(export.stdout.splitlines()) if row["attribute"] == "genre"
    ]
    assert [row["song"] for row in rows] == sorted(2 * [*paths, "tags"])
    assert rejected_name not in [row["recommended"] for row in rows if row["song"] == paths[0]]
    assert "Left out 1 song without audio" in export.stderr

    settings = replace(
        client.settings, home=str(tmp_path / "absent"), blobs=client.settings.blob_address
    )
    with Client(settings=settings) as gateway:
        response = gateway.recommend_by_id(paths[0], similar=5)
        assert response == gateway.recommend(paths[0], similar=5)
    assert (response.model, [song.id for song in response.similar]) == ("pretrained", paths[1:])
    assert len(list_tag_names(response, "genre")) == 5


def test_recommend_finds_similar_user_vectors_without_a_model(client, tmp_path):
    copy = SONGS[0] | {"id": "copy", "vector": SONGS[0]["vector"] * (1 + 2e-7)}
    near = SONGS[0] | {"id": "near", "vector": SONGS[0]["vector"] + 0.01}
    add_songs(client, tmp_path, [*SONGS, copy, near])

    similar_ids = list_similar_ids(client)
    assert (similar_ids[0], set(similar_ids[1:])) == ("near", IDS - {"song-000"})
    response = client.recommend_by_vector(SONGS[0]["vector"], FEATURE_ID, similar=3)
    assert [song.id for song in response.similar] == similar_ids[:3]
    with assert_raises_reason(Reason.NO_MODEL, "timbrel train"):
        client.recommend_by_id("song-000")
    with assert_raises_reason(Reason.NO_MODEL, "timbrel train"):
        client.recommend_by_vector(SONGS[0]["vector"], FEATURE_ID)
    with assert_raises_reason(Reason.BAD_VECTOR, "expected 8"):
        client.recommend_by_vector([1, 2], FEATURE_ID, similar=3)
    with assert_raises_reason(Reason.WRONG_FEATURE_ID, "'other'"):
        client.recommend_by_vector([1, 2], "other", similar=3)


def test_recommend_command_lists_similar_songs(client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    env = make_environment(home=client.settings.home)
    output = run_timbrel("recommend", "--id", "song-000", "--similar", 3, env=env).stdout
    assert [word for word in output.split() if word in IDS][1:] == list_similar_ids(client, count=3)


def test_publish_song_log_writes_only_the_last_segment(client, tmp_path, small_segments):
    add_songs(client, tmp_path, SONGS[:34])
    inodes = [path.stat().st_ino for path in list_segment_paths(client)]
    add_songs(client, tmp_path, SONGS[:34])
    assert [path.stat().st_ino for path in list_segment_paths(client)] == inodes

    add_songs(client, tmp_path, SONGS[34:35])
    assert [path.stat().st_ino for path in list_segment_paths(client)][:-1] == inodes[:-1]
    assert "song-034" in list_similar_ids(client)


def test_untrained_index_follows_changes_through_compactions(client, tmp_path, small_segments):
    add_songs(client, tmp_path, SONGS)
    expected_ids, versions = IDS - {"song-000"}, set()
    for index in range(1, 9):
        client.remove(SONGS[index]["id"])
        expected_ids.remove(SONGS[index]["id"])
        assert set(list_similar_ids(client)) == expected_ids
        add_songs(client, tmp_path, [song | {"title": str(index)} for song in SONGS[10:]])
        (version,) = {path.parent.name for path in list_segment_paths(client)}
        versions.add(version)
    assert len(versions) > 1
    with Client(settings=client.settings) as restarted:
        expected = restarted.recommend_by_id("song-000", similar=500)
    assert client.recommend_by_id("song-000", similar=500) == expected
    assert {song.title for song in expected.similar} == {"", "8"}


def test_publish_song_log_is_left_to_the_change_log_while_there_is_a_model(client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    version = client.train()["version"]
    inodes = [path.stat().st_ino for path in list_segment_paths(client)]
    client.remove("song-001")
    assert [path.stat().st_ino for path in list_segment_paths(client)] == inodes
    assert client.recommend_by_id("song-000").model == version


def test_publish_song_log_rebuilds_a_damaged_last_segment(client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    list_segment_paths(client)[-1].write_bytes(b"damaged")
    with assert_raises_reason(Reason.CORRUPT_DATA, "timbrel train"):
        list_similar_ids(client)
    client.remove("song-001")
    assert len(list_similar_ids(client)) == len(SONGS) - 2


def test_recommend_publishes_a_home_that_has_no_song_log(client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    for path in Path(client.settings.blob_address).glob("head*.json"):
        head = json.loads(path.read_text())
        path.write_text(json.dumps({key: head[key] for key in head.keys() - {"song_log"}}))
    with Client(settings=client.settings) as upgraded:
        assert len(list_similar_ids(upgraded)) == len(SONGS) - 1


def test_restore_publishes_the_song_log(client, tmp_path):
    add_songs(client, tmp_path, SONGS)
    backup, home = tmp_path / "backup.tar", tmp_path / "restored"
    run_timbrel("backup", backup, env=make_environment(home=client.settings.home))
    with Client(settings=replace(client.settings, home=str(home))) as restored:
        with assert_raises_reason(Reason.SONG_NOT_FOUND):
            list_similar_ids(restored)
        run_timbrel("restore", backup, env=make_environment(home=home))
        assert list_similar_ids(restored) == list_similar_ids(client)
