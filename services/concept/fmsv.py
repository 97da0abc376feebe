"""Multiple Attribute Fuzzy Music Semantic Vectors (section 3.3.1)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.common.storage.artifact import store_as


def list_concept_pairs(bounds: Array) -> Array:
    """Return (pairs, 2): every two concepts of one attribute.

    Attribute a has the concepts from bounds[a] up to bounds[a + 1].
    """
    pairs = [pair for span in pairwise(bounds) for pair in combinations(range(*span), 2)]
    return np.array(pairs, np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class PairClassifiers:
    """For each pair, `features @ weights + biases` is the log odds of its first concept."""

    bounds: Array = store_as("bounds")
    weights: Array = store_as("weights")
    biases: Array = store_as("biases")

    @cached_property
    def _pair_indicators(self) -> tuple[Array, Array]:
        one_hot = np.eye(self.bounds[-1], dtype=np.float32)
        first, second = list_concept_pairs(self.bounds).T
        return one_hot[first], one_hot[second]

    def compute_memberships(self, features: Array) -> Array:
        """Return MA-FMSVs, (songs, concepts), whose part for each attribute sums to 1.

        Pairwise odds are coupled as by Price et al. (1995): p_i = 1 / (1 + sum_j odds(j over i)).
        """
        probabilities = compute_sigmoid(features @ self.weights + self.biases).clip(1e-6, 1 - 1e-6)
        first, second = self._pair_indicators
        first_odds = probabilities / (1 - probabilities)
        second_odds = (1 - probabilities) / probabilities
        memberships: Array = 1 / (1 + second_odds @ first + first_odds @ second)
        for start, stop in pairwise(self.bounds):
            memberships[:, start:stop] /= memberships[:, start:stop].sum(axis=1, keepdims=True)
        return memberships
