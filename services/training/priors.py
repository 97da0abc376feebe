"""Fit each tag's prior to the catalogue's labels."""

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.model.priors import TagPriors
from timbrel.recommend.prior_features import (
    PriorCalibration,
    PriorRegression,
    compute_prior_logits,
)
from timbrel.recommend.ranking_features import TagFrequencies, compute_logit
from timbrel.training.dataset import Dataset

MAX_SAMPLE_SONGS = 2000
# A tag with this many positive examples has a label weight of 0.5.
HALF_WEIGHT_EXAMPLES = 10
# The scales of the Student's t priors on a tag's change of log odds and on its change of slope.
# Their heavy tails ignore sampling noise, but yield to labels that clearly contradict the prior.
OFFSET_SCALE = 0.25
SLOPE_SCALE = 0.12
DEGREES_OF_FREEDOM = 4
NEWTON_STEPS = 15
REGRESSION_PENALTY = 0.1


def fit_base_rates(dataset: Dataset, rows: Array) -> tuple[TagFrequencies, PriorCalibration | None]:
    """Return the tags' frequencies among `rows`, shrunk to their priors if the dataset has any."""
    positive_counts, example_counts = (
        dataset.song_tags[rows].sum(axis=0),
        dataset.count_examples(rows),
    )
    in_attribute = ((positive_counts + 0.25) / (example_counts + 1)).astype(np.float32)
    overall = ((positive_counts + 0.25) / (dataset.is_tagged[rows].sum() + 1)).astype(np.float32)
    if (priors := dataset.tag_priors) is None:
        return TagFrequencies(in_attribute, overall), None

    slopes, offsets = np.zeros_like(in_attribute), compute_logit(in_attribute)
    shuffled = np.random.default_rng(0).permutation(rows)
    for attribute, span in dataset.tags.spans.items():
        codes = np.flatnonzero(priors.is_usable[span]) + span.start
        has_rejection = dataset.rejected_tags[:, span].sum(axis=1) > 0
        sample = shuffled[(dataset.label_masks[attribute] | has_rejection)[shuffled]]
        sample = sample[:MAX_SAMPLE_SONGS]
        if len(codes) and len(sample):
            logits = compute_prior_logits(priors, dataset.pretrained[sample])[:, codes]
            slopes[codes], offsets[codes], in_attribute[codes] = calibrate_logits(
                logits,
                dataset.song_tags[sample][:, codes].toarray(),
                dataset.build_label_mask(sample)[:, codes],
                positive_counts[codes],
                example_counts[codes],
            )
    calibration = PriorCalibration(slopes, offsets, compute_label_weights(dataset, positive_counts))
    return TagFrequencies(in_attribute, overall), calibration


def compute_label_weights(dataset: Dataset, positive_counts: Array) -> Array:
    """Return (tags,): from 0, where only the prior counts, to 1, as for a tag without one."""
    weights = np.ones(len(dataset.tags), np.float32)
    if dataset.tag_priors:
        is_usable = dataset.tag_priors.is_usable
        weights[is_usable] = (positive_counts / (positive_counts + HALF_WEIGHT_EXAMPLES))[is_usable]
    return weights


def calibrate_logits(
    logits: Array, labels: Array, label_mask: Array, positive_counts: Array, example_counts: Array
) -> tuple[Array, Array, Array]:
    """Return each tag's slope, offset and mean probability, by maximum a posteriori estimation.

    The first three arguments are (sampled songs, tags). The counts cover all songs, so a rare tag's
    frequency is exact even if the sample has no example of it.
    """
    sample_weights = (label_mask / label_mask.sum(axis=0).clip(1)).astype(np.float32)
    sample_weights[:, ~label_mask.any(axis=0)] = 1 / len(logits)

    def compute_means(values: Array) -> Array:
        means: Array = np.einsum("st,st->t", values, sample_weights)
        return means

    # Centred where the likelihood has curvature, the slope and the offset are nearly independent.
    probabilities = compute_sigmoid(logits)
    variances = probabilities * (1 - probabilities)
    centres = compute_means(variances * logits) / compute_means(variances)
    centred, sample_counts = logits - centres, label_mask.sum(axis=0)
    shifts, slope_changes = np.zeros((2, logits.shape[1]), np.float32)
    for _ in range(NEWTON_STEPS):
        shifts += _compute_newton_step(
            shifts,
            positive_counts - example_counts * compute_means(probabilities),
            example_counts * compute_means(probabilities * (1 - probabilities)),
            OFFSET_SCALE,
        )
        probabilities = compute_sigmoid(logits + shifts + slope_changes * centred)
        slope_changes += _compute_newton_step(
            slope_changes,
            sample_counts * compute_means((labels - probabilities) * centred),
            sample_counts * compute_means(probabilities * (1 - probabilities) * centred**2),
            SLOPE_SCALE,
        )
        # A prior that the labels contradict is ignored, never inverted.
        slope_changes = slope_changes.clip(-1)
        probabilities = compute_sigmoid(logits + shifts + slope_changes * centred)
    frequencies = compute_means(probabilities).clip(1e-6, 1 - 1e-4)
    return 1 + slope_changes, shifts - slope_changes * centres, frequencies


def _compute_newton_step(values: Array, gradient: Array, curvature: Array, scale: float) -> Array:
    """Add the Student's t prior to the log likelihood's derivatives, and return a bounded step."""
    precision = (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * scale**2 + values**2)
    step: Array = (gradient - precision * values) / (curvature + precision)
    return step.clip(-3 * scale, 3 * scale)


def fit_prior_regression(
    priors: TagPriors, pretrained_outputs: Array, points: Array
) -> PriorRegression:
    """Fit a ridge regression of the prior logits on the songs' points. It needs no labels."""
    rows = slice(None, None, 1 + len(points) // MAX_SAMPLE_SONGS)
    logits, inputs = (
        compute_prior_logits(priors, pretrained_outputs[rows]),
        points[rows].astype(float),
    )
    centred = inputs - inputs.mean(axis=0)
    gram = centred.T @ centred + REGRESSION_PENALTY * np.eye(inputs.shape[1])
    weights = np.linalg.solve(gram, centred.T @ logits)
    intercepts = logits.mean(axis=0) - inputs.mean(axis=0) @ weights
    return PriorRegression(weights.astype(np.float32), intercepts.astype(np.float32))
