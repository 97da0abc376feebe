import numpy as np

from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.evaluation.page import render_report_page
from timbrel.v1.song_pb2 import Tagging


def test_evaluate_compares_every_method_and_its_page_escapes_tags(client, tmp_path):
    songs = [song | {"mood": f"<script>{song['mood']}"} for song in make_toy_songs(80)]
    add_songs(client, tmp_path, songs)
    report = client.evaluate()

    assert (report["songs"], report["folds"], report["overall"]["tags"]) == (80, 5, 6)
    assert report["overall"]["ap"] > 0.9 > 0.5 > report["overall"]["constant_ap"]
    assert {entry["method"] for entry in report["lists"]} == {
        "best",
        "constant",
        "MD",
        "SB",
        "FMSV",
        "MA-FMSV",
    }
    assert client.models() == []
    page = render_report_page(report)
    assert page.count("<img") == 6
    assert "&lt;script&gt;calm" in page
    assert "<script>" not in page


def test_evaluate_does_not_leak_tags_between_songs_of_one_artist(client, tmp_path):
    rng = np.random.default_rng(0)
    artist_vectors, genres = rng.normal(size=(60, 30)), rng.choice(["jazz", "folk"], 60)
    songs = [
        {
            "id": index,
            "artist": f"artist {index % 60}",
            "genre": genres[index % 60],
            "vector": artist_vectors[index % 60] + index / 1e4,
        }
        for index in range(240)
    ]
    add_songs(client, tmp_path, songs)
    assert client.evaluate()["overall"]["auc"] < 0.7


def test_evaluate_rejects_too_few_songs(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(5))
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "there are 5"):
        client.evaluate()


def test_evaluate_does_not_leak_tags_between_duplicates(client, tmp_path):
    rng = np.random.default_rng(0)
    vectors, genres = rng.normal(size=(80, 30)), rng.choice(["jazz", "folk"], 80)
    songs = [
        {
            "id": row,
            "artist": f"artist {row}",
            "genre": genres[row % 80],
            "vector": vectors[row % 80],
        }
        for row in range(240)
    ]
    add_songs(client, tmp_path, songs)
    assert client.evaluate()["overall"]["auc"] < 0.7


def test_evaluate_rejects_songs_that_are_all_duplicates(client, tmp_path):
    add_songs(client, tmp_path, [song | {"vector": np.ones(8)} for song in make_toy_songs(12)])
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "two folds"):
        client.evaluate()


def test_evaluate_counts_a_rejection_as_a_negative_for_that_tag_only(client, tmp_path):
    songs = make_toy_songs(60)
    for song in songs[40:]:
        song["genre"] = song["mood"] = ""
    add_songs(client, tmp_path, songs)
    for song in songs[40::4]:
        client.retag(song["id"], remove=[Tagging(text="jazz")])
    report = client.evaluate()
    precisions = {tag["name"]: tag["ap"] for tag in report["tags"]}
    assert report["songs"] == 45
    assert precisions["jazz"] < 0.85 < 0.95 < precisions["calm"]
