"""The outputs of musicnn's two networks, averaged over patches."""

from collections.abc import Sequence

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.feature_ids import EMBEDDING, MSD_TAGS, MTT_TAGS, POOLED, TAG_NAMES
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor, average_rows
from timbrel.feature.spectrum import PATCH_MEL, PATCH_SPEC
from timbrel.model.encoders.registry import MUSICNN

MSD_FEATURE_IDS = (POOLED, EMBEDDING, MSD_TAGS)
# MTT is slower than MSD and only supplies pretrained tags, so it runs on every second patch.
MTT_STRIDE = 2


class MusicnnExtractor(FeatureExtractor):
    feature_ids = (*MSD_FEATURE_IDS, MTT_TAGS)
    excerpt_spec = PATCH_SPEC
    training_feature_ids = MSD_FEATURE_IDS
    is_main_encoder = True
    encoder_name = MUSICNN.name

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.tag_names = {name: TAG_NAMES[name] for name in (MSD_TAGS, MTT_TAGS)}

    def prepare_cache(self) -> None:
        from timbrel.feature.extractors.musicnn.weights import load_weights

        load_weights(self._settings)
        PATCH_MEL.load_filter_bank(self._settings.cache)

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        """Run only the networks that `feature_ids` need."""
        from timbrel.feature.extractors.musicnn.weights import load_network

        patches = excerpts.get_log_mel(PATCH_MEL)
        rows: Arrays = {}
        if not set(feature_ids).isdisjoint(MSD_FEATURE_IDS):
            network = load_network("MSD", self._settings)
            outputs = network(patches)
            pooled = outputs.pooled[:, network.active_mask]
            rows = {POOLED: pooled, EMBEDDING: outputs.embedding, MSD_TAGS: outputs.tags}
        if MTT_TAGS in feature_ids:
            rows[MTT_TAGS] = load_network("MTT", self._settings)(patches[::MTT_STRIDE]).tags
        return {feature_id: average_rows(rows[feature_id]) for feature_id in feature_ids}
