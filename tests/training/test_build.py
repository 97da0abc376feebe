import numpy as np
import pytest

from tests.support.catalogues import (
    FEATURE_ID,
    add_songs,
    list_tag_names,
    make_toy_songs,
    make_vector,
)
from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.v1.song_pb2 import Tagging

PRESETS = pytest.mark.parametrize("preset", ["best", "paper"])


def make_untagged_songs(count, **columns):
    return [
        {"id": song["id"], "vector": song["vector"]} | columns for song in make_toy_songs(count)
    ]


@PRESETS
@pytest.mark.parametrize("count", [1, 2, 5])
def test_train_accepts_a_tiny_catalogue(client, tmp_path, preset, count):
    add_songs(client, tmp_path, make_toy_songs(count))
    client.train(preset)
    for song in make_toy_songs(count):
        response = client.recommend_by_vector(song["vector"] + 0.01, FEATURE_ID, neighbours=1)
        assert list_tag_names(response, "genre")[0] == song["genre"]


@PRESETS
def test_train_accepts_a_catalogue_with_a_single_tag(client, tmp_path, preset):
    add_songs(client, tmp_path, make_untagged_songs(12, genre="jazz"))
    assert client.train(preset)["tags"] == 1
    assert list_tag_names(client.recommend_by_id("song-000"), "genre") == ["jazz"]


def test_train_uses_negative_examples_for_an_attribute_with_one_tag(client, tmp_path):
    songs = [
        song | {"vocal": "instrumental" * (song["genre"] == "jazz")} for song in make_toy_songs(80)
    ]
    add_songs(client, tmp_path, songs)
    client.train()
    for genre, expected in {"jazz": ["instrumental"], "metal": []}.items():
        response = client.recommend_by_vector(make_vector(genre), FEATURE_ID, min_score=0.5)
        assert list_tag_names(response, "vocal") == expected


def test_train_without_tags_succeeds_for_best_and_fails_for_paper(client, tmp_path):
    add_songs(client, tmp_path, make_untagged_songs(12))
    assert client.train()["tags"] == 0
    assert len(client.recommend_by_id("song-000", similar=3).similar) == 3
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "a tag"):
        client.train("paper")


def test_train_names_missing_songs_or_features(client, tmp_path):
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "empty"):
        client.train()
    add_songs(client, tmp_path, [{"id": "words", "tags": "jazz"}])
    with assert_raises_reason(Reason.NOT_ENOUGH_DATA, "No song has audio"):
        client.train()
    with assert_raises_reason(Reason.WRONG_FEATURE_ID, "'mine'"):
        client.train(feature_id="mine")


@PRESETS
def test_train_indexes_the_few_tagged_songs_as_evidence(client, tmp_path, preset):
    add_songs(client, tmp_path, make_toy_songs(20) + make_untagged_songs(400)[20:])
    client.train(preset)
    top_tag = client.recommend_by_id("song-100").attributes[0].tags[0]
    assert (top_tag.name, len(top_tag.evidence)) == ("jazz", 3)


@PRESETS
def test_train_omits_a_tag_whose_songs_have_no_features(client, tmp_path, preset):
    add_songs(client, tmp_path, make_toy_songs(80))
    add_songs(
        client, tmp_path, [{"id": f"words-{n}", "tags": "jazz; swing; 30s"} for n in range(9)]
    )
    assert client.train(preset)["songs"] == 80
    response = client.recommend_by_id("song-000", all=True)
    assert list_tag_names(response, "genre")[0] == "jazz"
    assert "swing" not in list_tag_names(response, "genre")
    assert list_tag_names(response, "era") == []


def test_train_uses_negative_examples_for_a_rare_attribute(client, tmp_path):
    songs = [song | {"usage": ""} for song in make_toy_songs(80)]
    songs[0]["usage"] = songs[4]["usage"] = "dinner"
    songs[8]["usage"] = "reading"
    add_songs(client, tmp_path, songs)
    client.train()
    assert (
        list_tag_names(
            client.recommend_by_vector(make_vector("metal"), FEATURE_ID, min_score=0.1), "usage"
        )
        == []
    )


def test_train_takes_concepts_and_anchors_from_the_vocabulary(client, tmp_path):
    (tmp_path / "rules.csv").write_text(
        "tag,attribute,role\njazz,genre,concept; anchor\nfolk,genre,concept\n"
    )
    client.set_vocabulary(tmp_path / "rules.csv")
    add_songs(client, tmp_path, make_toy_songs(20))
    settings = client.train("paper")["settings"]
    assert len(settings["concepts"]) == 2 + 2
    assert settings["anchor_columns"] == {"genre": [0, 1], "mood": [1, 3]}


def test_train_calibrates_scores_for_unseen_songs(client, tmp_path):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(2200, 8)).astype(np.float32)
    labels = random.random((2200, 8)) < compute_sigmoid(1.5 * vectors - 1)
    tags = np.array([f"mood {number}" for number in range(8)])
    songs = [
        {"id": row, "genre": "; ".join(["any", *tags[labels[row]]]), "vector": vectors[row]}
        for row in range(1200)
    ]
    add_songs(client, tmp_path, songs)
    client.train()

    responses = (
        client.recommend_by_vector(vector, FEATURE_ID, all=True) for vector in vectors[1200:]
    )
    by_name = [
        {tag.name: tag.score for tag in response.attributes[0].tags} for response in responses
    ]
    scores = np.array([[song_scores[tag] for tag in tags] for song_scores in by_name])
    for level in (0.3, 0.5, 0.7):
        assert labels[1200:][np.abs(scores - level) < 0.05].mean() == pytest.approx(level, abs=0.07)


@pytest.mark.parametrize(
    "make_columns",
    [
        lambda row: {"artist": "library"} if row < 160 else {},
        lambda row: {"artist": "library" if row < 160 else f"artist {row}", "genre": "any"},
        lambda row: {"artist": "library" if row < 155 else f"artist {row}"},
        lambda row: {},
    ],
    ids=["one artist", "one attribute", "most songs", "no artist"],
)
def test_train_calibrates_random_tags_whoever_has_them(client, tmp_path, make_columns):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(220, 30)).astype(np.float32)
    tags = [*random.choice(["alpha", "beta", "gamma"], 160), *[""] * 40]
    songs = [
        {"id": row, "usage": tag, "vector": vectors[row]} | make_columns(row)
        for row, tag in enumerate(tags)
    ]
    add_songs(client, tmp_path, songs)
    client.train()
    for vector in vectors[200:]:
        response = client.recommend_by_vector(vector, FEATURE_ID, attributes=["usage"], all=True)
        scores = [tag.score for tag in response.attributes[0].tags]
        assert scores == pytest.approx([1 / 3] * 3, abs=0.2)


def test_train_uses_a_rejection_as_a_negative_for_that_tag_only(client, tmp_path):
    def score_moods():
        client.train()
        response = client.recommend_by_vector(
            make_vector("jazz"), FEATURE_ID, attributes=["mood"], all=True
        )
        return {tag.name: tag.score for tag in response.attributes[0].tags}

    songs = make_toy_songs(80)
    for song in songs[::4]:
        song["mood"] = "calm; warm"
    unlabelled_songs = make_untagged_songs(240)[80::4]
    add_songs(client, tmp_path, songs + unlabelled_songs)
    before = score_moods()
    for song in unlabelled_songs:
        client.retag(song["id"], remove=[Tagging(text="Warm")])
    after = score_moods()
    assert after["warm"] < 0.75 < 0.85 < min(before["warm"], after["calm"])
