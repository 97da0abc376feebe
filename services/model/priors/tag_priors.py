"""The arrays that turn a song's pretrained outputs into the probabilities of a list of tags."""

from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.common.numerics.products import multiply_rows
from timbrel.common.storage.artifact import store_as
from timbrel.model.priors.outputs import compute_log_odds

UNUSABLE_PROBABILITY = 0.001
MAX_DEVIATIONS = 6.0
_CHUNK_SONGS = 2048


def standardise_outputs(outputs: Array, means: Array, deviations: Array) -> Array:
    """`means` and `deviations` are those of the log odds of each column of `outputs`."""
    standardised: Array = (compute_log_odds(outputs) - means) / deviations
    return standardised.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


@dataclass(frozen=True)
class TagPriors:
    """The profiles are those of the tags, then of the competitors, and last that of speech.

    Below, `used` is the number of true values in `columns_used`.
    """

    is_usable: Array = store_as("is_usable")  # (tags,)
    columns_used: Array = store_as("columns_used")  # (output columns,)
    means: Array = store_as("means")  # (used,), of the log odds
    deviations: Array = store_as("deviations")  # (used,)
    column_encoders: Array = store_as("column_encoders")  # (used, encoders), one-hot
    weights: Array = store_as("weights")  # (used, profiles)
    # (encoders, profiles): the share of each profile's absolute weight.
    encoder_shares: Array = store_as("encoder_shares")
    biases: Array = store_as("biases")  # (profiles,)
    competitor_groups: Array = store_as("competitor_groups")  # (competitors, groups), one-hot
    # (groups, tags): the factor on the log of a group's total odds.
    competition: Array = store_as("competition")
    speech_rates: Array = store_as("speech_rates")  # (tags,)

    def compute_probabilities(self, outputs: Array) -> Array:
        """Map (songs, output columns) to float32 (songs, tags). Each row is scored on its own."""
        probabilities = np.empty((len(outputs), len(self.is_usable)), np.float32)
        for start in range(0, len(outputs), _CHUNK_SONGS):
            rows = slice(start, start + _CHUNK_SONGS)
            probabilities[rows] = self._score_chunk(outputs[rows].compress(self.columns_used, 1))
        probabilities[:, ~self.is_usable] = UNUSABLE_PROBABILITY
        return probabilities

    def _score_chunk(self, outputs: Array) -> Array:
        outputs = outputs.astype(np.float32)
        has_encoder = (outputs @ self.column_encoders > 0).astype(np.float32)
        standardised = standardise_outputs(outputs, self.means, self.deviations)
        standardised *= has_encoder @ self.column_encoders.T
        # The encoders that are present stand in for the others, but with less confidence.
        coverage = np.maximum(multiply_rows(has_encoder, self.encoder_shares), 1e-6)
        logits = multiply_rows(standardised, self.weights) / np.sqrt(coverage) + self.biases

        tag_count = len(self.is_usable)
        group_odds = multiply_rows(np.exp(logits[:, tag_count:-1]), self.competitor_groups)
        competition = multiply_rows(np.log(group_odds), self.competition)
        if_music = compute_sigmoid(logits[:, :tag_count] - competition)
        speech = compute_sigmoid(logits[:, -1:])
        probabilities: Array = (1 - speech) * if_music + speech * self.speech_rates
        return probabilities
