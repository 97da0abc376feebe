"""The Parallel Multiple Attributes Concept Detector (section 3.3): an SVM per pair of concepts."""

from collections.abc import Callable, Iterator

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.mapreduce.job import Job, Pair, Runner
from timbrel.common.numerics.logistic import fit_logistic
from timbrel.common.numerics.scaling import compute_mean_and_scale
from timbrel.concept.emitters import compute_random_emitter_rates, hash_to_uniform
from timbrel.concept.fmsv import PairClassifiers, list_concept_pairs

BATCH_SIZE = 8
# The SVM's C, and a lower bound on its regularisation that lets Pegasos converge in its iterations.
COST = 0.05
MIN_REGULARISATION = 2e-3
# At a fixed C, the error depends on the passes over the samples, so small pairs stop early.
MAX_EPOCHS, MIN_ITERATIONS = 12, 1000
MIN_MARGIN_VARIANCE = 0.1
# A catalogue above this size is mapped in at least two splits. They do not affect the result.
MIN_SPLIT_SIZE = 4000


def train_classifiers(
    features: Array,
    labels: Array,
    bounds: Array,
    *,
    runner: Runner,
    emitter: Callable[[Array, int], Array] = compute_random_emitter_rates,
    iterations: int = 15_000,
    split_size: int = 50_000,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> PairClassifiers:
    """Train on `features`, (songs, d), and boolean `labels`, (songs, concepts).

    Attribute a has the concepts from bounds[a] up to bounds[a + 1]. A pair trains on the songs
    that have exactly one of its two, so an unlabelled song is never a negative example.
    """
    pairs = list_concept_pairs(bounds)
    class_sizes = _count_class_sizes(labels, pairs)
    mean, scale = compute_mean_and_scale(features)
    context = {
        "pairs": pairs,
        "rates": emitter(class_sizes, iterations),
        "mean": mean,
        "scale": scale,
        "iterations": np.array(iterations),
        "seed": np.array(seed),
    }
    split_size = min(split_size, max(MIN_SPLIT_SIZE, 1 + len(features) // 2))
    splits = (
        {
            "first_song": np.array(start),
            "features": features[start : start + split_size],
            "labels": labels[start : start + split_size],
        }
        for start in range(0, len(features), split_size)
    )
    planes = np.zeros((len(pairs), features.shape[1] + 1), np.float32)
    for pair, result in runner.run(PMCD, context, splits, progress):
        planes[pair] = result["plane"]
    weights = planes[:, :-1] / scale
    return PairClassifiers(bounds, weights.T, planes[:, -1] - (weights * mean).sum(axis=1))


def _count_class_sizes(labels: Array, pairs: Array) -> Array:
    """Return (pairs, 2): how many songs have only the first concept, and only the second."""
    bits = np.packbits(labels, axis=0).T.copy()
    class_bits = bits[pairs] & ~bits[pairs[:, ::-1]]
    sizes: Array = np.bitwise_count(class_bits).sum(axis=2)
    return sizes


def emit_samples(context: Arrays, split: Arrays) -> Iterator[Pair]:
    # Half precision is ample for standardised values, and the shuffle dominates the cost.
    samples = ((split["features"] - context["mean"]) / context["scale"]).astype(np.float16)
    labels = split["labels"].T.copy()
    for pair, (first, second) in enumerate(context["pairs"]):
        rows = np.flatnonzero(labels[first] != labels[second])
        is_first = labels[first, rows]
        draws = hash_to_uniform(rows + split["first_song"], pair=pair, seed=int(context["seed"]))
        is_emitted = draws < np.where(is_first, *context["rates"][pair])
        if is_emitted.any():
            yield pair, {"samples": samples[rows[is_emitted]], "is_first": is_first[is_emitted]}


def fit_pair(context: Arrays, pair: int, blocks: list[Arrays]) -> Arrays:
    """Return the hyperplane whose value is the log odds of the pair's first concept."""
    from timbrel.concept.pegasos import fit_svm

    # Blocks come in split order, so the songs are in catalogue order for any split size.
    samples = np.concatenate([block["samples"] for block in blocks], dtype=np.float32)
    is_first = np.concatenate([block["is_first"] for block in blocks])
    max_iterations = max(MIN_ITERATIONS, MAX_EPOCHS * len(samples) // BATCH_SIZE)
    plane = fit_svm(
        samples,
        np.where(is_first, 1, -1),
        regularisation=max(MIN_REGULARISATION, 1 / (COST * len(samples))),
        iterations=min(int(context["iterations"]), max_iterations),
        batch_size=BATCH_SIZE,
        seed=int(context["seed"]) + pair,
    )
    slope, offset = _fit_platt_scaling(samples @ plane[:-1] + plane[-1], is_first)
    return {"plane": np.append(slope * plane[:-1], slope * plane[-1] + offset).astype(np.float32)}


def _fit_platt_scaling(margins: Array, is_first: Array) -> Array:
    """Return the slope and the offset that turn `margins` into log odds."""
    # Smoothed targets keep the odds finite for a separable or single-class pair.
    first_count, second_count = is_first.sum(), (~is_first).sum()
    targets = np.where(is_first, (first_count + 1) / (first_count + 2), 1 / (second_count + 2))
    # Linear discriminant analysis is close to the solution, and saves half of Newton's steps.
    share, mean = targets.mean(), margins.mean()
    gap = targets @ (margins - mean) / (len(margins) * share * (1 - share))
    slope = gap / max(margins.var() - share * (1 - share) * gap**2, MIN_MARGIN_VARIANCE)
    offset = np.log(share / (1 - share)) - slope * (mean + (0.5 - share) * gap)
    return fit_logistic(
        np.column_stack([margins, np.ones(len(margins))]),
        targets,
        prior=np.array([1.0, 0.0]),
        penalty=1.0,
        initial=np.array([slope, offset]),
    )


PMCD = Job("pmcd", emit_samples, fit_pair)
