import math

import numpy as np
import pytest

from tests.support.audio import make_silence, write_audio
from tests.support.catalogues import (
    CENTRES,
    FEATURE_ID,
    add_songs,
    list_tag_names,
    make_settings,
    make_toy_songs,
    make_vector,
)
from tests.support.errors import assert_raises_reason
from timbrel import Client, Reason
from timbrel.audio.synthetic import STYLES, synthesise_song
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES

JAZZ = make_vector("jazz")


@pytest.fixture(scope="module")
def vector_client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy")
    songs = make_toy_songs(200)
    for number, song in enumerate(songs):
        voice = "instrumental" if number % 3 else ("female vocalists", "Female Vocals")[number % 2]
        rare = "; bebop" if number in (0, 4) else ""
        song["tags"] = f"seen live; artist 1; {voice}{rare}"
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, songs)
        client.train()
        yield client


@pytest.fixture(scope="module")
def audio_client(tmp_path_factory, music):
    with Client(settings=make_settings(tmp_path_factory.mktemp("audio"))) as client:
        client.add(music)
        client.train()
        yield client


def get_score(response, name):
    return next(
        tag.score for attribute in response.attributes for tag in attribute.tags if tag.name == name
    )


def test_recommend_cites_neighbours_that_have_the_tag(vector_client):
    response = vector_client.recommend_by_vector(JAZZ, FEATURE_ID)
    top_tag = response.attributes[0].tags[0]
    assert (top_tag.name, top_tag.source, len(top_tag.evidence)) == ("jazz", "catalogue", 3)
    assert all(
        "jazz" in [tag.text for tag in vector_client.song(song).tags] for song in top_tag.evidence
    )
    assert set(top_tag.evidence) <= {song.id for song in response.evidence}


def test_recommend_applies_the_filter_options(vector_client):
    response = vector_client.recommend_by_vector(
        JAZZ, FEATURE_ID, attributes=["Mood", "genre"], top_n=2
    )
    assert [(attribute.name, len(attribute.tags)) for attribute in response.attributes] == [
        ("mood", 2),
        ("genre", 2),
    ]
    assert list_tag_names(
        vector_client.recommend_by_vector(JAZZ, FEATURE_ID, min_score=0.5), "genre"
    ) == ["jazz"]
    assert len(vector_client.recommend_by_vector(JAZZ, FEATURE_ID, neighbours=1).evidence) == 1


def test_recommend_omits_junk_and_contradictory_tags(vector_client):
    assert list_tag_names(vector_client.recommend_by_vector(JAZZ, FEATURE_ID), "vocal") == [
        "instrumental"
    ]
    unfiltered = vector_client.recommend_by_vector(JAZZ, FEATURE_ID, all=True)
    assert len(list_tag_names(unfiltered, "vocal")) == 2
    tag_names = {tag.name for attribute in unfiltered.attributes for tag in attribute.tags}
    assert not tag_names & {"seen live", "artist 1"}


def test_recommend_scores_a_rare_tag_higher_near_its_songs(vector_client):
    near = vector_client.recommend_by_vector(
        make_toy_songs(1)[0]["vector"] + 0.01, FEATURE_ID, all=True
    )
    far = vector_client.recommend_by_vector(make_vector("metal"), FEATURE_ID, all=True)
    assert get_score(near, "bebop") > 3 * get_score(far, "bebop")


def test_recommend_uses_known_tags_and_omits_them(vector_client):
    ambiguous_vector = (CENTRES[0] + CENTRES[1]) / 2
    calm, angry = (
        vector_client.recommend_by_vector(ambiguous_vector, FEATURE_ID, known_tags=[mood])
        for mood in ("CALM", "angry")
    )
    assert (list_tag_names(calm, "genre")[0], list_tag_names(angry, "genre")[0]) == (
        "jazz",
        "metal",
    )
    assert "calm" not in list_tag_names(calm, "mood")
    with_vocals = vector_client.recommend_by_vector(
        ambiguous_vector, FEATURE_ID, known_tags=["female voice"]
    )
    assert list_tag_names(with_vocals, "vocal") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_n": -1}, "top_n"),
        ({"top_n": 1001}, "top_n"),
        ({"neighbours": 501}, "neighbours"),
        ({"min_score": math.nan}, "min_score"),
        ({"attributes": ["colour"]}, "try genre, mood"),
        ({"known_tags": ["x" * 257]}, "longer than 256"),
        ({"known_tags": ["x"] * 2001}, "2,000 tags"),
        ({"segment_seconds": 10}, "segment_seconds requires audio"),
    ],
)
def test_recommend_names_an_invalid_option(vector_client, options, message):
    with assert_raises_reason(Reason.BAD_REQUEST, message):
        vector_client.recommend_by_id("song-000", **options)


def test_recommend_names_an_invalid_song(vector_client, music):
    with assert_raises_reason(Reason.SONG_NOT_FOUND, "'nobody'"):
        vector_client.recommend_by_id("nobody")
    with assert_raises_reason(Reason.WRONG_FEATURE_ID, "takes 'toy', not 'other'"):
        vector_client.recommend_by_vector(JAZZ, "other")
    with assert_raises_reason(Reason.BAD_VECTOR, "has 7 values"):
        vector_client.recommend_by_vector(JAZZ[1:], FEATURE_ID)
    with assert_raises_reason(Reason.BAD_VECTOR, "not a number"):
        vector_client.recommend_by_vector(JAZZ * np.inf, FEATURE_ID)
    with assert_raises_reason(Reason.WRONG_FEATURE_ID, "cannot be computed from audio"):
        vector_client.recommend(music.parent / "metal-1.wav")


def test_recommend_without_a_model_or_songs_accepts_audio(client, music):
    response = client.recommend(music.parent / "techno-1.wav")
    assert response.model == "pretrained"
    assert (
        tuple(attribute.name for attribute in response.attributes if attribute.tags)
        == DEFAULT_ATTRIBUTES
    )
    assert {tag.source for attribute in response.attributes for tag in attribute.tags} == {
        "pretrained"
    }
    with assert_raises_reason(Reason.SONG_NOT_FOUND):
        client.recommend_by_id("techno-1")


def test_recommend_gives_plausible_pretrained_tags_for_real_music(client, shared_data):
    response = client.recommend(shared_data / "tracks/matt-s-blues.mp3", top_n=3)
    assert "blues" in list_tag_names(response, "genre")


def test_recommend_applies_the_vocabulary_to_pretrained_tags(client, music, tmp_path):
    rules = (
        "tag,attribute,aliases,role\nrock,,,blocked\nslow,tempo,,\nRap,,hip hop,\n,era,,blocked\n"
    )
    (tmp_path / "rules.csv").write_text(rules)
    client.set_vocabulary(tmp_path / "rules.csv")
    response = client.recommend(music.parent / "metal-1.wav", all=True)
    assert {"rock", "hip hop", "Rap"} & set(list_tag_names(response, "genre")) == {"Rap"}
    assert (list_tag_names(response, "tempo"), list_tag_names(response, "era")) == (["slow"], [])


def test_recommend_adds_pretrained_tags_below_20_labelled_songs(audio_client, music):
    response = audio_client.recommend(music.parent / "metal-1.wav")
    sources = {
        attribute.name: {tag.source for tag in attribute.tags} for attribute in response.attributes
    }
    assert sources["genre"] == sources["mood"] == sources["instrument"] == {"catalogue"}
    assert sources["vocal"] == sources["era"] == sources["usage"] == {"pretrained"}
    assert response == audio_client.recommend_by_id("metal-1")


def test_recommend_tags_each_segment(audio_client, tmp_path):
    parts = [
        synthesise_song(STYLES[0], seed=77),
        make_silence(8),
        synthesise_song(STYLES[3], seed=78),
    ]
    mix = write_audio(tmp_path / "mix.flac", np.concatenate(parts).astype(np.float32))
    segments = audio_client.recommend(mix, segment_seconds=8, top_n=1).segments
    actual = [
        (segment.start, segment.end, list_tag_names(segment, "genre")) for segment in segments
    ]
    assert actual == [(0, 8, ["techno"]), (8, 16, []), (16, 24, ["classical"])]
