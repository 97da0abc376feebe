"""A tag's profile, and the arithmetic that combines profiles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array

# The assumed correlation between two outputs of one profile, after applying their signs.
_OUTPUT_CORRELATION = 0.35


@dataclass(frozen=True, slots=True)
class Profile:
    """How the pretrained outputs bear on a tag."""

    # One per column of `outputs.load_output_table()`. The weighted sum has about unit variance.
    weights: Array
    kind: str  # the data file that defines it, or its head: an attribute, "axis" or "modifier"
    rate: float  # the share of all music that has the tag
    speech_rate: float = 0.0  # the share of speech recordings that have it


def normalise_weights(weights: Array) -> Array:
    """Scale `weights` so that their sum over standardised outputs has about unit variance."""
    independent, correlated = weights @ weights, np.abs(weights).sum() ** 2
    variance = (1 - _OUTPUT_CORRELATION) * independent + _OUTPUT_CORRELATION * correlated
    return weights / np.sqrt(variance) if variance else weights


def merge_profiles(profiles: Sequence[Profile], shares: Array, rate: float) -> Profile:
    """Return the mean of `profiles`, weighted by `shares`, with the kind of the largest share."""
    weights = normalise_weights(shares @ np.array([profile.weights for profile in profiles]))
    speech_rate = np.average([profile.speech_rate for profile in profiles], weights=shares)
    return Profile(weights, profiles[int(shares.argmax())].kind, rate, float(speech_rate))


def compute_union_profile(profiles: Sequence[Profile]) -> Profile:
    """Return the profile of "any of these". Rates add up, except as far as the profiles overlap."""
    first, *others = sorted(profiles, key=lambda profile: -profile.rate)
    rate = first.rate
    for other in others:
        norms = np.linalg.norm(first.weights) * np.linalg.norm(other.weights)
        overlap = max(0.0, first.weights @ other.weights / norms)
        rate += (1 - overlap) * other.rate * (1 - rate)
    return merge_profiles(profiles, np.ones(len(profiles)), rate)
