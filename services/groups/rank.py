"""Choose the number of groups, which the paper does by inspection."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.groups.communities import Mixture, compute_item_weights
from timbrel.groups.tensor import MODES, Decomposition, Tensor

MAX_AUTOMATIC_RANK = 40  # The top of the paper's range.
HELD_OUT_FRACTION, MAX_HELD_OUT = 0.1, 50_000
# Each group must raise the held-out likelihood by 3%. On real taggings, it rises with every rank.
RANK_PENALTY = 0.03
# The weight of the item frequencies in each column, so that no triplet has probability 0.
SMOOTHING = 0.1


def choose_rank(
    tensor: Tensor, *, seed: int, executor: Executor, on_iteration: Callable[[], None]
) -> int:
    """Merge groups down to one, and return the rank that best predicts held-out triplets."""
    count = min(int(HELD_OUT_FRACTION * tensor.triplet_count), MAX_HELD_OUT)
    if not count:
        return 1
    is_held_out = np.zeros(tensor.triplet_count, bool)
    is_held_out[np.random.default_rng(seed).choice(tensor.triplet_count, count, replace=False)] = (
        True
    )
    held_out = tensor.select_triplets(is_held_out).triplets
    weights = np.prod(list(map(np.take, compute_item_weights(tensor), held_out, strict=True)), 0)
    frequencies = [
        tensor.count_triplets(mode)[held_out[mode]] / tensor.triplet_count for mode in MODES
    ]

    max_rank = min(MAX_AUTOMATIC_RANK, tensor.max_rank)
    mixture = Mixture(
        tensor.select_triplets(~is_held_out),
        max_rank,
        seed=seed,
        executor=executor,
        on_iteration=on_iteration,
    )
    scores = {}
    for rank in range(max_rank, 0, -1):
        mixture.reduce_rank(rank)
        log_likelihoods = _compute_log_likelihoods(
            mixture.build_decomposition(), held_out, frequencies
        )
        scores[rank] = log_likelihoods - RANK_PENALTY * rank
    return _select_rank_within_standard_error(scores, weights / weights.sum())


def _select_rank_within_standard_error(scores: dict[int, Array], weights: Array) -> int:
    """Return the lowest rank whose weighted mean score is within a standard error of the best."""
    best_scores = max(scores.values(), key=weights.dot)

    def is_within_standard_error(rank: int) -> bool:
        losses = best_scores - scores[rank]
        mean_loss = weights @ losses
        return bool(mean_loss <= np.linalg.norm(weights * (losses - mean_loss)))

    return min(filter(is_within_standard_error, scores))


def _compute_log_likelihoods(
    model: Decomposition, triplets: Array, frequencies: list[Array]
) -> Array:
    """Return one smoothed log-likelihood for each of `triplets`, (3, n)."""
    joint = model.weights
    for factor, rows, frequency in zip(model.factors, triplets, frequencies, strict=True):
        joint = joint * ((1 - SMOOTHING) * factor[rows] + SMOOTHING * frequency[:, None])
    log_likelihoods: Array = np.log(joint.sum(axis=1))
    return log_likelihoods
