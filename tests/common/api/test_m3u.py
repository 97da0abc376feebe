from pathlib import Path

import pytest

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.api.m3u import format_playlist, list_entries
from timbrel.v1.search_pb2 import Playlist, SongHit
from timbrel.v1.song_pb2 import Descriptors


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/music/é 100%.mp3", "é 100%.mp3"),
        ("/other/a.mp3", "../other/a.mp3"),
        ("/music/#1.mp3", "./#1.mp3"),
        ("/music/ a.mp3", "./ a.mp3"),
        ("/music/live: a.mp3", "./live: a.mp3"),
        ("/music/a\nb.mp3", "file:///music/a%0Ab.mp3"),
        ("/music/a\u2028.mp3", "file:///music/a%E2%80%A8.mp3"),
        ("/music/\udce9.mp3", "file:///music/%E9.mp3"),
        ("s3://bucket/a\r.mp3", "s3://bucket/a%0D.mp3"),
    ],
)
def test_format_playlist_keeps_each_entry_on_two_lines(path, expected):
    song = SongHit(
        artist="A\r\n/etc", title="#T\x85", descriptors=Descriptors(duration_seconds=61.7)
    )
    lines = format_playlist("calm\njazz", [(song, path)], Path("/music")).splitlines()
    assert lines[:2] == ["#EXTM3U", "#PLAYLIST:calm jazz"]
    assert lines[3:] == ["#EXTINF:62,A /etc - #T", expected]


def test_list_entries_uses_an_id_only_if_it_is_a_path():
    songs = SongHit(id="/a", path="/b"), SongHit(id="/a"), SongHit(id="isrc-1")
    assert list_entries(Playlist(songs=songs)) == [(songs[0], "/b"), (songs[1], "/a")]
    with assert_raises_reason(Reason.ADMIN_ONLY):
        list_entries(Playlist(songs=songs[2:]))
