"""Google distance (Equation 6), and Multiple Attribute Tag Distance Vectors (section 3.4.1)."""

from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.storage.artifact import store_as

# A single co-occurrence with a rare anchor would give a misleadingly small distance.
MIN_SUPPORT = 2


def compute_google_distance(
    cooccurrence_counts: Array, tag_counts: Array, anchor_counts: Array, song_count: int
) -> Array:
    """Return (tags, anchors): 0 for always together, up to 1 for independent or never together.

    d = (max(log f(t), log f(a)) - log f(t, a)) / (log N - min(log f(t), log f(a)))
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        log_tags, log_anchors = np.log(tag_counts)[:, None], np.log(anchor_counts)
        distance = (np.maximum(log_tags, log_anchors) - np.log(cooccurrence_counts)) / (
            np.log(song_count) - np.minimum(log_tags, log_anchors)
        )
    # Two tags that are on every song give 0 / 0, and are always together.
    return np.where(cooccurrence_counts >= MIN_SUPPORT, np.nan_to_num(distance).clip(0, 1), 1)


@dataclass(frozen=True)
class TagDistances:
    """Every tag's MA-TDV, as (tags, anchors)."""

    tdvs: Array = store_as("tdvs")
