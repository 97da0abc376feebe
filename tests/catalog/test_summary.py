from tests.support.catalogues import add_songs, make_toy_songs
from timbrel import Client
from timbrel.v1.song_pb2 import Tagging


def list_coverage(summary):
    return {entry.name: entry.song_count for entry in summary.attributes if entry.song_count}


def test_get_summary_of_empty_catalogue(client):
    summary = client.get_summary()
    assert (summary.song_count, summary.tag_count, list_coverage(summary)) == (0, 0, {})
    assert summary.attributes[0].name == "genre"
    assert not summary.HasField("evaluation")


def test_get_summary_merges_spellings_and_follows_decisions(client, tmp_path):
    songs = [
        {"id": "a", "genre": "Hip-Hop; jazz"},
        {"id": "b", "genre": "hip hop", "mood": "calm"},
        {"id": "c", "title": "untagged"},
    ]
    add_songs(client, tmp_path, songs)
    summary = client.get_summary()
    assert (summary.song_count, summary.tagged_song_count, summary.tag_count) == (3, 2, 3)
    assert list_coverage(summary) == {"genre": 2, "mood": 1}
    assert [tag.song_count for tag in summary.attributes[0].tags] == [2, 1]

    client.retag("b", remove=[Tagging(text="calm")])
    client.remove("a")
    assert list_coverage(client.get_summary()) == {"genre": 1}


def test_get_summary_after_each_change_equals_a_full_count(client, tmp_path):
    def list_songs(*rows):
        return [{"id": song_id, "genre": genre} for song_id, genre in rows]

    for apply_change in (
        lambda: add_songs(client, tmp_path, list_songs(("a", "jazz"), ("b", "rock"), ("c", ""))),
        lambda: client.retag("c", add=[Tagging(text="calm"), Tagging(text="Jazz")]),
        lambda: client.retag("a", remove=[Tagging(text="jazz")]),
        client.undo_review,
        lambda: (client.remove("b"), add_songs(client, tmp_path, list_songs(("d", "pop")))),
        lambda: add_songs(client, tmp_path, list_songs(("b", "funk"), ("d", "soul"))),
    ):
        previous = client.get_summary()
        apply_change()
        with Client(settings=client.settings) as other:
            assert previous != client.get_summary() == other.get_summary()


def test_get_summary_counts_songs_changed_since_training(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(12))
    assert client.get_summary().changed_song_count == 0
    client.train()
    client.retag("song-001", add=[Tagging(text="loud")])
    assert client.get_summary().changed_song_count == 1
