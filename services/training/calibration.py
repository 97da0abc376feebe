"""Fit the blend ranker's weights on the ranking features of held-out artists."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.mapreduce.job import Runner
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.cooccur.association import TagPmi, compute_associations
from timbrel.cooccur.poco import count_tags
from timbrel.model.affinity import TagAffinity
from timbrel.recommend.neighbours import NeighbourLists, Neighbours
from timbrel.recommend.options import DEFAULT_NEIGHBOURS
from timbrel.recommend.prior_features import (
    PRIOR_DEFAULT_WEIGHTS,
    add_prior_features,
    compute_prior_logits,
)
from timbrel.recommend.rankers.blend import BlendWeights
from timbrel.recommend.ranking_features import (
    DEFAULT_WEIGHTS,
    compute_ranking_features,
)
from timbrel.training.dataset import MIN_LABELLED_SONGS, Dataset
from timbrel.training.priors import compute_label_weights, fit_base_rates
from timbrel.training.tasks import CALIBRATE

MAX_ANCHORS = 512
# Negative examples below this probability are subsampled, and weighted to compensate.
SUBSAMPLING_THRESHOLD = 0.02
BATCH_SIZE = 256


def fit_associations(
    song_tags: sparse.csr_array, runner: Runner, progress: ProgressCallback
) -> tuple[TagAffinity, TagPmi]:
    anchors = (-song_tags.sum(axis=0)).argsort(kind="stable")[:MAX_ANCHORS]
    counts = count_tags(song_tags, anchors, runner=runner, progress=progress)
    return compute_associations(
        counts.cooccurrences.toarray(), counts.occurrences, anchors, counts.song_count
    )


def fit_blend(
    dataset: Dataset,
    rows: Array,
    points: Array,
    folds: Array,
    held_out_scores: Array,
    runner: Runner,
    progress: ProgressCallback,
) -> BlendWeights:
    """`points` and `folds` are aligned with `rows`; `held_out_scores`, with `rows[folds >= 0]`."""
    random = np.random.default_rng(0)
    default_weights = DEFAULT_WEIGHTS | (PRIOR_DEFAULT_WEIGHTS if dataset.tag_priors else {})
    defaults = np.array(list(default_weights.values()), np.float32)
    spans = list(dataset.tags.spans.values())
    examples = defaultdict(list)
    for label_mask, label_weights, labels, features in iterate_held_out_examples(
        dataset, rows, points, folds, held_out_scores, runner, progress
    ):
        probabilities = compute_sigmoid(defaults @ features)
        sampling_rates = np.where(labels, 1, (probabilities / SUBSAMPLING_THRESHOLD).clip(0.01, 1))
        is_sampled = random.random(len(sampling_rates)) < sampling_rates
        for task, span in enumerate(spans):
            if label_mask[span].any():
                tags = np.flatnonzero((is_sampled & label_mask)[span]) + span.start
                examples[task].append(
                    (features[:, tags], labels[tags], 1 / sampling_rates[tags], label_weights[tags])
                )

    def build_split(task: int) -> Arrays:
        names = "evidence", "truth", "weights", "label_weights"
        arrays = map(np.hstack, zip(*examples[task], strict=True))
        return dict(zip(names, arrays, strict=True)) | {"task": np.array(task)}

    tasks = (task for task in sorted(examples) if len(examples[task]) >= MIN_LABELLED_SONGS)
    final_label_weights = compute_label_weights(dataset, dataset.song_tags.sum(axis=0))
    default_column = np.append(defaults, np.float32(0))[:, None]
    blend = BlendWeights(*np.tile(default_column, (2, 1, len(dataset.tags))))
    for task, fit in runner.run(
        CALIBRATE, {"defaults": defaults}, map(build_split, tasks), progress
    ):
        span = spans[task]
        blend.without_known_tags[:, span] += np.outer(fit["unaided"], final_label_weights[span])
        blend.with_known_tags[:, span] += np.outer(fit["aided"], final_label_weights[span])
    return blend


def iterate_held_out_examples(
    dataset: Dataset,
    rows: Array,
    points: Array,
    folds: Array,
    held_out_scores: Array,
    runner: Runner,
    progress: ProgressCallback,
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Yield each held-out song's label mask, label weights, labels and ranking features.

    The features are (features, tags), and the others (tags,).
    The features are those that a model trained on the other folds would compute when serving.
    That model lacks the tags that only this fold has, so the mask excludes them.
    """
    random = np.random.default_rng(1)
    for fold in np.unique(folds[folds >= 0]):
        in_fold = folds == fold
        training_rows = np.setdiff1d(np.arange(len(dataset)), rows[in_fold])
        frequencies, prior_calibration = fit_base_rates(dataset, training_rows)
        positive_counts = dataset.song_tags[training_rows].sum(axis=0)
        label_weights = compute_label_weights(dataset, positive_counts)
        affinity, pmi = fit_associations(dataset.stack_song_tags(training_rows), runner, progress)
        is_voter = ~in_fold & dataset.is_tagged[rows]
        voter_tags, search = dataset.song_tags[rows[is_voter]], ExactSearch(points[is_voter])
        fold_rows, fold_points = rows[in_fold], points[in_fold].astype(np.float32)
        concept_scores = held_out_scores[in_fold[folds >= 0]]
        for start in range(0, len(fold_rows), BATCH_SIZE):
            batch = slice(start, start + BATCH_SIZE)
            labels = dataset.song_tags[fold_rows[batch]].toarray().astype(bool)
            known_tags = [sample_known_tags(song_labels, random) for song_labels in labels]
            features = compute_ranking_features(
                frequencies,
                affinity,
                concept_scores[batch],
                NeighbourLists.concatenate_songs(
                    [_find_neighbours(search, voter_tags, point) for point in fold_points[batch]]
                ),
                pmi.compute_implied_scores(known_tags),
            )
            if dataset.tag_priors and prior_calibration:
                logits = compute_prior_logits(
                    dataset.tag_priors, dataset.pretrained[fold_rows[batch]]
                )
                features = add_prior_features(features, logits, prior_calibration, frequencies)
            label_mask = dataset.build_label_mask(fold_rows[batch]) & (positive_counts > 0)
            yield from zip(
                label_mask,
                [label_weights] * len(labels),
                labels,
                features.swapaxes(0, 1),
                strict=True,
            )


def sample_known_tags(labels: Array, random: np.random.Generator) -> list[int]:
    """Return a random subset of a song's tag codes, as a caller might supply.

    These do not leak the labels, since a tag's PMI with itself is stored as 0.
    """
    codes = np.flatnonzero(labels)
    subset: list[int] = random.permutation(codes).tolist()
    return subset[: random.integers(1, max(len(codes), 1) + 1)]


def _find_neighbours(search: ExactSearch, song_tags: sparse.csr_array, point: Array) -> Neighbours:
    rows, distances = search.find_nearest(point, DEFAULT_NEIGHBOURS)
    tags = song_tags[np.array(rows, int)]
    return Neighbours(tags.indices.tolist(), np.diff(tags.indptr).tolist(), np.array(distances))
