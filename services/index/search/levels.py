"""A level is one byte for a song and a tag: a decision, or else the quantised log odds."""

from functools import cache

import numpy as np

from timbrel.common.core.arrays import Array

REJECTED = 0
UNSCORED = 1
MIN_SCORED, MAX_SCORED = 2, 253
IMPLIED = 254  # By another given tag, as `guitar` is by `acoustic guitar`.
GIVEN = 255
LEVELS_PER_LOGIT = 14
_EVEN_ODDS = 128
# The share of a score's probability that counts, so that a decision outranks every score.
_SCORE_DISCOUNT = 0.9


def quantise_logits(logits: Array) -> Array:
    levels = logits * LEVELS_PER_LOGIT + (_EVEN_ODDS + 0.5)
    result: Array = levels.clip(MIN_SCORED, MAX_SCORED).astype(np.uint8)
    return result


def quantise_probabilities(probabilities: Array) -> Array:
    """A probability of 0 is UNSCORED."""
    clipped = probabilities.clip(1e-6, 1 - 1e-6)
    levels = quantise_logits(np.log(clipped / (1 - clipped)))
    levels[probabilities == 0] = UNSCORED
    return levels


@cache
def build_presence_costs() -> Array:
    """Return, by level, the negative log of the probability that the tag applies."""
    probabilities = _SCORE_DISCOUNT / (1 + _compute_odds(_EVEN_ODDS) ** -1)
    probabilities[[IMPLIED, GIVEN]] = 0.95, 1
    costs: Array = -np.log(probabilities, dtype=np.float32)
    return costs


@cache
def build_absence_costs(threshold: int) -> Array:
    """The same for its absence. The odds are even at `threshold`, so that a rare tag counts too."""
    probabilities = _SCORE_DISCOUNT / (1 + _compute_odds(min(threshold, _EVEN_ODDS)))
    probabilities[[REJECTED, UNSCORED]] = 1, 0.5
    costs: Array = -np.log(probabilities, dtype=np.float32)
    return costs


def _compute_odds(even_level: int) -> Array:
    odds: Array = np.exp((np.arange(GIVEN + 1) - even_level) / LEVELS_PER_LOGIT)
    return odds
