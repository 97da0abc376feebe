"""PMCD compared with scikit-learn's one-versus-one SVMs, and the two emitters' output."""

from contextlib import closing
from functools import partial

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import LinearSVC

from benchmarks.harness import CORE_COUNT, Row, ShuffleCounter, measure_seconds
from tests.support.emitters import compute_normal_emitter_rates
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.concept.pmcd import train_classifiers

CLASS_COUNT, DIMENSIONS, TEST_SONGS = 20, 64, 100_000
BOUNDS = np.array([0, CLASS_COUNT])


def generate_samples(song_count, seed):
    """Return the features and labels of overlapping classes, with correlated noise."""
    fixed_random, random = np.random.default_rng(0), np.random.default_rng(seed)
    centres = 0.4 * fixed_random.normal(size=(CLASS_COUNT, DIMENSIONS))
    mixing = np.eye(DIMENSIONS) + 0.05 * fixed_random.normal(size=(DIMENSIONS, DIMENSIONS))
    classes = random.integers(CLASS_COUNT, size=song_count)
    features = (centres[classes] + random.normal(size=(song_count, DIMENSIONS))) @ mixing
    return features.astype(np.float32), classes


def run_benchmark():
    test_features, test_classes = generate_samples(TEST_SONGS, seed=1)
    with closing(PoolRunner(CORE_COUNT)) as runner:
        for song_count in (10_000, 1_000_000):
            features, classes = generate_samples(song_count, seed=2)
            train = partial(
                train_classifiers, features, np.eye(CLASS_COUNT, dtype=bool)[classes], BOUNDS
            )
            accuracy = np.mean(
                train(runner=runner).compute_memberships(test_features).argmax(axis=1)
                == test_classes
            )
            pmcd_seconds = measure_seconds(partial(train, runner=runner))
            for svm in (SGDClassifier(random_state=0), LinearSVC(dual=False)):
                peer = OneVsOneClassifier(svm, n_jobs=CORE_COUNT).fit(
                    features[:2000], classes[:2000]
                )
                peer_seconds = measure_seconds(partial(peer.fit, features, classes), 1)
                peer_description = (
                    f"{type(svm).__name__}, {peer.score(test_features, test_classes):.2%}"
                )
                yield Row(
                    f"PMCD, {song_count:,} x 64, {accuracy:.2%} accuracy; {peer_description}",
                    pmcd_seconds,
                    peer_seconds,
                    "s",
                )

    for song_count in (10_000, 100_000, 300_000, 1_000_000):
        labels = np.eye(CLASS_COUNT, dtype=bool)[classes[:song_count]]
        random, normal = ShuffleCounter(), ShuffleCounter()
        train_classifiers(features[:song_count], labels, BOUNDS, runner=random)
        train_classifiers(
            features[:song_count],
            labels,
            BOUNDS,
            runner=normal,
            emitter=compute_normal_emitter_rates,
        )
        yield Row(
            f"Random Emitter, {song_count:,} songs; Normal Emitter",
            random.megabytes,
            normal.megabytes,
            "MB",
        )
