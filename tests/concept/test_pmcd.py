from contextlib import closing

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import LinearSVC

from tests.support.emitters import compute_normal_emitter_rates
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.concept.emitters import compute_random_emitter_rates, hash_to_uniform
from timbrel.concept.fmsv import PairClassifiers, list_concept_pairs
from timbrel.concept.pmcd import train_classifiers


def make_samples(song_count, class_count=4):
    features, classes = make_blobs(
        song_count, 8, centers=class_count, cluster_std=9, random_state=0
    )
    return (features * 100 + 5000).astype(np.float32), np.eye(class_count, dtype=bool)[classes]


class MapOnlyRunner:
    """Runs the map only, and records its output."""

    def run(self, job, context, splits, progress):
        self.pairs = [pair for split in splits for pair in job.map(context, split)]
        return iter(())


def collect_emitted_labels(features, labels, **options):
    runner = MapOnlyRunner()
    train_classifiers(features, labels, np.array([0, labels.shape[1]]), runner=runner, **options)
    return [value["is_first"] for _, value in runner.pairs]


def test_list_concept_pairs_stays_within_an_attribute():
    table_2 = np.array([0, 8, 12, 16, 20])
    assert len(list_concept_pairs(table_2)) == 46


def test_train_classifiers_is_as_accurate_as_scikit_learn(runner):
    features, labels = make_samples(6000)
    classes = labels.argmax(axis=1)
    model = train_classifiers(features[:3000], labels[:3000], np.array([0, 4]), runner=runner)
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    reference = OneVsOneClassifier(LinearSVC()).fit(scaled[:3000], classes[:3000])

    memberships = model.compute_memberships(features[3000:])

    accuracy = np.mean(memberships.argmax(axis=1) == classes[3000:])
    assert accuracy == pytest.approx(reference.score(scaled[3000:], classes[3000:]), abs=0.01)
    assert memberships.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


def test_train_classifiers_is_identical_for_any_split_size_and_worker_count(runner):
    data = (*make_samples(1500), np.array([0, 4]))
    expected = train_classifiers(*data, runner=runner, iterations=200)
    for workers, split_size in [(1, 37), (3, 1499)]:
        with closing(PoolRunner(workers)) as pool:
            model = train_classifiers(*data, runner=pool, iterations=200, split_size=split_size)
        assert model.weights.tobytes() == expected.weights.tobytes()
        assert model.biases.tobytes() == expected.biases.tobytes()


def test_random_emitter_output_is_constant_where_normal_emitter_output_grows():
    def count_samples(song_count, emitter):
        return sum(
            map(
                len,
                collect_emitted_labels(*make_samples(song_count), emitter=emitter, iterations=500),
            )
        )

    assert [
        count_samples(song_count, compute_normal_emitter_rates) for song_count in (4000, 16000)
    ] == [12000, 48000]
    for song_count in (4000, 16000):
        assert count_samples(song_count, compute_random_emitter_rates) == pytest.approx(
            6 * 1.2 * 500, rel=0.06
        )


def test_emit_samples_selects_songs_with_exactly_one_concept_of_the_pair():
    labels = np.array([[1, 0], [1, 1], [0, 0], [0, 1], [1, 0]], bool)
    (is_first,) = collect_emitted_labels(np.ones((5, 2), np.float32), labels)
    assert is_first.tolist() == [True, False, True]


def test_compute_memberships_is_finite_for_empty_classes_and_single_concepts(runner):
    features, _ = make_samples(20)
    labels = np.zeros((20, 4), bool)
    labels[:, [0, 3]] = True
    model = train_classifiers(features, labels, np.array([0, 3, 3, 4]), runner=runner)
    memberships = model.compute_memberships(features)
    assert (memberships[:, 0] > 0.8).all()
    np.testing.assert_allclose(memberships.sum(axis=1), 2, rtol=1e-5)


def test_compute_memberships_recovers_probabilities_from_consistent_odds():
    log = np.log([0.5, 0.3, 0.2])
    odds = np.array([log[0] - log[1], log[0] - log[2], log[1] - log[2]])
    model = PairClassifiers(np.array([0, 3]), np.zeros((1, 3)), odds)
    np.testing.assert_allclose(model.compute_memberships(np.zeros((1, 1))), [[0.5, 0.3, 0.2]])


def test_hash_to_uniform_is_uniform_and_independent_between_pairs():
    first, second = (hash_to_uniform(np.arange(20_000), pair=pair, seed=0) for pair in (0, 1))
    np.testing.assert_allclose(np.quantile(first, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
