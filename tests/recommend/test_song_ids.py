import socket
import time

from tests.support.catalogues import add_songs
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.api.services import CATALOG
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.remote import connect_service
from timbrel.recommend.song_ids import CATALOG_TIMEOUT_SECONDS, resolve_song_ids


def test_recommend_by_id_accepts_the_path_of_a_song_with_an_explicit_id(client, tmp_path, music):
    path, shared_path = (str(music.parent / name) for name in ("metal-1.wav", "metal-2.wav"))
    client.add(path)
    client.train()
    paths = {"first": path, "second": shared_path, "third": shared_path}
    add_songs(client, tmp_path, [{"id": key, "path": value} for key, value in paths.items()])

    response = client.recommend_by_id(path, similar=5)
    assert response == client.recommend_by_id("first", similar=5)
    assert {song.id for song in response.similar} == {"second", "third"}
    with assert_raises_reason(Reason.BAD_REQUEST, "Give one id"):
        client.recommend_by_id(shared_path)
    with assert_raises_reason(Reason.SONG_NOT_FOUND, "absent.wav"):
        client.recommend_by_id("/absent.wav")


def test_resolve_song_ids_stops_after_one_timeout_if_the_catalog_does_not_respond():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        connect_service(
            CATALOG, f"127.0.0.1:{listener.getsockname()[1]}", Settings(), token="", peer="catalog"
        ) as catalog,
    ):
        start = time.monotonic()
        assert not list(resolve_song_ids(catalog.get_song, ["/song.mp3"] * 10))
        assert time.monotonic() - start < 3 * CATALOG_TIMEOUT_SECONDS
