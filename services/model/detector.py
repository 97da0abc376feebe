"""The concept detector's interface, which the concept and index services share."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from timbrel.common.core.arrays import Array

BATCH_SIZE = 4096


class ConceptDetector(Protocol):
    """Implementations are registered in `concept.detector.DETECTORS`."""

    def embed_features(self, features: Array) -> Array:
        """Return the points that the index searches, (songs, point dimensions)."""

    def score_concepts(self, points: Array) -> Array:
        """Return (songs, tags), or (songs, 0) if the points are themselves the concept scores."""


def compute_embeddings(features: Array, embed: Callable[[Array], Array]) -> Array:
    """Return the songs' points as float16, which is how the index stores them.

    Queries are rounded too, so that a song gets the same response by id and by audio.
    """
    starts = range(0, len(features), BATCH_SIZE)
    return np.vstack(
        [embed(features[start : start + BATCH_SIZE]).astype(np.float16) for start in starts]
    )
