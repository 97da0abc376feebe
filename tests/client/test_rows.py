import pytest

from tests.support.catalogues import add_songs, get_counts
from timbrel.client import spool


@pytest.mark.parametrize(
    ("song_id", "column", "cause"),
    [
        ("1.23457E+12", "title", "rounded a long id"),
        ("1234567890123450000", "artist", "rounded a long id"),
        ("7", "title", "track numbers"),
        ("abc", "path", "its own id"),
    ],
)
def test_merge_rows_refuses_one_id_for_two_songs(client, tmp_path, song_id, column, cause):
    rows = [{"id": song_id, column: "So What"}, {"id": "other"}, {"id": song_id, column: "Angel"}]
    assert get_counts(add_songs(client, tmp_path, rows)) == (1, 0, 0, 1)
    message = next(client.failures()).error.message
    assert "songs.csv, line 2, and songs.csv, line 4" in message
    assert cause in message


@pytest.mark.parametrize("title", ["", "SO WHAT!", "So What (Live)", "SoWhat"])
def test_merge_rows_accepts_other_forms_of_a_title(client, tmp_path, title):
    rows = [
        {"id": "a", "title": "So What", "genre": "jazz"},
        {"id": "a", "title": title, "genre": "bop"},
    ]
    assert get_counts(add_songs(client, tmp_path, rows)) == (1, 0, 0, 0)
    assert [tag.text for tag in client.song("a").tags] == ["bop", "jazz"]


def test_grouped_spool_merges_rows_across_flushes(client, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BUFFER_BYTES", 2000)
    rows = [{"id": number % 50, "genre": f"genre {number // 50}"} for number in range(150)]
    assert get_counts(add_songs(client, tmp_path, rows)) == (50, 0, 0, 0)
    assert {len(song.tags) for song in client.songs()} == {3}
