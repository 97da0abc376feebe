"""One tag's prior for many songs, from their pretrained outputs stored a column at a time.

`TagPriors.compute_probabilities` reads every output. This reads only those of the tag's profile.
"""

from functools import cache

import numpy as np
import xxhash

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.model.pretrained import PRETRAINED_DTYPE, PRETRAINED_SIZES
from timbrel.model.priors import TagPriors
from timbrel.model.priors.outputs import load_output_table
from timbrel.model.priors.tag_priors import MAX_DEVIATIONS, standardise_outputs
from timbrel.v1.model_pb2 import SongSegment

_STEPS_PER_DEVIATION = 127 / MAX_DEVIATIONS
_ENCODER_COUNT = len(PRETRAINED_SIZES)
_CHUNK_SONGS = 8192


@cache
def _get_layout_columns() -> Array:
    """Return the column in the layout PRETRAINED_SIZES of each output that profiles may use."""
    offsets = dict(zip(PRETRAINED_SIZES, np.cumsum([0, *PRETRAINED_SIZES.values()]), strict=False))
    return np.array([offsets[name] + index for name, index in load_output_table().locations])


def compute_output_digest() -> str:
    """Return a hash of the constants of `quantise_outputs`, which another release may change."""
    table = load_output_table()
    arrays = _get_layout_columns(), table.means, table.deviations
    return xxhash.xxh32_hexdigest(b"".join(array.tobytes() for array in arrays))


def quantise_outputs(segment: SongSegment) -> dict[int, bytes]:
    """Return int8 values by song index: standardised outputs, then a bit mask of their encoders."""
    blocks = {name: segment.blocks[name] for name in PRETRAINED_SIZES if name in segment.blocks}
    if not blocks:
        return {}
    table = load_output_table()
    feature_ids, indices = map(np.array, zip(*table.locations, strict=True))
    values = np.zeros((len(segment.songs), len(indices) + 1), np.int8)
    for bit, name in enumerate(PRETRAINED_SIZES):
        if name in blocks:
            rows, columns = blocks[name].rows[:], np.flatnonzero(feature_ids == name)
            outputs = np.frombuffer(blocks[name].values, PRETRAINED_DTYPE).reshape(len(rows), -1)
            standardised = standardise_outputs(
                outputs[:, indices[columns]], table.means[columns], table.deviations[columns]
            )
            values[np.ix_(rows, columns)] = np.rint(standardised * _STEPS_PER_DEVIATION)
            values[rows, -1] |= 1 << bit
    return {index: row.tobytes() for index, row in enumerate(values) if row[-1]}


def convert_outputs_to_point(values: Array) -> Array | None:
    """Scale one song's values, so that a distance is an RMS difference in deviations."""
    if not values[-1:].any():
        return None
    return values[:-1] / np.float32(_STEPS_PER_DEVIATION * np.sqrt(len(values) - 1))


class PriorColumns:
    """`outputs` is (values, songs). Every TagPriors must have the layout PRETRAINED_SIZES."""

    def __init__(self, outputs: Array) -> None:
        self._outputs = outputs
        self._log_group_odds: dict[bytes, Array] = {}
        self._speech_probabilities: Array | None = None

    def compute_probabilities(self, priors: TagPriors, tag: int) -> Array:
        """Return the probability of the tag at the index `tag`, or 0 without outputs."""
        logits = self._compute_logits(priors, tag)
        for group in np.flatnonzero(priors.competition[:, tag]).tolist():
            logits -= priors.competition[group, tag] * self._get_log_group_odds(priors, group)
        if self._speech_probabilities is None:
            self._speech_probabilities = compute_sigmoid(self._compute_logits(priors, -1))
        probabilities = compute_sigmoid(logits)
        probabilities += self._speech_probabilities * (priors.speech_rates[tag] - probabilities)
        probabilities *= self._outputs[-1] != 0
        return probabilities

    def _get_log_group_odds(self, priors: TagPriors, group: int) -> Array:
        profiles = len(priors.is_usable) + np.flatnonzero(priors.competitor_groups[:, group])
        key = priors.biases[profiles].tobytes()
        if key not in self._log_group_odds:
            odds = np.zeros(self._outputs.shape[1], np.float32)
            for profile in profiles.tolist():
                odds += np.exp(self._compute_logits(priors, profile))
            self._log_group_odds[key] = np.log(odds)
        return self._log_group_odds[key]

    def _compute_logits(self, priors: TagPriors, profile: int) -> Array:
        layout_weights = np.zeros(len(priors.columns_used), np.float32)
        layout_weights[priors.columns_used] = priors.weights[:, profile] / _STEPS_PER_DEVIATION
        weights = layout_weights[_get_layout_columns()]
        used = np.flatnonzero(weights)
        logits = np.empty(self._outputs.shape[1], np.float32)
        for start in range(0, len(logits), _CHUNK_SONGS):
            songs = slice(start, start + _CHUNK_SONGS)
            logits[songs] = weights[used] @ self._outputs[used, songs].astype(np.float32)
        # For each bit mask of encoders, the share of the profile's weight that they have.
        has_encoder = np.arange(1 << _ENCODER_COUNT)[:, None] >> np.arange(_ENCODER_COUNT) & 1
        coverage = np.maximum(has_encoder @ priors.encoder_shares[:, profile], 1e-6)
        logits /= np.sqrt(coverage, dtype=np.float32).take(self._outputs[-1])
        logits += priors.biases[profile]
        return logits
