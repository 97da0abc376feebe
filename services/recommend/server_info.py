"""The response of GetServerInfo."""

from collections.abc import Sequence

from timbrel.common.api.protocols import FeatureApi
from timbrel.common.core import limits
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.runtime.call_context import limit_call_duration
from timbrel.model.encoders.files import read_encoder_state
from timbrel.model.encoders.registry import ENCODERS, MINILM
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.scoring import Scorer
from timbrel.v1.feature_pb2 import ListEncodersRequest
from timbrel.v1.recommend_pb2 import RecommendRequest
from timbrel.v1.server_info_pb2 import EncoderInfo, Limits, ServerInfo

FEATURE_TIMEOUT_SECONDS = 5


def build_server_info(
    recommender: Recommender, feature: FeatureApi, settings: Settings
) -> ServerInfo:
    from importlib.metadata import version

    text_encoder = EncoderInfo(name=MINILM.name, state=read_encoder_state(MINILM.name, settings)[0])
    info = ServerInfo(
        version=version("timbrel"),
        model=recommender.version,
        attributes=recommender.parse_options(RecommendRequest()).attributes,
        encoders=[*_list_audio_encoders(feature), text_encoder],
        limits=Limits(
            **{
                field.name: getattr(limits, field.name.upper())
                for field in Limits.DESCRIPTOR.fields
            }
        ),
    )
    if isinstance(recommender.scorer, Scorer):
        manifest = recommender.scorer.manifest
        info.preset, info.feature_id = manifest.preset, manifest.feature_id
        info.dimensions = manifest.dimensions
    return info


def _list_audio_encoders(feature: FeatureApi) -> Sequence[EncoderInfo]:
    try:
        with limit_call_duration(FEATURE_TIMEOUT_SECONDS):
            return feature.list_encoders(ListEncodersRequest()).encoders
    except TimbrelError:
        return [EncoderInfo(name=name, state="unknown") for name in ENCODERS if name != MINILM.name]
