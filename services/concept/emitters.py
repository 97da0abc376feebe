"""Which songs a mapper sends to each pair's reducer (section 3.3.3, Algorithm 1)."""

import numpy as np

from timbrel.common.core.arrays import Array

ALPHA = 1.2


def compute_random_emitter_rates(class_sizes: Array, iterations: int) -> Array:
    """Return the Random Emitter's sampling rate for each class of each pair, (pairs, 2).

    This is Equation 1 with each class's actual size, since classes are rarely balanced.
    """
    rates: Array = np.minimum(1, ALPHA * iterations / (2 * np.maximum(class_sizes, 1)))
    return rates


def hash_to_uniform(song_indices: Array, *, pair: int, seed: int) -> Array:
    """Return Algorithm 1's r in [0, 1) for each song.

    It is a hash (SplitMix64's finaliser), so splits, retries and worker count cannot change it.
    """
    offset = np.random.SeedSequence([seed, pair]).generate_state(1, np.uint64)
    state = song_indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + offset
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    draws: Array = (state >> np.uint64(11)) / 2.0**53
    return draws
