"""Required and optional features, when an encoder is unavailable."""

import os
import shutil
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.encoders import remove_yamnet
from tests.support.errors import assert_raises_reason
from tests.support.features import SETTINGS
from timbrel import Reason
from timbrel.common.core.feature_ids import TIMBRE, YAMNET_EMBEDDING, YAMNET_TAGS
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.feature.server import FeatureService
from timbrel.v1.feature_pb2 import ExtractRequest


@pytest.fixture
def extract_features(tmp_path):
    """Extract from one file. YAMNet is unavailable until its file is copied into `tmp_path`."""
    address = os.fsencode(write_audio(tmp_path / "a.wav", synthesise_music(3)))
    settings = replace(remove_yamnet(SETTINGS, tmp_path), weights=str(tmp_path), workers=1)
    with closing(FeatureService(settings, AudioAllowlist(None), sheds_load=False)) as service:
        yield lambda **fields: service.extract([ExtractRequest(address=address, **fields)])


def test_extract_omits_optional_features_until_their_encoder_is_installed(
    tmp_path, extract_features, yamnet_path
):
    optional_ids = [YAMNET_EMBEDDING, YAMNET_TAGS, "from-a-later-release"]
    response = extract_features(feature_ids=[TIMBRE], optional_feature_ids=optional_ids)
    assert set(response.segments[0].vectors) == {TIMBRE}
    (warning,) = response.warnings
    assert "timbrel encoders install yamnet" in warning

    shutil.copy(yamnet_path, tmp_path)
    response = extract_features(feature_ids=[TIMBRE], optional_feature_ids=optional_ids)
    assert set(response.segments[0].vectors) == {TIMBRE, YAMNET_EMBEDDING, YAMNET_TAGS}
    assert not response.warnings


def test_extract_fails_without_a_required_feature(extract_features):
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, f"needs the feature {YAMNET_EMBEDDING}"):
        extract_features(feature_ids=[TIMBRE, YAMNET_EMBEDDING])


def test_extract_fails_if_no_feature_remains(extract_features):
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "yamnet is unavailable"):
        extract_features(optional_feature_ids=[YAMNET_TAGS])
