"""The real jobs on generated songs."""

import numpy as np
from scipy import sparse

from timbrel.common.core.progress import ignore_progress
from timbrel.concept.pmcd import train_classifiers
from timbrel.cooccur.poco import count_tags

SONG_COUNT, SPLIT_COUNT = 1200, 12
# This split has no labels or tags: PMCD emits nothing for it, and POCO-AIM emits zeros.
EMPTY_SPLIT_INDEX = 2
SPLIT_SIZE = SONG_COUNT // SPLIT_COUNT
EMPTY_ROWS = slice(EMPTY_SPLIT_INDEX * SPLIT_SIZE, (EMPTY_SPLIT_INDEX + 1) * SPLIT_SIZE)


def serialise_arrays(*arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in map(np.asarray, arrays)]


def run_pmcd(runner, progress=ignore_progress, dimensions=12):
    generator = np.random.default_rng(0)
    features = generator.normal(size=(SONG_COUNT, dimensions)).astype(np.float32)
    labels = features[:, :7] + generator.normal(size=(SONG_COUNT, 7)) > 0.5
    labels[EMPTY_ROWS] = False
    classifiers = train_classifiers(
        features,
        labels,
        np.array([0, 4, 7]),
        runner=runner,
        iterations=2000,
        split_size=SPLIT_SIZE,
        progress=progress,
    )
    return serialise_arrays(classifiers.weights, classifiers.biases)


def run_poco(runner, progress=ignore_progress):
    song_tags = np.random.default_rng(1).random((SONG_COUNT, 400)) < 0.05
    song_tags[EMPTY_ROWS] = False
    counts = count_tags(
        sparse.csr_array(song_tags),
        np.arange(0, 400, 10),
        runner=runner,
        split_size=SPLIT_SIZE,
        progress=progress,
    )
    return serialise_arrays(counts.song_count, counts.occurrences, counts.cooccurrences.toarray())


REAL_JOBS = (run_pmcd, run_poco)
