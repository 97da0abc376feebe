"""The ranking features that start each tag at its prior, and fade it as the tag gains examples."""

from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.products import multiply_rows
from timbrel.common.storage.artifact import store_as
from timbrel.model.priors import TagPriors
from timbrel.recommend.ranking_features import DEFAULT_WEIGHTS, TagFrequencies, compute_logit

# The features after those of DEFAULT_WEIGHTS, with their default weights. A tag's `early` features
# are multiplied by 1 - its label weight, and its `late` features by its label weight.
PRIOR_DEFAULT_WEIGHTS = {"early prior": 1.0, "early concept score": 0.4, "late prior": 0.4}
# The features of DEFAULT_WEIGHTS that are late: those learned from the labelled songs' audio.
LATE_FEATURES = slice(2, 6)
CONCEPT_SCORE_FEATURE = list(DEFAULT_WEIGHTS).index("concept score")
MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class PriorCalibration:
    """Each is (tags,). A tag's log odds in this catalogue are `slope * prior logit + offset`.

    A label weight rises from 0 to 1 with the tag's examples. It is 1 without a usable prior.
    """

    slopes: Array = store_as("slopes")
    offsets: Array = store_as("offsets")
    label_weights: Array = store_as("label_weights")


@dataclass(frozen=True)
class PriorRegression:
    """Estimates the priors of a song that has a feature vector but no pretrained outputs."""

    weights: Array = store_as("weights")  # (point dimensions, tags)
    intercepts: Array = store_as("intercepts")  # (tags,)

    def estimate_logits(self, points: Array) -> Array:
        logits: Array = multiply_rows(points, self.weights) + self.intercepts
        return logits


def compute_prior_logits(priors: TagPriors, pretrained_outputs: Array) -> Array:
    """Return (songs, tags) from `pretrained_outputs`, (songs, columns)."""
    probabilities = priors.compute_probabilities(pretrained_outputs)
    return compute_logit(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def add_prior_features(
    features: Array, prior_logits: Array, calibration: PriorCalibration, frequencies: TagFrequencies
) -> Array:
    """Extend the result of `compute_ranking_features` with those of PRIOR_DEFAULT_WEIGHTS."""
    late = calibration.label_weights
    early = 1 - late
    log_odds_ratios = calibration.slopes * prior_logits + (
        calibration.offsets - frequencies.log_odds
    )
    result = np.empty((len(features) + len(PRIOR_DEFAULT_WEIGHTS), *features.shape[1:]), np.float32)
    result[:-3] = features
    result[LATE_FEATURES] *= late
    result[-3] = early * log_odds_ratios
    result[-2] = early * features[CONCEPT_SCORE_FEATURE]
    result[-1] = late * log_odds_ratios
    return result
