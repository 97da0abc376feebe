"""The tag ranker's interface, and the registry of its types."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from timbrel.common.api.protocols import CooccurApi
from timbrel.common.core.arrays import Array
from timbrel.model.manifest import Model
from timbrel.model.tags import ModelTags
from timbrel.recommend.neighbours import NeighbourLists
from timbrel.recommend.rankers.blend import BlendRanker
from timbrel.recommend.rankers.tdv import TdvRanker


class TagRanker(Protocol):
    # Whether pretrained tags fill the attributes for which the model has no tags.
    allows_pretrained_tags: bool
    # Whether the scores depend on the pretrained outputs.
    uses_priors: bool

    def get_space_name(self, attribute: str) -> str:
        """Return the space whose neighbours rank the tags of `attribute`."""

    def score_tags(
        self,
        concept_scores: Array,
        neighbours: Mapping[str, NeighbourLists],
        known_tags: Sequence[Sequence[int]],
        pretrained_outputs: Array | None = None,
        points: Array | None = None,
    ) -> Array:
        """Return scores from 0 to 1, (songs, tags).

        `concept_scores` is the detector's output. `neighbours` has each song's neighbours in the
        spaces of the requested attributes, by space name. `known_tags` has each song's tag codes.
        `pretrained_outputs` has the manifest's pretrained columns. Without them, a ranker that uses
        priors estimates those from the detector's `points`.
        """


RANKERS: dict[str, Callable[[Model, ModelTags, CooccurApi], TagRanker]] = {
    "blend": BlendRanker,
    "tdv": TdvRanker,
}


def load_ranker(model: Model, tags: ModelTags, cooccur: CooccurApi) -> TagRanker:
    return model.get_component(RANKERS, model.manifest.components.ranker)(model, tags, cooccur)
