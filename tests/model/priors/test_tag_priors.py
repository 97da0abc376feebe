from dataclasses import fields

import numpy as np
import pytest

from tests.support.priors import make_outputs
from timbrel.common.core.feature_ids import MSD_TAGS, MTT_TAGS, YAMNET_TAGS
from timbrel.common.core.settings import Settings
from timbrel.model.pretrained import PRETRAINED_SIZES
from timbrel.model.priors import TagPriors, build_tag_priors, list_encoder_tags
from timbrel.model.priors.tag_priors import UNUSABLE_PROBABILITY

JAZZ = {"msd:jazz": 0.9, "yam:Jazz": 0.3, "yam:Saxophone": 0.4, "mtt:slow": 0.6, "mtt:fast": 0.01}
METAL = {"msd:metal": 0.6, "mtt:metal": 0.5, "yam:Heavy metal": 0.3, "mtt:loud": 0.6}
SPEECH = {"yam:Speech": 0.8, "yam:Music": 0.01}


def build_priors(tags, sizes=PRETRAINED_SIZES):
    return build_tag_priors(tags, sizes, Settings.read_environment())


def score_encoder_tags(outputs, attribute):
    tags = [tag for tag in list_encoder_tags() if tag[0] == attribute]
    (scores,) = build_priors(tags).compute_probabilities(outputs)
    return {name: score for (_, name), score in zip(tags, scores, strict=True)}


@pytest.mark.parametrize(
    ("probabilities", "attribute", "expected"),
    [
        (JAZZ, "genre", "jazz"),
        (JAZZ, "instrument", "saxophone"),
        (JAZZ, "mood", "slow"),
        (METAL, "genre", "metal"),
        (METAL, "mood", "loud"),
        (SPEECH, "genre", "spoken word"),
        (SPEECH, "vocal", "spoken"),
    ],
)
def test_compute_probabilities_ranks_the_evident_tag_first(probabilities, attribute, expected):
    scores = score_encoder_tags(make_outputs(probabilities), attribute)
    assert max(scores, key=scores.get) == expected


def test_compute_probabilities_separates_speech_from_music():
    scores = score_encoder_tags(make_outputs(METAL | SPEECH), "genre")
    assert scores.pop("spoken word") > 0.9
    assert max(scores.values()) < 0.01
    rap = make_outputs({"msd:Hip-Hop": 0.8, "yam:Speech": 0.1, "yam:Music": 0.8})
    assert score_encoder_tags(rap, "genre")["spoken word"] < 0.05


@pytest.mark.parametrize("absent", [[YAMNET_TAGS], [MSD_TAGS, MTT_TAGS]])
def test_compute_probabilities_is_less_confident_without_an_encoder(absent):
    complete = score_encoder_tags(make_outputs(JAZZ), "genre")
    partial = score_encoder_tags(make_outputs(JAZZ, absent=absent), "genre")
    assert max(partial, key=partial.get) == "jazz"
    assert partial["jazz"] < complete["jazz"]


def test_compute_probabilities_returns_the_rate_without_outputs():
    outputs = make_outputs(absent=PRETRAINED_SIZES)
    actual = build_priors([("genre", "rock"), ("mood", "sad")]).compute_probabilities(outputs)
    np.testing.assert_allclose(actual, [[0.14, 0.1]], rtol=1e-3)


def test_compute_probabilities_is_independent_of_other_songs_and_tags():
    tags = list_encoder_tags()
    outputs = np.random.default_rng(0).random((2100, sum(PRETRAINED_SIZES.values()))) ** 20
    outputs[0], outputs[1] = 0, 1
    outputs = outputs.astype(np.float16)
    actual = build_priors(tags).compute_probabilities(outputs)
    assert (actual.shape, actual.dtype) == ((len(outputs), len(tags)), np.float32)
    assert ((actual >= 0) & (actual <= 1)).all()
    expected = build_priors(tags[::9]).compute_probabilities(outputs[-1:])
    np.testing.assert_allclose(actual[-1:, ::9], expected, rtol=1e-3)


def test_compute_probabilities_reads_only_the_columns_used():
    priors, outputs = build_priors([("mood", "calm")]), make_outputs(JAZZ)
    expected = priors.compute_probabilities(outputs)
    outputs[:, ~priors.columns_used] = np.nan
    np.testing.assert_array_equal(priors.compute_probabilities(outputs), expected)


def test_build_tag_priors_follows_the_layout():
    tags = [("genre", "jazz"), ("instrument", "saxophone")]
    sizes = {MTT_TAGS: 50, "other-1": 3, MSD_TAGS: 50}
    actual = build_priors(tags, sizes).compute_probabilities(make_outputs(JAZZ, sizes=sizes))
    expected = build_priors(tags).compute_probabilities(make_outputs(JAZZ, absent=[YAMNET_TAGS]))
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_build_tag_priors_marks_tags_without_evidence_unusable():
    tags = [("genre", "jazz"), ("genre", "spoken word"), ("mood", "shelf 12")]
    assert build_priors(tags).is_usable.tolist() == [True, True, False]
    sizes = {MSD_TAGS: 50, MTT_TAGS: 50}
    priors = build_priors(tags, sizes)
    assert priors.is_usable.tolist() == [True, False, False]
    actual = priors.compute_probabilities(make_outputs(JAZZ, sizes=sizes))
    np.testing.assert_allclose(actual[0, 1:], UNUSABLE_PROBABILITY)


@pytest.mark.parametrize("tags", [[], [("genre", "jazz")]])
@pytest.mark.parametrize("sizes", [{}, PRETRAINED_SIZES])
@pytest.mark.parametrize("song_count", [0, 2])
def test_build_tag_priors_accepts_empty_inputs(tags, sizes, song_count):
    outputs = np.zeros((song_count, sum(sizes.values())), np.float16)
    actual = build_priors(tags, sizes).compute_probabilities(outputs)
    assert actual.shape == (song_count, len(tags))


def test_tag_priors_round_trips_through_npy_files(tmp_path):
    priors, arrays = build_priors(list_encoder_tags()), {}
    for field in fields(priors):
        path = tmp_path / field.metadata["file_name"]
        np.save(path, getattr(priors, field.name), allow_pickle=False)
        arrays[field.name] = np.load(path, mmap_mode="r")
    outputs = make_outputs(JAZZ)
    actual = TagPriors(**arrays).compute_probabilities(outputs)
    np.testing.assert_array_equal(actual, priors.compute_probabilities(outputs))
