"""The paper's Normal Emitter, the baseline for PMCD's Random Emitter."""

import numpy as np


def compute_normal_emitter_rates(class_sizes, iterations):
    """Return a sampling rate of 1, so that every song is emitted."""
    return np.ones(class_sizes.shape)
