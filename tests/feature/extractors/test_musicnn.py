"""The network and its weights, against a reference forward pass and against the original."""

import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import librosa
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.audio import synthesise_music, write_audio
from tests.support.errors import assert_raises_reason
from tests.support.features import SETTINGS
from tests.support.processes import make_environment
from timbrel.common.core.errors import Reason
from timbrel.common.core.settings import Settings
from timbrel.feature.cache import load_cached_arrays
from timbrel.feature.extractors.musicnn import checkpoint, weights
from timbrel.feature.extractors.musicnn import network as musicnn
from timbrel.feature.registry import prepare_extractors
from timbrel.feature.spectrum import PATCH_FRAMES, PATCH_MEL, compute_log_mel
from timbrel.model.encoders import fetch_encoder_files
from timbrel.model.encoders.registry import MUSICNN, MUSICNN_CACHE_NAME

(WHEEL,) = MUSICNN.files


@pytest.fixture(scope="module")
def wheel_directory():
    settings = replace(SETTINGS, offline=False)
    return fetch_encoder_files("musicnn", settings, is_explicit=True)[WHEEL.name].parent


def read_checkpoint(wheel_directory, name):
    with zipfile.ZipFile(wheel_directory / WHEEL.name) as wheel:
        return checkpoint.Checkpoint(wheel.read(f"musicnn/{name}_musicnn/.data-00000-of-00001"))


@pytest.fixture(scope="module")
def patch():
    """The first patch of three seconds of music, with frames centred as the original's are."""
    filter_bank = PATCH_MEL.load_filter_bank(SETTINGS.cache)
    return compute_log_mel(np.pad(synthesise_music(3), 256)[None], PATCH_MEL, filter_bank)[
        0, :PATCH_FRAMES
    ]


def run_reference_network(tensors, patch):
    """Every filter, in the original's order of operations, in double precision."""

    def apply_batch_norm(values, offset):
        scale, shift = tensors.read_batch_norm(offset, values.shape[-1])
        return values * scale + shift

    def apply_convolution(values, name):
        offset, shape, norm_offset = checkpoint.CONVOLUTIONS[name]
        kernel, bias = tensors.read_layer(offset, shape)
        padded = np.pad(values, [((shape[0] - 1) // 2, shape[0] // 2), (0, 0)])
        responses = np.tensordot(sliding_window_view(padded, shape[:2]), kernel) + bias
        return apply_batch_norm(np.maximum(responses, 0), norm_offset).max(axis=1)

    patch = apply_batch_norm(patch[..., None], checkpoint.INPUT_NORM)[..., 0]
    front = np.hstack([apply_convolution(patch, name) for name in musicnn.FRONT_END])
    first = apply_convolution(front, "middle1")
    second = apply_convolution(first, "middle2") + first
    channels = np.hstack([front, first, second, apply_convolution(second, "middle3") + second])
    means, maxima = channels.mean(axis=0), channels.max(axis=0)
    kernel, bias = tensors.read_layer(*checkpoint.DENSE)
    dense = (
        apply_batch_norm(np.column_stack([maxima, means]).ravel(), checkpoint.POOLED_NORM) @ kernel
        + bias
    )
    embedding = apply_batch_norm(np.maximum(dense, 0), checkpoint.EMBEDDING_NORM)
    kernel, bias = tensors.read_layer(*checkpoint.OUTPUT)
    return [*means, *maxima], embedding, 1 / (1 + np.exp(-embedding @ kernel - bias))


def test_compute_log_mel_matches_librosa(patch):
    power = librosa.feature.melspectrogram(
        y=synthesise_music(3), sr=16_000, n_fft=512, hop_length=256, n_mels=96
    )
    np.testing.assert_allclose(patch, np.log10(10_000 * power.T + 1)[:187], atol=1e-4)


@pytest.mark.parametrize("name", ["MSD", "MTT"])
def test_network_matches_the_reference_forward_pass(wheel_directory, patch, name):
    # Loud noise activates any filter that was wrongly classified as constant.
    noise = np.random.default_rng(0).uniform(0, 7, patch.shape).astype(np.float32)
    patches = np.stack([patch, noise, np.zeros_like(patch)])
    actual = weights.load_network(name, SETTINGS)(patches)
    for row, input_patch in enumerate(patches):
        pooled, embedding, tags = run_reference_network(
            read_checkpoint(wheel_directory, name), input_patch
        )
        np.testing.assert_allclose(actual.pooled[row], pooled, rtol=1e-4, atol=2e-4)
        np.testing.assert_allclose(actual.embedding[row], embedding, rtol=1e-4, atol=2e-4)
        np.testing.assert_allclose(actual.tags[row], tags, atol=2e-5)


# From benchmarks/musicnn_original.py, on `synthesise_music(3)` as a float WAV.
ORIGINAL = {
    "MSD": (
        {9: 0.4057, 26: 0.1045, 23: 0.07, 4: 0.0658},
        [-0.177, 0.395, -0.285, -0.275],
        {700: 4.158, 750: 3.019, 1453: 26.398, 1503: 25.741},
    ),
    "MTT": (
        {0: 0.6833, 2: 0.2546, 1: 0.2333, 4: 0.168},
        [-0.08, -0.033, -0.092, -0.186],
        {700: -0.412, 750: 0.074, 1453: 3.878, 1503: 9.132},
    ),
}


@pytest.mark.parametrize("name", ORIGINAL)
def test_network_matches_the_original(patch, name):
    tags, embedding, pooled = ORIGINAL[name]
    actual = weights.load_network(name, SETTINGS)(patch[None])
    np.testing.assert_allclose(actual.tags[0, list(tags)], list(tags.values()), atol=2e-4)
    np.testing.assert_allclose(actual.embedding[0, :4], embedding, atol=1e-3)
    np.testing.assert_allclose(actual.pooled[0, list(pooled)], list(pooled.values()), atol=0.01)


@pytest.mark.parametrize("layout", ["wheel", "unpacked", "checkpoints"])
def test_load_weights_reads_a_directory(tmp_path, wheel_directory, layout, capsys):
    with zipfile.ZipFile(wheel_directory / WHEEL.name) as wheel:
        wheel.extractall(tmp_path, [name for name in wheel.namelist() if "_musicnn/" in name])
    directory = {
        "wheel": wheel_directory,
        "unpacked": tmp_path,
        "checkpoints": tmp_path / "musicnn",
    }
    settings = Settings(cache=str(tmp_path / "cache"), weights=str(directory[layout]), offline=True)
    weights.load_weights(settings)
    assert not capsys.readouterr().err
    assert (tmp_path / "cache" / MUSICNN_CACHE_NAME).stat().st_size > 1e6


@pytest.mark.parametrize("name", ["other", WHEEL.name, "MSD_musicnn/.data-00000-of-00001"])
def test_load_weights_rejects_wrong_weights(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(bytes(400))
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE):
        weights.load_weights(Settings(cache=str(tmp_path), weights=str(tmp_path), offline=True))
    assert not (tmp_path / MUSICNN_CACHE_NAME).exists()


def test_load_weights_rejects_a_download_with_another_hash(
    tmp_path, monkeypatch, wheel_directory, capfd
):
    shutil.copy(wheel_directory / WHEEL.name, tmp_path)
    with (tmp_path / WHEEL.name).open("ab") as wheel:
        wheel.write(b"\0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "TIMBREL_WEIGHTS"):
        weights.load_weights(Settings(cache=str(tmp_path / "cache")))
    assert "HASHES" not in capfd.readouterr().err
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "pip exited"):
        fetch_encoder_files("musicnn", Settings(cache=str(tmp_path / "cache")), is_explicit=True)
    output = capfd.readouterr()
    assert "HASHES" in output.err
    assert not output.out


def test_prepare_extractors_names_an_unusable_cache(tmp_path):
    (tmp_path / "file").touch()
    unavailable = prepare_extractors(replace(SETTINGS, cache=str(tmp_path / "file")))
    assert "Set TIMBREL_CACHE" in unavailable["musicnn-msd-1"]


def test_load_cached_arrays_builds_once(tmp_path):
    calls = []

    def build_arrays():
        calls.append(1)
        return {"a": np.arange(1e6)}

    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda _: load_cached_arrays(str(tmp_path), "a", build_arrays), range(4))
        )
    assert len(calls) == 1
    assert [result["a"][-1] for result in results] == [999_999] * 4


def test_analyse_file_only_reads_a_filled_cache_and_imports_nothing_heavy(
    tmp_path, wheel_directory
):
    cache = tmp_path / "cache"
    prepare_extractors(Settings(cache=str(cache), weights=str(wheel_directory), offline=True))
    os.utime(cache, (0, 0))
    script = (
        "import sys, pathlib\n"
        "from timbrel.feature import analysis, registry\n"
        "from timbrel.common.core.settings import Settings\n"
        "settings = Settings.read_environment()\n"
        "registry.prepare_extractors(settings)\n"
        "feature_ids = registry.list_obtainable_feature_ids(settings)\n"
        "feature_ids = [name for name in feature_ids if name not in ('tempo-1', 'key-1')]\n"
        "analysis.analyse_file(pathlib.Path(sys.argv[1]), feature_ids, settings)\n"
        "print(*sys.modules)"
    )
    command = [
        sys.executable,
        "-c",
        script,
        write_audio(tmp_path / "a.wav", synthesise_music(3)),
    ]
    modules = set(
        subprocess.check_output(command, text=True, env=make_environment(cache=cache)).split()
    )
    assert "av" in modules
    assert not modules & {
        "librosa",
        "numba",
        "scipy",
        "onnx",
        "onnxruntime",
        "filelock",
        "requests",
    }
    assert cache.stat().st_mtime == 0
