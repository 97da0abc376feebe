"""The methods that a report compares, each trained on one side of a split (section 4.3.1)."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.feature_ids import TIMBRE
from timbrel.common.core.options import IndexType, Preset
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.common.numerics.scaling import compute_mean_and_scale
from timbrel.common.storage.blobs import LocalBlobStore
from timbrel.concept.detector import load_detector
from timbrel.concept.server import ConceptService
from timbrel.cooccur.server import CooccurService
from timbrel.index.server import IndexService
from timbrel.model.detector import compute_embeddings
from timbrel.model.manifest import Model
from timbrel.recommend.options import DEFAULT_NEIGHBOURS, Options
from timbrel.recommend.scoring import Backends, ScoredSong, Scorer
from timbrel.training.build import build_model
from timbrel.training.dataset import Dataset

CONSTANT, MD, SB, FMSV, MA_FMSV = "constant", "MD", "SB", "FMSV", "MA-FMSV"
K_SWEEP = (1, 5, DEFAULT_NEIGHBOURS, 30, 60)
BATCH_SIZE = 256


def score_held_out_songs(
    dataset: Dataset, held_out: Array, runner: Runner, progress: ProgressCallback
) -> Iterator[tuple[str, int, Array]]:
    """Yield each method, a K, and its scores for the held-out songs, as (songs, tags)."""
    training = dataset.exclude_songs(held_out)
    frequencies = training.song_tags.sum(axis=0) / len(training)
    yield CONSTANT, DEFAULT_NEIGHBOURS, np.tile(frequencies, (held_out.sum(), 1))
    with _train_temporary_model(training, Preset.BEST, runner, progress) as (_, scorer):
        yield (
            Preset.BEST,
            DEFAULT_NEIGHBOURS,
            _score_songs(
                scorer, dataset.features[held_out], DEFAULT_NEIGHBOURS, dataset.pretrained[held_out]
            ),
        )

    if TIMBRE in dataset.feature_sizes:
        dataset, training = dataset.select_feature(TIMBRE), training.select_feature(TIMBRE)
    features = dataset.features[held_out]
    with _train_temporary_model(training, Preset.PAPER, runner, progress) as (model, scorer):
        for count in K_SWEEP:
            yield MA_FMSV, count, _score_songs(scorer, features, count)

        embed = load_detector(model).embed_features
        memberships = np.zeros((len(features), len(dataset.tags)))
        memberships[:, model.manifest.settings["concepts"]] = embed(features)
        yield MD, DEFAULT_NEIGHBOURS, memberships

        is_tagged = training.is_tagged
        training_features, song_tags = training.features[is_tagged], training.song_tags[is_tagged]
        mean, scale = compute_mean_and_scale(training_features)
        spaces = {
            SB: ((training_features - mean) / scale, (features - mean) / scale),
            FMSV: (compute_embeddings(training_features, embed), embed(features)),
        }
    for method, (points, queries) in spaces.items():
        search = ExactSearch(points)
        nearest = [search.find_nearest(query, max(K_SWEEP))[0] for query in queries]
        for count in K_SWEEP:
            yield (
                method,
                count,
                np.array([song_tags[rows[:count]].sum(axis=0) for rows in nearest]) / count,
            )


@contextmanager
def _train_temporary_model(
    training: Dataset, preset: Preset, runner: Runner, progress: ProgressCallback
) -> Iterator[tuple[Model, Scorer]]:
    """Yield a stored model and its scorer, so that evaluation measures the serving code."""
    with tempfile.TemporaryDirectory() as directory:
        blobs = LocalBlobStore(directory)
        build_model(training, preset, IndexType.AUTO, blobs, preset, runner, progress)
        model = Model(blobs, preset)
        backends = Backends(
            ConceptService(blobs), IndexService(blobs, load_detector), CooccurService(blobs)
        )
        yield model, Scorer(model, backends)


def _score_songs(
    scorer: Scorer, features: Array, neighbour_count: int, pretrained_outputs: Array | None = None
) -> Array:
    options = Options(list(scorer.tags.spans), neighbour_count=neighbour_count)
    songs: list[ScoredSong] = []
    for start in range(0, len(features), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        outputs = None if pretrained_outputs is None else pretrained_outputs[batch]
        songs += filter(None, scorer.score_features(features[batch], options, outputs))
    return np.array([song.scores for song in songs], np.float32)
