import pytest

from timbrel.v1.groups_pb2 import Edge, Group, ListGroupsResponse, Member
from timbrel.web.song_names import strip_directories


def build_response(*song_ids, label=""):
    songs = [Member(name=song_id, label=label) for song_id in song_ids]
    return ListGroupsResponse(groups=[Group(songs=songs)], edges=[Edge(songs=song_ids)])


@pytest.mark.parametrize(
    "path",
    [
        "/home/alice/a.mp3",
        "~alice/a.mp3",
        r"C:\Users\alice\a.mp3",
        r"\\nas\alice\a.mp3",
        "file:///home/alice/a.mp3",
        "s3://bucket/alice/a.mp3",
    ],
)
def test_strip_directories_leaves_the_file_name(path):
    response = build_response(path, "id-1", label=f"AC/DC - {path}")
    assert strip_directories(response) == build_response("a.mp3", "id-1", label="AC/DC - a.mp3")
    assert response.edges[0].songs[0] == path


def test_strip_directories_keeps_ids_distinct():
    response = build_response("/x/a.mp3", "/y/a.mp3", "a.mp3", "AC/DC", "spotify:track:1")
    expected = build_response("a.mp3 (2)", "a.mp3 (3)", "a.mp3", "AC/DC", "spotify:track:1")
    assert strip_directories(response) == expected
