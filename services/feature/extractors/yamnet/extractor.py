"""YAMNet's embedding and class probabilities, averaged over windows."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.feature_ids import TAG_NAMES, YAMNET_EMBEDDING, YAMNET_TAGS
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor, average_rows
from timbrel.feature.spectrum import PATCH_SPEC
from timbrel.model.encoders import fetch_encoder_files
from timbrel.model.encoders.registry import YAMNET

if TYPE_CHECKING:
    from timbrel.feature.extractors.yamnet.network import Network


class YamnetExtractor(FeatureExtractor):
    feature_ids = (YAMNET_EMBEDDING, YAMNET_TAGS)
    excerpt_spec = PATCH_SPEC
    training_feature_ids = (YAMNET_EMBEDDING,)
    encoder_name = YAMNET.name

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.tag_names = {YAMNET_TAGS: TAG_NAMES[YAMNET_TAGS]}

    def prepare_cache(self) -> None:
        self._fetch_model_file()

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        """Each excerpt gives three consecutive windows."""
        network, samples = self._network, excerpts.samples
        length = samples.shape[1] // network.window_samples * network.window_samples
        outputs = network(samples[:, :length].reshape(-1, network.window_samples))
        return {
            # The activations are sparse and skewed. The root makes their distances more useful.
            YAMNET_EMBEDDING: np.sqrt(average_rows(outputs.embedding)),
            YAMNET_TAGS: average_rows(outputs.tags),
        }

    def _fetch_model_file(self) -> Path:
        (path,) = fetch_encoder_files(self.encoder_name, self._settings).values()
        return path

    @cached_property
    def _network(self) -> Network:
        # First, so that a missing runtime raises ENCODER_UNAVAILABLE instead of ImportError.
        path = self._fetch_model_file()
        from timbrel.feature.extractors.yamnet.network import Network

        return Network(path)
