"""The feature extractors that the settings enable. Importing this loads no decoder or network."""

from collections.abc import Callable, Collection
from functools import cache

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.feature_ids import TIMBRE
from timbrel.common.core.options import Preset
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import FeatureExtractor
from timbrel.feature.extractors.character import CharacterExtractor
from timbrel.feature.extractors.duration import DurationExtractor
from timbrel.feature.extractors.key import KeyExtractor
from timbrel.feature.extractors.musicnn.extractor import MusicnnExtractor
from timbrel.feature.extractors.onnx import load_onnx_extractor
from timbrel.feature.extractors.tempo import TempoExtractor
from timbrel.feature.extractors.timbre import TimbreExtractor
from timbrel.feature.extractors.yamnet.extractor import YamnetExtractor
from timbrel.model.encoders.files import EncoderState, read_encoder_state

# A factory returns None if the settings disable it. Stored models depend on this order.
EXTRACTOR_FACTORIES: tuple[Callable[[Settings], FeatureExtractor | None], ...] = (
    TimbreExtractor,
    CharacterExtractor,
    MusicnnExtractor,
    YamnetExtractor,
    load_onnx_extractor,
    DurationExtractor,
    # These are last, so that the others run while librosa is imported.
    TempoExtractor,
    KeyExtractor,
)


@cache
def build_extractors(settings: Settings) -> tuple[FeatureExtractor, ...]:
    return tuple(filter(None, (factory(settings) for factory in EXTRACTOR_FACTORIES)))


def list_audio_feature_ids(settings: Settings) -> list[str]:
    """Return every feature that `add` computes, so that no preset needs the audio again."""
    extractors = build_extractors(settings)
    return [feature_id for extractor in extractors for feature_id in extractor.feature_ids]


def find_unavailable_features(settings: Settings) -> dict[str, str]:
    """Return the cause and the remedy for each feature whose encoder is known to be unavailable."""
    unavailable: dict[str, str] = {}
    for extractor in build_extractors(settings):
        if extractor.encoder_name:
            state, message = read_encoder_state(extractor.encoder_name, settings)
            if state == EncoderState.UNAVAILABLE:
                unavailable |= dict.fromkeys(extractor.feature_ids, message)
    return unavailable


def list_obtainable_feature_ids(settings: Settings) -> list[str]:
    """Return the audio features whose encoder is installed, or may be downloaded."""
    unavailable = find_unavailable_features(settings)
    return [name for name in list_audio_feature_ids(settings) if name not in unavailable]


def list_training_feature_ids(settings: Settings, preset: Preset) -> list[str]:
    """Return the features that a model of `preset` is trained on, in column order."""
    if preset == Preset.PAPER:
        return [TIMBRE]
    extractors = build_extractors(settings)
    main_encoders = [extractor for extractor in extractors if extractor.is_main_encoder]
    selected = [main_encoders[-1], *(item for item in extractors if not item.is_main_encoder)]
    return [feature_id for extractor in selected for feature_id in extractor.training_feature_ids]


def prepare_extractors(
    settings: Settings, feature_ids: Collection[str] | None = None
) -> dict[str, str]:
    """Fill the cache with the weights and filter banks for `feature_ids`, by default all.

    Return, for each of those ids whose encoder is unavailable, the cause and the remedy.
    """
    unavailable: dict[str, str] = {}
    for extractor in build_extractors(settings):
        names = [
            name for name in extractor.feature_ids if feature_ids is None or name in feature_ids
        ]
        try:
            if names:
                extractor.prepare_cache()
        except TimbrelError as error:
            if error.reason != Reason.ENCODER_UNAVAILABLE or not extractor.encoder_name:
                raise
            unavailable |= dict.fromkeys(names, error.message)
    return unavailable
