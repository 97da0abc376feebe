"""Score the candidates that no labelled song informs, from a song's pretrained outputs."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, compress

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.settings import Settings
from timbrel.model.pretrained import PRETRAINED_SIZES
from timbrel.model.priors import build_tag_priors
from timbrel.recommend.options import Options
from timbrel.vocabulary.vocabulary import Vocabulary


class PriorScorer:
    """`tags` are (attribute, name). `stored_sizes` is the layout of the index's outputs."""

    def __init__(
        self,
        tags: Sequence[tuple[str, str]],
        stored_sizes: Mapping[str, int],
        settings: Settings,
        vocabulary: Vocabulary,
    ) -> None:
        self._attributes = {attribute for attribute, _ in tags}
        # The stored layout is a prefix, so stored outputs need only be padded with zeros.
        self.pretrained_sizes = {**stored_sizes, **PRETRAINED_SIZES, **stored_sizes}
        self._priors = build_tag_priors(tags, self.pretrained_sizes, settings, vocabulary)
        offsets = list(accumulate(self.pretrained_sizes.values()))
        is_used = map(np.any, np.split(self._priors.columns_used, offsets[:-1]))
        self.feature_ids = list(compress(self.pretrained_sizes, is_used))

    def is_needed(self, options: Options) -> bool:
        return not self._attributes.isdisjoint(options.attributes)

    def score_tags(self, outputs: Array, options: Options) -> Array:
        """Return (songs, tags). A score of 0 omits the tag.

        A song without outputs scores 0, as does a tag without a usable prior unless all are asked.
        """
        priors = self._priors
        if not self.is_needed(options):
            return np.zeros((len(outputs), len(priors.is_usable)), np.float32)
        matrix = np.zeros((len(outputs), len(priors.columns_used)), np.float32)
        matrix[:, : outputs.shape[1]] = outputs
        scores = priors.compute_probabilities(matrix)
        if options.prior_offsets is not None:
            odds_ratios = np.exp(options.prior_offsets, dtype=np.float32)
            scores = scores * odds_ratios / (1 - scores + scores * odds_ratios)
        scores *= matrix.any(axis=1, keepdims=True)
        if not options.is_unfiltered:
            scores *= priors.is_usable
        return scores
