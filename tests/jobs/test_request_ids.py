import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.v1.catalog_pb2 import AddSongsRequest, NewSong, Song, TrainRequest
from timbrel.v1.groups_pb2 import BuildGroupsRequest


def build_add_requests(*batches):
    requests = [
        AddSongsRequest(songs=[NewSong(song=Song(id=song_id)) for song_id in song_ids])
        for song_ids in batches
    ]
    return [*requests, AddSongsRequest(last=True, request_id="once")]


PRESET_REQUESTS = [TrainRequest(preset=name, request_id="once") for name in ("best", "paper")]


@pytest.mark.parametrize(
    ("method_name", "requests"),
    [
        ("add_songs", [build_add_requests("a"), build_add_requests("b")]),
        ("train", PRESET_REQUESTS),
        ("evaluate", PRESET_REQUESTS),
        (
            "build_groups",
            [[BuildGroupsRequest(rank=n, last=True, request_id="once")] for n in (2, 3)],
        ),
    ],
)
def test_submit_job_refuses_a_request_id_with_a_different_request(client, method_name, requests):
    submit = getattr(client.services.catalog, method_name)
    job = client.follow(submit(requests[0]).id)

    with assert_raises_reason(Reason.REQUEST_ID_CONFLICT, "'once'"):
        submit(requests[1])

    assert submit(requests[0]).id == job.id
    assert [stored.id for stored in client.jobs()] == [job.id]
    assert not list(Path(client.settings.blob_address).glob("jobs/*/*"))


def test_submit_job_accepts_a_retry_whose_songs_are_split_differently(client):
    add_songs = client.services.catalog.add_songs
    assert add_songs(build_add_requests("abc")).id == add_songs(build_add_requests("a", "bc")).id


def test_submit_job_returns_a_job_that_was_stored_without_a_fingerprint(client):
    add_songs = client.services.catalog.add_songs
    job = client.follow(add_songs(build_add_requests("a")).id)
    with closing(sqlite3.connect(Path(client.settings.home, "catalog.sqlite"))) as db, db:
        db.execute("UPDATE jobs SET fingerprint = NULL")
    assert add_songs(build_add_requests("a")).id == job.id
