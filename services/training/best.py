"""The `best` preset, whose hyperparameters are selected on held-out artists."""

from dataclasses import fields

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.options import IndexType
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.concept.projection import FullNormProjection
from timbrel.concept.ridge import KernelRidge
from timbrel.index.spaces import Space
from timbrel.model.detector import compute_embeddings
from timbrel.model.search import ALL_SONGS, TAGGED_SONGS
from timbrel.training.calibration import fit_associations, fit_blend
from timbrel.training.dataset import Dataset
from timbrel.training.priors import fit_base_rates, fit_prior_regression
from timbrel.training.tasks import FIT_CONCEPTS, KERNEL_GAMMAS, TRY_SETTINGS, WHITENINGS
from timbrel.training.trained_model import TrainedModel

# The maximum song counts for hyperparameter search, concept fitting and calibration.
MAX_TRIAL_SONGS = 2000
MAX_TRAINING_SONGS = 100_000
MAX_HELD_OUT_SONGS = 3000
MAX_LANDMARKS = 1024
# Search uses only the leading principal components, which keeps the index small and accurate.
SEARCH_DIMENSIONS = 32


def train_best_preset(dataset: Dataset, runner: Runner, progress: ProgressCallback) -> TrainedModel:
    is_annotated = dataset.is_annotated
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    tagged_first = shuffled[(~is_annotated[shuffled]).argsort(kind="stable")]
    projection, whitening, kernel_gamma = _select_hyperparameters(
        dataset, tagged_first[:MAX_TRIAL_SONGS], runner, progress
    )
    points = compute_embeddings(dataset.features, projection.embed_features)
    columns = 0, min(SEARCH_DIMENSIONS, points.shape[1])

    # Untagged songs matter only as the negatives of an attribute's single tag.
    sample = tagged_first[: min(2 * is_annotated.sum(), len(dataset), MAX_TRAINING_SONGS)]
    folds = dataset.assign_training_folds(sample, MAX_HELD_OUT_SONGS)
    ridge, held_out_scores, penalties = _fit_concepts(
        dataset, sample, points[sample], folds, kernel_gamma, runner, progress
    )
    search_points = points[sample, slice(*columns)]
    affinity, pmi = fit_associations(dataset.stack_song_tags(), runner, progress)
    frequencies, prior_calibration = fit_base_rates(dataset, np.arange(len(dataset)))
    prior_parts = {}
    if dataset.tag_priors:
        prior_parts = {
            "tag_priors": dataset.tag_priors,
            "prior_calibration": prior_calibration,
            "prior_regression": fit_prior_regression(
                dataset.tag_priors, dataset.pretrained, points
            ),
        }
    return TrainedModel(
        detector_type="kernel_ridge",
        ranker_type="blend",
        approximate_index_type=IndexType.IVF,
        parts={
            "full_norm_projection": projection,
            "ridge": ridge,
            "priors": frequencies,
            **prior_parts,
            "spread": affinity,
            "implications": pmi,
            "blend": fit_blend(
                dataset, sample, search_points, folds, held_out_scores, runner, progress
            ),
        },
        points=points,
        spaces={TAGGED_SONGS: Space(columns, (0, len(dataset.tags))), ALL_SONGS: Space(columns)},
        settings={"whitening": whitening, "sharpness": kernel_gamma, "penalties": penalties},
    )


def _select_concept_tags(dataset: Dataset, rows: Array) -> Array:
    """Return the tags with enough examples in `rows` to fit a regression."""
    # One example improves on a prior, but a large catalogue has too many such tags to fit.
    min_examples = max(min(len(rows) / 500, 3), len(rows) / 5000, 1)
    return np.flatnonzero(dataset.song_tags[rows].sum(axis=0) >= min_examples)


def _select_hyperparameters(
    dataset: Dataset, rows: Array, runner: Runner, progress: ProgressCallback
) -> tuple[FullNormProjection, float, float]:
    context = {
        "features": dataset.features[rows],
        "blocks": np.array(list(dataset.feature_sizes.values())),
        "labels": dataset.song_tags[rows][:, _select_concept_tags(dataset, rows)].toarray(),
        "labelled": dataset.is_tagged[rows],
        "folds": dataset.assign_training_folds(rows, MAX_TRIAL_SONGS),
    }
    splits = ({"task": np.array(task)} for task in range(len(WHITENINGS)))
    trials = dict(runner.run(TRY_SETTINGS, context, splits, progress))
    task = min(sorted(trials), key=lambda task: trials[task]["errors"].min())
    trial = trials[task]
    projection = FullNormProjection(*(trial[field.name] for field in fields(FullNormProjection)))
    return projection, WHITENINGS[task], KERNEL_GAMMAS[trial["errors"].argmin()]


def _fit_concepts(
    dataset: Dataset,
    rows: Array,
    points: Array,
    folds: Array,
    kernel_gamma: float,
    runner: Runner,
    progress: ProgressCallback,
) -> tuple[KernelRidge, Array, dict[str, float]]:
    """Return the regression, its held-out scores as (songs, tags), and each attribute's penalty."""
    concepts = _select_concept_tags(dataset, rows)
    columns = {
        attribute: slice(*concepts.searchsorted([span.start, span.stop]))
        for attribute, span in dataset.tags.spans.items()
    }
    attributes = [name for name, span in columns.items() if span.stop > span.start]
    landmarks = points[:MAX_LANDMARKS].astype(np.float32)
    context = {
        "points": points,
        "folds": folds,
        "landmarks": landmarks,
        "sharpness": np.array(kernel_gamma),
    }
    song_tags, rejected_tags = dataset.song_tags[rows], dataset.rejected_tags[rows]
    splits = (
        {
            "task": np.array(task),
            "labels": np.packbits(song_tags[:, concepts[columns[name]]].toarray(), axis=0),
            "labelled": dataset.label_masks[name][rows],
            "rejections": np.array(rejected_tags[:, concepts[columns[name]]].nonzero()),
        }
        for task, name in enumerate(attributes)
    )
    weights = np.zeros((len(landmarks), len(concepts)), np.float32)
    held_out_scores = np.zeros(((folds >= 0).sum(), len(dataset.tags)), np.float32)
    penalties = dict.fromkeys(attributes, 0.0)
    for task, fit in runner.run(FIT_CONCEPTS, context, splits, progress):
        span = columns[attributes[task]]
        weights[:, span], held_out_scores[:, concepts[span]] = (
            fit["weights"],
            fit["held_out_scores"],
        )
        penalties[attributes[task]] = float(fit["penalty"])
    return (
        KernelRidge(landmarks, np.array(kernel_gamma), weights, concepts),
        held_out_scores,
        penalties,
    )
