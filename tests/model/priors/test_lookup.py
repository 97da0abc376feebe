import logging
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timbrel.common.core.settings import Settings
from timbrel.model.encoders.files import EncoderState, read_encoder_state
from timbrel.model.priors import embeddings, neighbours
from timbrel.model.priors.lookup import find_tag_profiles
from timbrel.vocabulary.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def minilm_settings():
    settings = Settings.read_environment()
    state, message = read_encoder_state("minilm", settings)
    if state == EncoderState.UNAVAILABLE:
        pytest.skip(message)
    return settings


@pytest.fixture(scope="module")
def offline_settings(tmp_path_factory):
    return Settings(cache=str(tmp_path_factory.mktemp("cache")), offline=True)


def find_profile(attribute, name, settings, vocabulary=None):
    return find_tag_profiles([(attribute, name)], settings, vocabulary or Vocabulary())[0]


def compute_cosine(first, second):
    norms = np.linalg.norm(first.weights) * np.linalg.norm(second.weights)
    return first.weights @ second.weights / norms


@pytest.mark.parametrize(
    ("attribute", "name", "term"),
    [
        ("genre", "HIPHOP", "hip hop"),
        ("genre", "Drum & Bass", "drum and bass"),
        ("genre", "jazz music", "jazz"),
        ("instrument", "voice", "vocals"),
        ("mood", "triste", "sad"),
        ("era", "1984", "80s"),
        ("tempo", "slow", "slow"),
    ],
)
def test_find_tag_profiles_resolves_spellings(offline_settings, attribute, name, term):
    actual, expected = (find_profile(attribute, text, offline_settings) for text in (name, term))
    assert compute_cosine(actual, expected) == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "head", "other"),
    [
        ("dark techno", "techno", "dark"),
        ("japanese jazz", "jazz", "japanese"),
        ("pirate folk", "folk", "metal"),
    ],
)
def test_find_tag_profiles_weights_a_compound_by_its_head(offline_settings, name, head, other):
    compound, head, other = (
        find_profile("genre", text, offline_settings) for text in (name, head, other)
    )
    assert compute_cosine(compound, head) > max(0.7, compute_cosine(compound, other))
    assert compound.rate < head.rate


@pytest.mark.parametrize("name", ["pop/rock", "pop & rock", "pop or rock"])
def test_find_tag_profiles_unites_alternatives(offline_settings, name):
    union, pop, rock = (
        find_profile("genre", text, offline_settings) for text in (name, "pop", "rock")
    )
    assert min(compute_cosine(union, pop), compute_cosine(union, rock)) > 0.6
    assert rock.rate < union.rate < pop.rate + rock.rate


@pytest.mark.parametrize(
    ("attribute", "name", "opposite"),
    [("instrument", "no drums", "drums"), ("mood", "joyless", "joy"), ("mood", "unhappy", "happy")],
)
def test_find_tag_profiles_negates(offline_settings, attribute, name, opposite):
    profiles = (find_profile(attribute, text, offline_settings) for text in (name, opposite))
    assert compute_cosine(*profiles) == pytest.approx(-1)


def test_find_tag_profiles_selects_the_sense_by_attribute(offline_settings):
    kinds = [find_profile(name, "romantic", offline_settings).kind for name in ("era", "mood")]
    assert kinds == ["era", "mood"]


def test_find_tag_profiles_uses_the_vocabulary_aliases(offline_settings):
    vocabulary = Vocabulary(aliases={"sad": "M-07"})
    assert find_profile("mood", "M-07", offline_settings) is None
    actual = find_profile("mood", "m 07", offline_settings, vocabulary)
    assert compute_cosine(actual, find_profile("mood", "sad", offline_settings)) == pytest.approx(1)


@given(st.lists(st.sampled_from(["no", "sad", "happy", "rock", "/", "&", "_age", "x", "é", ""])))
def test_find_tag_profiles_returns_valid_profiles_for_any_words(offline_settings, words):
    if profile := find_profile("mood", " ".join(words), offline_settings):
        assert np.isfinite(profile.weights).all()
        assert 0 < profile.rate < 1


def test_find_tag_profiles_logs_once_without_minilm(offline_settings, caplog):
    neighbours.log_warning_once.cache_clear()
    tags = [("mood", "terrifying"), ("genre", "dark techno")]
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            profiles = find_tag_profiles(tags, offline_settings, Vocabulary())
    assert [profile is not None for profile in profiles] == [False, True]
    (message,) = caplog.messages
    assert "minilm" in message


@pytest.mark.parametrize(
    ("attribute", "name", "near", "far"),
    [
        ("mood", "terrifying", "scary", "happy"),
        ("mood", "tranquility", "calm", "energetic"),
        ("genre", "liturgical", "hymn", "techno"),
        ("instrument", "trumpeter", "trumpet", "piano"),
        ("usage", "marathon", "running", "sleep"),
    ],
)
def test_find_tag_profiles_interpolates_unknown_words(minilm_settings, attribute, name, near, far):
    word, near, far = (find_profile(attribute, text, minilm_settings) for text in (name, near, far))
    assert compute_cosine(word, near) > 0.8
    assert compute_cosine(word, far) < 0.3


@pytest.mark.parametrize("attribute", ["genre", "mood", "instrument", "scene"])
def test_find_tag_profiles_rejects_nonsense_and_non_musical_tags(minilm_settings, attribute):
    names = "xqzvbn", "blorf", "invoice", "potato", "seen live", "german", "batch 12", "ж" * 200, ""
    tags = [(attribute, name) for name in names]
    assert find_tag_profiles(tags, minilm_settings, Vocabulary()) == [None] * len(names)


@pytest.fixture
def empty_cache_settings(minilm_settings, tmp_path):
    """Settings that have MiniLM, and no cached embeddings."""
    directory = embeddings.fetch_encoder_files("minilm", minilm_settings)["model.onnx"].parent
    return replace(minilm_settings, cache=str(tmp_path), weights=str(directory))


def test_embed_texts_reads_its_cache_without_the_runtime(empty_cache_settings, monkeypatch):
    vectors, is_fragmented = embeddings.embed_texts(["calm", "zzyzx"], empty_cache_settings)
    assert is_fragmented.tolist() == [False, True]
    embeddings.embed_texts(["loud"], empty_cache_settings)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    cached, _ = embeddings.embed_texts(["zzyzx", "loud", "calm"], empty_cache_settings)
    np.testing.assert_array_equal(cached[[2, 0]], vectors)


def test_embed_texts_replaces_a_truncated_cache(empty_cache_settings, tmp_path):
    expected, _ = embeddings.embed_texts(["calm"], empty_cache_settings)
    path = tmp_path / embeddings.CACHE_FILE_NAME
    content = path.read_bytes()
    path.write_bytes(content[:-100])
    actual, _ = embeddings.embed_texts(["calm"], empty_cache_settings)
    np.testing.assert_array_equal(actual, expected)
    assert path.read_bytes() == content
