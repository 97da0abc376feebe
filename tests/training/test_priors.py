import numpy as np
import pytest

from tests.support.catalogues import add_songs, make_settings
from timbrel import Client
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.feature.analysis import analyse_file
from timbrel.training.priors import calibrate_logits
from timbrel.v1.song_pb2 import Tagging


def calibrate_sample(logits, labels, sample_size=None):
    """Return the slope, offset and frequency of one tag."""
    logits, sample = logits[:sample_size, None], labels[:sample_size, None]
    counts = np.array([labels.sum()]), np.array([len(labels)])
    return [
        value.item() for value in calibrate_logits(logits, sample, np.ones_like(sample), *counts)
    ]


@pytest.mark.parametrize(("slope", "offset"), [(1, 0), (0.5, -2), (1.5, 2), (0, -1)])
def test_calibrate_logits_recovers_the_parameters_from_many_labels(slope, offset):
    random = np.random.default_rng(0)
    logits = random.normal(-2, 2, 20_000)
    labels = random.random(len(logits)) < compute_sigmoid(slope * logits + offset)
    *parameters, frequency = calibrate_sample(logits, labels, sample_size=4000)
    assert parameters == pytest.approx([slope, offset], abs=0.2)
    assert frequency == pytest.approx(labels.mean(), abs=0.005)


def test_calibrate_logits_keeps_the_prior_for_one_contradicting_example():
    logits = np.linspace(-5, -1, 10)
    slope, offset, _ = calibrate_sample(logits, np.arange(10) == 0)
    np.testing.assert_allclose(slope * logits + offset, logits, atol=0.15)


def test_calibrate_logits_follows_a_tag_that_every_song_has():
    *_, frequency = calibrate_sample(np.linspace(-5, -1, 30), np.ones(30, bool))
    assert frequency > 0.9


def test_calibrate_logits_never_inverts_the_prior():
    logits = np.linspace(-5, 1, 1000)
    slope, _, frequency = calibrate_sample(logits, logits < -3)
    assert (slope, frequency) == (0, pytest.approx(1 / 3, abs=0.01))


def collect_scores(response):
    return {tag.name: tag.score for attribute in response.attributes for tag in attribute.tags}


@pytest.fixture(scope="module")
def one_label_model(tmp_path_factory, music):
    """Yield a client trained on one labelled song, and the scores from before the training."""
    directory = tmp_path_factory.mktemp("one-label")
    ids = [f"{genre}-{number}" for genre in ("metal", "techno") for number in (1, 2, 3)]
    with Client(settings=make_settings(directory)) as client:
        add_songs(
            client, directory, [{"id": id_, "path": music.parent / f"{id_}.wav"} for id_ in ids]
        )
        priors = {id_: collect_scores(client.recommend_by_id(id_, all=True)) for id_ in ids}
        client.retag(ids[0], add=[Tagging(text="metal"), Tagging(text="guitar")])
        yield client, client.train(), priors


def test_train_keeps_a_tag_with_one_example_near_its_prior(one_label_model):
    client, model, priors = one_label_model
    assert model["tags"] == 2
    for song_id, prior_scores in priors.items():
        scores = collect_scores(client.recommend_by_id(song_id, all=True))
        for name in ("metal", "guitar"):
            assert abs(np.log(scores[name] / prior_scores[name])) < 1


def test_recommend_uses_the_stored_priors_by_id_audio_and_vector(one_label_model, music):
    client, model, _ = one_label_model
    path, feature_ids = music.parent / "techno-2.wav", model["feature_id"].split("+")
    expected = collect_scores(client.recommend_by_id("techno-2", all=True))
    assert collect_scores(client.recommend(path, all=True)) == pytest.approx(expected, abs=1e-4)

    vectors = analyse_file(path, feature_ids, client.settings)
    vector = np.concatenate([vectors[name] for name in feature_ids])
    scores = collect_scores(client.recommend_by_vector(vector, model["feature_id"], all=True))
    for name in ("metal", "guitar"):
        assert abs(np.log(scores[name] / expected[name])) < 0.5
