"""Tag affinities, which the cooccur package computes and the blend ranker applies."""

from dataclasses import dataclass

from timbrel.common.core.arrays import Array
from timbrel.common.numerics.products import multiply_rows
from timbrel.common.storage.artifact import store_as


@dataclass(frozen=True)
class TagAffinity:
    """`anchors` holds tag codes, and `weights` is (anchors, tags)."""

    anchors: Array = store_as("anchors")
    weights: Array = store_as("weights")

    def propagate_scores(self, concept_scores: Array) -> Array:
        """Return (songs, tags): the mean standardised score of each tag's correlated anchors."""
        return multiply_rows(concept_scores.take(self.anchors, axis=1), self.weights)
