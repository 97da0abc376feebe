import shutil
from dataclasses import replace

import pytest

from tests.support.catalogues import add_songs, list_tag_names, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from timbrel import Client
from timbrel.common.core.errors import Reason
from timbrel.v1.song_pb2 import Tagging

# Pairs that no prior would suggest, so that only the catalogue explains them.
TAG_LISTS = ("jazz; banjo; angry; zorbic", "metal; flute; calm", "polka; sitar; sad; 80s")


def add_tag_lists(client, directory, tag_lists, prefix="song"):
    songs = [{"id": f"{prefix}-{index}", "tags": tags} for index, tags in enumerate(tag_lists)]
    add_songs(client, directory, songs)


def get_scores(response):
    return {tag.name: tag.score for attribute in response.attributes for tag in attribute.tags}


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """Sixty songs without audio, which tests must not change."""
    directory = tmp_path_factory.mktemp("tagged")
    with Client(settings=make_settings(directory)) as client:
        add_tag_lists(client, directory, TAG_LISTS * 20)
        yield client


def test_suggest_tags_ranks_cooccurring_tags_above_all_others(tagged):
    scores = get_scores(tagged.suggest_tags(["JAZZ"]))
    ranking = sorted(scores, key=scores.get, reverse=True)
    assert set(ranking[:2]) == {"banjo", "angry"}
    assert scores["banjo"] > 0.7 > 0.2 > scores[ranking[2]]
    assert "jazz" not in scores
    assert "zorbic" not in scores


def test_suggest_tags_uses_a_tag_without_an_attribute_as_evidence(tagged):
    response = tagged.suggest_tags(["zorbic"], top_n=1, attributes=["genre"])
    assert list(get_scores(response)) == ["jazz"]
    assert not response.unknown_tags


def test_suggest_tags_returns_frequencies_without_known_tags(tagged):
    assert get_scores(tagged.suggest_tags())["polka"] == pytest.approx(1 / 3, abs=0.06)


def test_suggest_tags_names_unknown_tags_and_ignores_them(tagged):
    response = tagged.suggest_tags(["jazz", "Qwxz", "Qwxz", " "])
    assert response.unknown_tags == ["Qwxz"]
    assert response.attributes == tagged.suggest_tags(["jazz"]).attributes
    assert not tagged.suggest_tags(["zydeco"]).unknown_tags


def test_suggest_tags_omits_tags_that_contradict_a_known_tag(tagged):
    assert "80s" in get_scores(tagged.suggest_tags(["polka"]))
    assert "80s" not in get_scores(tagged.suggest_tags(["polka", "1960s"]))


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [("PO", "polka"), ("pól", "polka"), ("bebo", "bebop"), ("drum an", "drum and bass")],
)
def test_suggest_tags_completes_a_prefix(tagged, prefix, expected):
    assert list_tag_names(tagged.suggest_tags(prefix=prefix), "genre")[0] == expected


def test_suggest_tags_matches_later_words_and_aliases_only_if_no_name_matches(tagged):
    names = get_scores(tagged.suggest_tags(prefix="ja", top_n=100))
    assert all(name.casefold().startswith("ja") for name in names)
    assert "drum and bass" in get_scores(tagged.suggest_tags(prefix="dnb"))
    assert not get_scores(tagged.suggest_tags(prefix="qqq"))


@pytest.mark.parametrize(
    "options",
    [{"top_n": -1}, {"prefix": "a" * 257}, {"known_tags": ["a" * 257]}, {"attributes": ["x"]}],
)
def test_suggest_tags_rejects_bad_options(tagged, options):
    with assert_raises_reason(Reason.BAD_REQUEST):
        tagged.suggest_tags(**options)


def test_suggest_tags_works_without_the_catalog_volume(tagged, tmp_path):
    blobs = shutil.copytree(tagged.settings.blob_address, tmp_path / "blobs")
    settings = replace(tagged.settings, home=str(tmp_path / "lost"), blobs=str(blobs))
    with Client(settings=settings) as replica:
        assert replica.suggest_tags(["jazz"]) == tagged.suggest_tags(["jazz"])
    assert not (tmp_path / "lost").exists()


def test_suggest_tags_uses_the_priors_in_an_empty_catalogue(client):
    jazz, metal = client.suggest_tags(["bebop"]), client.suggest_tags(["death metal"])
    assert list_tag_names(jazz, "genre")[0] == "jazz"
    assert "saxophone" in list_tag_names(jazz, "instrument")
    assert "electric guitar" in list_tag_names(metal, "instrument")[:2]
    assert {tag.source for attribute in jazz.attributes for tag in attribute.tags} == {"pretrained"}


def test_suggest_tags_treats_a_blank_column_as_unknown(client, tmp_path):
    songs = [
        {"id": index, "genre": ("jazz", "metal")[index % 2], "mood": "sad" if index < 40 else ""}
        for index in range(400)
    ]
    add_songs(client, tmp_path, songs)
    scores = get_scores(client.suggest_tags(["jazz"]))
    assert scores["sad"] > 0.8
    assert scores["saxophone"] > 0.2


def test_suggest_tags_respects_a_closed_vocabulary(client, tmp_path):
    add_tag_lists(client, tmp_path, TAG_LISTS * 3)
    assert "banjo" in get_scores(client.suggest_tags(["jazz"]))
    path = tmp_path / "vocabulary.csv"
    path.write_text("tag,attribute\nAngry,mood\nBallad,genre\n")
    client.set_vocabulary(path, closed=True)
    assert get_scores(client.suggest_tags(["jazz"])).keys() == {"Angry", "Ballad"}
    assert get_scores(client.suggest_tags(prefix="ba")).keys() == {"Ballad"}


def test_suggest_tags_follows_changes_like_a_new_replica(client, tmp_path):
    add_tag_lists(client, tmp_path, TAG_LISTS * 100)
    before = get_scores(client.suggest_tags(["jazz"]))["flute"]
    client.retag("song-0", add=[Tagging(text="flute")])
    assert get_scores(client.suggest_tags(["jazz"]))["flute"] > before
    client.retag("song-0", add=[Tagging(text="Glorp", attribute="mood")])
    assert list_tag_names(client.suggest_tags(prefix="glorp"), "mood") == ["Glorp"]
    client.remove("song-0")
    assert not get_scores(client.suggest_tags(prefix="glorp"))
    with Client(settings=client.settings) as replica:
        assert replica.suggest_tags(["jazz"]) == client.suggest_tags(["jazz"])


@pytest.mark.parametrize("is_trained", [False, True])
def test_recommend_by_id_suggests_for_a_song_with_tags_and_no_audio(client, tmp_path, is_trained):
    add_songs(client, tmp_path, make_toy_songs(12))
    if is_trained:
        client.train()
    add_tag_lists(client, tmp_path, [*TAG_LISTS * 10, "jazz; banjo", ""], prefix="text")
    response = client.recommend_by_id("text-30")
    assert list_tag_names(response, "mood")[0] == "angry"
    # The song's own lack of the tag is not evidence.
    assert get_scores(response)["angry"] > 0.6
    assert "banjo" not in get_scores(client.recommend_by_id("text-30", all=True))
    client.retag("text-30", remove=[Tagging(text="Angry")])
    assert "angry" not in get_scores(client.recommend_by_id("text-30", all=True))
    with assert_raises_reason(Reason.SONG_NOT_FOUND if is_trained else Reason.NO_MODEL):
        client.recommend_by_id("text-31")
    with assert_raises_reason(Reason.SONG_NOT_FOUND):
        client.recommend_by_id("absent")


def test_recommend_sharpens_pretrained_scores_with_known_tags(client, music, tmp_path):
    path = min(music.parent.glob("*.wav"))

    def score_tags(*known_tags):
        return get_scores(client.recommend(path, all=True, known_tags=known_tags))

    plain, metal = score_tags(), score_tags("death metal")
    assert metal["angry"] > plain["angry"]
    assert metal["tender"] < plain["tender"]
    assert score_tags("qwxz") == pytest.approx(plain, rel=1e-5)
    add_tag_lists(client, tmp_path, TAG_LISTS * 10)
    assert score_tags("zorbic")["banjo"] > plain["banjo"]
