import numpy as np
import pytest

from tests.support.catalogues import add_songs, list_tag_names, make_toy_songs
from tests.support.processes import make_environment, run_timbrel
from timbrel.model.priors import list_encoder_tags
from timbrel.model.tags import ModelTags
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.options import Options
from timbrel.recommend.selection import select_top_tags
from timbrel.v1.song_pb2 import Tagging
from timbrel.vocabulary.spelling import compute_tag_key
from timbrel.vocabulary.tagset import Tag, TagSet
from timbrel.vocabulary.vocabulary import Vocabulary


def build_candidates(vocabulary=None, genres=(), song_count=1, labelled_counts=None):
    """The model has `genres`, each declared and on `song_count` songs."""
    tags = [Tag(name, "genre", song_count) for name in genres]
    codes = {compute_tag_key(name): code for code, name in enumerate(genres)}
    model_tags = ModelTags(TagSet(Vocabulary(), tags, {"genre": codes}, {}))
    return Candidates(
        vocabulary or Vocabulary(), model_tags, labelled_counts or {}, includes_priors=True
    )


def list_names(candidates, attribute):
    return [candidates.spellings[index].text for index in candidates.indices.get(attribute, ())]


def test_candidates_are_the_encoder_tags_by_default():
    assert build_candidates().prior_tags == list_encoder_tags()


def test_candidates_merge_the_three_sources_without_duplicates():
    vocabulary = Vocabulary(
        aliases={"metal": "Heavy"}, blocked=("pop",), tags=("JAZZ", "Zydeco", "Female Vocalists")
    )
    candidates = build_candidates(vocabulary, ["Hip-Hop", "jazz"])
    names = list_names(candidates, "genre")
    assert names[:5] == ["Hip-Hop", "jazz", "Heavy", "Zydeco", "rock"]
    assert len(names) == len(set(names))
    assert not {"hip hop", "JAZZ", "metal", "pop"} & set(names)
    assert {"Female Vocalists", "female vocals"} & set(list_names(candidates, "vocal")) == {
        "Female Vocalists"
    }


@pytest.mark.parametrize(
    ("song_count", "labelled_counts", "has_encoder_tags"),
    [(15, {"genre": 19}, True), (15, {"genre": 20}, False), (9, {}, True), (10, {}, False)],
)
def test_candidates_lose_the_encoder_tags_at_20_labelled_songs(
    song_count, labelled_counts, has_encoder_tags
):
    vocabulary = Vocabulary(tags=("zydeco",))
    candidates = build_candidates(vocabulary, ["jazz", "folk"], song_count, labelled_counts)
    assert list_names(candidates, "genre")[:3] == ["jazz", "folk", "zydeco"]
    assert ("rock" in list_names(candidates, "genre")) == has_encoder_tags
    assert "happy" in list_names(candidates, "mood")


def test_find_rejected_indices_matches_aliases_within_the_attribute():
    candidates = build_candidates(Vocabulary(aliases={"urban": "Hip-Hop"}), ["dark", "hip hop"])
    assert set(candidates.find_rejected_indices([Tagging(text="URBAN")])) == {1}
    assert set(candidates.find_rejected_indices([Tagging(text="Dark", attribute="genre")])) == {0}
    assert candidates.find_rejected_indices([Tagging(text="dark", attribute="mood")]) == []


@pytest.mark.parametrize("seed", range(10))
def test_select_top_tags_gives_a_prefix_for_a_smaller_top_n(seed):
    candidates = build_candidates(genres=["instrumental rock", "vocal jazz", "80s", "fast"])
    scores = np.random.default_rng(seed).random(len(candidates.spellings), np.float32).round(1)
    attributes = list(candidates.indices)
    longest = select_top_tags(candidates, scores, Options(attributes, top_n=1000))
    for top_n in (1, 2, 5, 20):
        actual = select_top_tags(candidates, scores, Options(attributes, top_n=top_n))
        assert actual == {name: indices[:top_n] for name, indices in longest.items()}


def test_select_top_tags_keeps_the_likelier_tag_whatever_its_source():
    candidates = build_candidates(genres=["vocal jazz"])
    names = [spelling.text for spelling in candidates.spellings]
    scores = np.zeros(len(names), np.float32)
    scores[[0, names.index("instrumental")]] = 0.1, 0.9
    top_tags = select_top_tags(candidates, scores, Options(["genre", "vocal"]))
    assert top_tags == {"genre": [], "vocal": [names.index("instrumental")]}


def test_recommend_scores_every_tag_of_a_closed_vocabulary_and_no_other(client, tmp_path, music):
    path = tmp_path / "tags.csv"
    path.write_text("tag,attribute\nZydeco,\nWorkout,scene\nqzxv,scene\nxqwz,\nHEAVY METAL,genre\n")
    env = make_environment(home=client.settings.home)
    assert "1 tag, such as 'xqwz'" in run_timbrel("vocabulary", path, "--closed", env=env).stderr

    def list_sources():
        response = client.recommend(music.parent / "metal-1.wav", all=True)
        return {tag.name: tag.source for result in response.attributes for tag in result.tags}

    expected = dict.fromkeys(["Zydeco", "Workout", "qzxv", "HEAVY METAL"], "pretrained")
    assert list_sources() == expected
    songs = [
        {"id": name, "path": music.parent / f"{name}.wav", "genre": genre}
        for name, genre in (("metal-1", "heavy metal"), ("ambient-1", "ambient"))
    ]
    add_songs(client, tmp_path, songs)
    client.train()
    assert list_sources() == expected | {"HEAVY METAL": "catalogue"}


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_recommend_applies_a_closed_vocabulary_to_the_current_model(client, tmp_path, preset):
    add_songs(client, tmp_path, make_toy_songs(40))
    client.train(preset)
    (tmp_path / "tags.csv").write_text("tag,aliases\nSwing Time,jazz\nrock,\n")
    client.set_vocabulary(tmp_path / "tags.csv", closed=True)
    response = client.recommend_by_id("song-000", all=True)
    assert (list_tag_names(response, "genre"), list_tag_names(response, "mood")) == (
        ["Swing Time"],
        [],
    )
