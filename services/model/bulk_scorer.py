"""The interface by which search scores a model's tags for every song."""

from collections.abc import Callable, Sequence
from typing import Protocol

from timbrel.common.core.arrays import Array
from timbrel.model.detector import ConceptDetector
from timbrel.model.manifest import Model
from timbrel.vocabulary.tagset import Tag


class BulkScorer(Protocol):
    """Unlike a `TagRanker` it needs no neighbours, so it takes microseconds for a song."""

    @property
    def tags(self) -> Sequence[Tag]: ...

    @property
    def base_logits(self) -> Array:
        """The log odds of each of `tags` for an average song."""

    def compute_logits(self, points: Array, pretrained_outputs: Array) -> Array:
        """Return float32 (songs, tags)."""


# Returns some of a model's tagged songs: their points, and a boolean matrix (songs, tags).
type ReadSample = Callable[[Model], tuple[Array, Array]]
type LoadBulkScorer = Callable[[Model, ConceptDetector, ReadSample], BulkScorer]
