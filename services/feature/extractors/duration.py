"""The length of a recording, which the decoder measures to position the excerpts."""

from collections.abc import Sequence

import numpy as np

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.feature_ids import DURATION
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.spectrum import PATCH_SPEC


class DurationExtractor(FeatureExtractor):
    feature_ids = (DURATION,)
    excerpt_spec = PATCH_SPEC

    def __init__(self, settings: Settings) -> None:
        pass

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        return {DURATION: np.array([excerpts.duration_seconds], np.float32)}
