import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import get_counts, list_tag_names
from tests.support.errors import assert_raises_reason
from tests.support.features import SETTINGS
from timbrel import Client
from timbrel.audio.excerpts import TARGET_RMS
from timbrel.common.core import feature_ids as ids
from timbrel.common.core.errors import Reason
from timbrel.feature.analysis import analyse_file, analyse_segments
from timbrel.feature.extractors.onnx import load_onnx_extractor
from timbrel.feature.registry import prepare_extractors

NAMES = {"id": "mine", "file": "model.onnx", "input_name": "x", "output_name": "y"}
WAVEFORM = NAMES | {"input": "waveform", "sample_rate": 8000, "patch_samples": 4000}
LOG_MEL = NAMES | {
    "input": "log-mel",
    "sample_rate": 22_050,
    "patch_frames": 50,
    "fft_size": 1024,
    "hop": 512,
    "mel_bands": 32,
}
NORM = "(float[1, 4000] x) => (float[1, 1] y) { y = ReduceL2<axes = [1]>(x) }"
COPY = "(float[1, 50, 32] x) => (float[1, 50, 32] y) { y = Identity(x) }"
LOG = "(float[1, 4000] x) => (float[1, 4000] y) { y = Log(x) }"


def install_encoder(directory, fields, graph):
    directory.mkdir(exist_ok=True)
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> main {graph}')
    onnx.save(model, directory / "model.onnx")
    description = directory / "encoder.toml"
    description.write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
    )
    return replace(SETTINGS, encoder=str(description))


@pytest.fixture
def tone(tmp_path):
    return write_audio(tmp_path / "a.wav", 0.5 * np.sin(2 * np.pi / 16 * np.arange(128_000)))


def test_onnx_extractor_encodes_a_waveform(tmp_path, tone):
    settings = install_encoder(tmp_path, WAVEFORM, NORM)
    feature_id = load_onnx_extractor(settings).feature_id
    features = analyse_file(tone, [feature_id, ids.TIMBRE], settings)
    np.testing.assert_allclose(features[feature_id], [TARGET_RMS * 4000**0.5], rtol=1e-3)
    np.testing.assert_array_equal(
        features[ids.TIMBRE], analyse_file(tone, [ids.TIMBRE], SETTINGS)[ids.TIMBRE]
    )
    segments = analyse_segments(tone, [feature_id, ids.TIMBRE], 4, settings)
    assert [set(segment.features) for segment in segments] == [{feature_id, ids.TIMBRE}] * 2


def test_onnx_extractor_encodes_a_log_mel_spectrogram(tmp_path, tone):
    import librosa

    settings = install_encoder(tmp_path, LOG_MEL, COPY)
    (bands,) = analyse_file(tone, [load_onnx_extractor(settings).feature_id], settings).values()
    centres = librosa.mel_frequencies(34, fmax=11_025)[1:-1]
    assert bands.argmax() == np.abs(centres - 1000).argmin()


def test_onnx_extractor_needs_no_writable_cache(tmp_path, tone):
    settings = install_encoder(tmp_path, LOG_MEL, COPY)
    feature_id = load_onnx_extractor(settings).feature_id
    # Below a regular file, since root ignores a directory's mode.
    unwritable_settings = replace(settings, cache=str(tone / "cache"))
    assert prepare_extractors(unwritable_settings, [feature_id]) == {}
    np.testing.assert_array_equal(
        analyse_file(tone, [feature_id], unwritable_settings)[feature_id],
        analyse_file(tone, [feature_id], settings)[feature_id],
    )


def test_onnx_extractor_id_depends_on_weights_and_description_only(tmp_path):
    variants = [
        (WAVEFORM, NORM),
        (WAVEFORM, NORM),
        (WAVEFORM, LOG),
        (WAVEFORM | {"sample_rate": 9000}, NORM),
    ]
    feature_ids = [
        load_onnx_extractor(install_encoder(tmp_path / str(index), *variant)).feature_id
        for index, variant in enumerate(variants)
    ]
    assert feature_ids[0] == feature_ids[1]
    assert feature_ids[0].startswith("mine-")
    assert len(set(feature_ids)) == 3


def test_onnx_extractor_id_is_stable(tmp_path):
    settings = install_encoder(tmp_path, WAVEFORM, NORM)
    (tmp_path / "model.onnx").write_bytes(b"weights")
    assert load_onnx_extractor(settings).feature_id == "mine-23c76add2781"


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"id": "a/b"}, "`id`"),
        ({"id": "a\n"}, "`id`"),
        ({"sample_rate": True}, "`sample_rate`"),
        ({"input": "stft"}, "`input`"),
        ({"input_name": 1}, "`input_name`"),
        ({"sample_rate": "8000"}, "`sample_rate`"),
        ({"patch_samples": 0}, "`patch_samples`"),
        ({"hop": 256}, "`hop`"),
        ({"file": "other.onnx"}, "other.onnx"),
        ({"not toml": 1}, "line 8"),
    ],
)
def test_load_onnx_extractor_names_the_invalid_key(tmp_path, change, expected_message):
    with assert_raises_reason(Reason.BAD_SETTING, expected_message):
        load_onnx_extractor(install_encoder(tmp_path, WAVEFORM | change, NORM))


@pytest.mark.parametrize(
    ("graph", "reason"), [(COPY, Reason.ENCODER_UNAVAILABLE), (LOG, Reason.BAD_VECTOR)]
)
def test_onnx_extractor_rejects_an_incompatible_model(tmp_path, graph, reason):
    settings = install_encoder(tmp_path, WAVEFORM, graph)
    path = write_audio(tmp_path / "a.wav", synthesise_music(3))
    with assert_raises_reason(reason):
        analyse_file(path, [load_onnx_extractor(settings).feature_id], settings)


def test_onnx_extractor_names_a_missing_onnxruntime(tmp_path, tone, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    settings = install_encoder(tmp_path, WAVEFORM, NORM)
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, r"onnxruntime.*Python 3\.14"):
        analyse_file(tone, [load_onnx_extractor(settings).feature_id], settings)


def test_load_onnx_extractor_returns_none_without_a_setting():
    assert load_onnx_extractor(SETTINGS) is None


def test_add_analyses_again_with_a_new_encoder(client, tmp_path, music):
    client.add(music)
    settings = replace(install_encoder(tmp_path, LOG_MEL, COPY), home=client.settings.home)
    with Client(settings=settings) as encoder_client:
        missing_features = encoder_client.train()["settings"]["missing_features"]
        assert missing_features == {load_onnx_extractor(settings).feature_id: 20}
        assert get_counts(encoder_client.add(music)) == (0, 20, 0, 0)
        assert encoder_client.train()["feature_id"].startswith("mine")
        assert (
            list_tag_names(encoder_client.recommend(music.parent / "metal-1.wav"), "genre")[0]
            == "metal"
        )
