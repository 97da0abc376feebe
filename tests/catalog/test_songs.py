import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.support.catalogues import (
    add_songs,
    get_counts,
    make_settings,
    make_toy_songs,
    write_manifest,
)
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.v1.catalog_pb2 import AddSongsRequest, ListSongsRequest, NewSong, Song, Vocabulary
from timbrel.v1.song_pb2 import Tagging


def get_taggings(client, song_id):
    return {(tag.attribute, tag.text, tag.user) for tag in client.song(song_id).tags}


def test_add_updates_only_changed_songs(client, tmp_path):
    songs = make_toy_songs(4)
    assert get_counts(add_songs(client, tmp_path, songs[:3])) == (3, 0, 0, 0)
    songs[0]["genre"] = "swing"
    songs[1]["vector"] += 1
    assert get_counts(add_songs(client, tmp_path, songs)) == (1, 2, 1, 0)
    assert get_taggings(client, "song-000") == {("genre", "swing", ""), ("mood", "calm", "")}


def test_add_replaces_only_the_manifests_columns_and_users(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(1))
    client.retag("song-000", add=[Tagging(text="late night", attribute="mood")])
    rows = [{"id": "song-000", "user": user, "tags": tag} for user, tag in ("ax", "ay", "bx")]
    assert get_counts(add_songs(client, tmp_path, rows)) == (0, 1, 0, 0)
    add_songs(client, tmp_path, [{"id": "song-000", "user": "b", "tags": "z"}])
    add_songs(client, tmp_path, [{"id": "song-000", "mood": ""}])

    retained = {("genre", "jazz", ""), ("mood", "late night", "")}
    assert get_taggings(client, "song-000") == retained | {
        ("", "x", "a"),
        ("", "y", "a"),
        ("", "z", "b"),
    }
    song = client.song("song-000")
    assert (song.artist, song.feature_ids) == ("artist 0", ["toy"])


@pytest.mark.parametrize(
    ("change", "reason", "expected_message"),
    [
        ({"genre": "x" * 257}, "BAD_SONG", "longer than 256"),
        ({"genre": ";".join(map(str, range(2001)))}, "BAD_SONG", "2,000 tags"),
        ({"artist": "x" * 4097}, "BAD_SONG", "4,096"),
        ({"vector": np.full(8, np.nan)}, "BAD_VECTOR", "not a number"),
        ({"vector": np.full(8, 1e300)}, "BAD_VECTOR", "beyond"),
        ({"path": "https://example.invalid/a.mp3"}, "ADDRESS_NOT_ALLOWED", "Line 3"),
    ],
)
def test_add_reports_an_invalid_song_and_adds_the_rest(
    client, tmp_path, change, reason, expected_message
):
    songs = make_toy_songs(3)
    songs[1] |= change
    assert get_counts(add_songs(client, tmp_path, songs)) == (2, 0, 0, 1)
    (failure,) = client.failures()
    assert (failure.id, failure.error.reason) == ("song-001", reason)
    assert expected_message in failure.error.message
    assert [song.id for song in client.songs()] == ["song-000", "song-002"]


def test_add_fails_for_one_id_with_two_vectors(client, tmp_path):
    report = add_songs(client, tmp_path, [song | {"id": "twice"} for song in make_toy_songs(2)])
    assert get_counts(report) == (0, 0, 0, 1)
    assert "listed twice" in next(client.failures()).error.message
    assert next(client.jobs()).state == "failed"


def test_add_validates_vectors_against_manifest_and_feature_id(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(2))
    assert add_songs(client, tmp_path, [{"id": "short", "vector": np.ones(3)}]).failed == 1
    manifest, vectors = write_manifest(tmp_path, make_toy_songs(3)), tmp_path / "songs.npy"
    assert client.add(manifest, vectors=vectors, feature_id="timbre-1").failed == 3
    np.save(vectors, np.ones((2, 8)))
    with assert_raises_reason(Reason.BAD_VECTOR, "3 songs, but there are 2 vectors"):
        client.add(manifest, vectors=vectors, feature_id="toy")
    with assert_raises_reason(Reason.BAD_VECTOR, "cannot be read"):
        client.add(manifest, vectors=manifest, feature_id="toy")


def test_add_stores_nothing_from_a_malformed_manifest(client, tmp_path):
    (tmp_path / "songs.csv").write_text('id,genre\na,jazz\nb,"folk\nc,rock\n')
    with assert_raises_reason(Reason.BAD_TABLE, "line 3"):
        client.add(tmp_path / "songs.csv")
    assert list(client.songs()) == []


def test_add_songs_rejects_a_truncated_stream_and_deduplicates_retries(client, tmp_path):
    catalog, songs = client.services.catalog, [NewSong(song=Song(id="a"))]
    with assert_raises_reason(Reason.UPLOAD_INCOMPLETE):
        catalog.add_songs([AddSongsRequest(songs=songs)])
    assert list(client.jobs()) == []

    request = AddSongsRequest(songs=songs, last=True, request_id="once")
    first, second = catalog.add_songs([request]), catalog.add_songs([request])
    assert [job.id for job in client.jobs()] == [first.id] == [second.id]
    assert client.follow(first.id).state == "succeeded"


def test_remove_is_atomic_and_idempotent(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(2))
    with assert_raises_reason(Reason.SONG_NOT_FOUND, "'typo'"):
        client.remove("song-000", "typo")
    assert len(list(client.songs())) == 2
    client.remove("song-000")
    client.remove("song-000")
    with assert_raises_reason(Reason.SONG_NOT_FOUND):
        client.song("song-000")
    assert {tag.name for tag in client.tags()} == {"metal", "angry"}
    assert get_counts(add_songs(client, tmp_path, make_toy_songs(2))) == (1, 0, 1, 0)


def test_list_songs_returns_each_song_once(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(4))
    list_songs = client.services.catalog.list_songs
    first = list_songs(ListSongsRequest(page_size=2))
    second = list_songs(ListSongsRequest(page_size=2, page_token=first.next_page_token))
    assert [song.id[-1] for song in (*first.songs, *second.songs)] == list("0123")
    assert not second.next_page_token


def test_list_tags_works_before_training(client, tmp_path):
    assert list(client.tags()) == []
    rows = [
        {"id": index, "tags": tag}
        for index, tag in enumerate(["Hip-Hop", "hip hop", "hip hop; seen live"])
    ]
    add_songs(client, tmp_path, rows)
    actual = [(tag.name, tag.attribute, tag.songs) for tag in client.tags()]
    assert actual == [("hip hop", "genre", 3), ("seen live", "", 1)]


@pytest.mark.parametrize("text", ["[", "[]", '{"attributes": [1]}', '{"aliases": 3}', '{"x": 1}'])
def test_set_vocabulary_rejects_malformed_json(client, text):
    with assert_raises_reason(Reason.BAD_REQUEST):
        client.services.catalog.set_vocabulary(Vocabulary(json=text))


def test_database_rejects_a_newer_format_or_a_corrupt_file(client, tmp_path):
    client.models()
    client.close()
    file = tmp_path / "home/catalog.sqlite"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    with (
        assert_raises_reason(Reason.FORMAT_TOO_NEW, "Upgrade"),
        Client(settings=make_settings(tmp_path)) as newer,
    ):
        newer.models()
    file.write_bytes(b"not a database" * 100)
    with (
        assert_raises_reason(Reason.CORRUPT_DATA, "backup"),
        Client(settings=make_settings(tmp_path)) as damaged,
    ):
        damaged.models()
