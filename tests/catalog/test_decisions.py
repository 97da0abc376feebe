import time

import pytest

from tests.support.catalogues import add_songs, make_toy_songs
from timbrel.v1.song_pb2 import Tagging


def list_tags(client):
    """Return the song's tags in effect, as `text` or `user:text`, and its rejected tags."""
    song = client.song("s")
    tags = {f"{tag.user}:{tag.text}".lstrip(":") for tag in song.tags}
    return tags, {tag.text for tag in song.rejected_tags}


def retag_song(client, user="", attribute="", **texts):
    tags = {
        name: [Tagging(text=text, user=user, attribute=attribute)] for name, text in texts.items()
    }
    client.retag("s", **tags)


@pytest.mark.parametrize("column", ["genre", "tags"])
@pytest.mark.parametrize("spelling", ["R&B", "rnb", "Rhythm and Blues"])
def test_retag_rejection_outlasts_a_table_in_any_spelling(client, tmp_path, column, spelling):
    add_songs(client, tmp_path, [{"id": "s", "genre": "R&B; jazz"}])
    retag_song(client, remove="r & b")
    add_songs(client, tmp_path, [{"id": "s", "genre": "", "tags": "", column: f"{spelling}; jazz"}])
    assert list_tags(client) == ({"jazz"}, {"r & b"})
    assert [tag.name for tag in client.tags()] == ["jazz"]
    retag_song(client, clear="RNB")
    assert list_tags(client) == ({spelling, "jazz"}, set())


def test_retag_keeps_the_latest_decision(client, tmp_path):
    add_songs(client, tmp_path, [{"id": "s", "genre": "Hip-Hop"}])
    retag_song(client, remove="Hip-Hop", add="hip hop")
    assert list_tags(client) == ({"hip hop"}, set())
    retag_song(client, remove="hiphop")
    assert list_tags(client) == (set(), {"hiphop"})
    retag_song(client, add="pop")
    retag_song(client, clear="pop")
    assert [decision.tag.text for decision in client.song("s").decisions] == ["hiphop"]


def test_retag_with_an_attribute_rejects_only_there(client, tmp_path):
    add_songs(client, tmp_path, [{"id": "s", "genre": "Dark", "mood": "dark"}])
    retag_song(client, attribute="mood", remove="dark")
    assert list_tags(client) == ({"Dark"}, {"dark"})


def test_retag_with_a_user_changes_only_that_user_and_lasts(client, tmp_path):
    rows = [{"id": "s", "user": user, "tags": "pop"} for user in "ab"]
    add_songs(client, tmp_path, rows)
    retag_song(client, user="a", remove="pop", add="folk")
    add_songs(client, tmp_path, rows)
    assert list_tags(client) == ({"b:pop", "a:folk"}, set())
    retag_song(client, remove="folk")
    assert list_tags(client) == ({"b:pop"}, {"folk"})
    retag_song(client, clear="folk")
    assert list_tags(client) == ({"b:pop", "a:folk"}, set())


def test_set_vocabulary_applies_rejections_to_new_aliases(client, tmp_path):
    add_songs(client, tmp_path, [{"id": "s", "genre": "urban"}])
    retag_song(client, remove="soul")
    (tmp_path / "vocabulary.csv").write_text("tag,aliases\nsoul,urban\n")
    client.set_vocabulary(tmp_path / "vocabulary.csv")
    assert list_tags(client) == (set(), {"soul"})
    client.set_vocabulary(None)
    assert list_tags(client) == ({"urban"}, {"soul"})


def test_retag_records_the_author_time_and_model(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(4))
    version, start = client.train()["version"], int(time.time())
    (decision,) = client.retag("song-000", remove=[Tagging(text="jazz")], author="ann").decisions
    assert (decision.accepted, decision.author, decision.model) == (False, "ann", version)
    assert start <= decision.created <= time.time()


def test_add_clears_an_emptied_cell_for_its_user_and_column_only(client, tmp_path):
    def build_row(user, genre, mood):
        return {"id": "s", "user": user, "genre": genre, "mood": mood}

    rows = [
        build_row("", "jazz", "sad"),
        build_row("a", "pop", "calm"),
        build_row("b", "folk", "dark"),
    ]
    add_songs(client, tmp_path, rows)
    add_songs(client, tmp_path, [build_row("a", "", "calm"), build_row("b", "folk", "")])
    assert list_tags(client) == ({"jazz", "sad", "a:calm", "b:folk"}, set())
