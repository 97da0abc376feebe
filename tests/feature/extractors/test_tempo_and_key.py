import subprocess
import sys

import numpy as np
import pytest

from tests.support.audio import make_silence, synthesise_music, write_audio
from tests.support.features import SETTINGS
from tests.support.tonal_music import RATE, synthesise_cadence, synthesise_drums
from timbrel.audio.excerpts import read_song_audio
from timbrel.common.core.arrays import encode_vector
from timbrel.common.core.feature_ids import YAMNET_TAGS
from timbrel.common.core.musical_keys import parse_key
from timbrel.feature.analysis import analyse_file
from timbrel.feature.spectrum import PASSAGE_SECONDS, PATCH_SPEC
from timbrel.model.descriptors import LOW_CONFIDENCE, REQUIRED_FEATURE_IDS, estimate_descriptors

TIME = np.arange(8 * RATE) / RATE


def describe_file(path, *optional_ids):
    features = analyse_file(path, [*REQUIRED_FEATURE_IDS, *optional_ids], SETTINGS)
    return estimate_descriptors({name: encode_vector(vector) for name, vector in features.items()})


@pytest.mark.parametrize(
    ("bpm", "key", "seconds"),
    [(84, "F# minor", 12), (101.5, "Eb major", 21), (128, "A minor", 6), (140, "C major", 42)],
)
def test_extractors_find_tempo_key_and_duration(tmp_path, bpm, key, seconds):
    samples = synthesise_cadence(seconds, bpm=bpm, tonic=parse_key(key) % 12, mode=key.split()[1])
    actual = describe_file(write_audio(tmp_path / "a.wav", samples))
    assert (actual.key, actual.duration_seconds) == (key, seconds)
    assert actual.bpm == pytest.approx(bpm, abs=0.2)
    assert min(actual.bpm_confidence, actual.key_confidence) > LOW_CONFIDENCE


def test_extractors_ignore_gain_and_surrounding_silence(tmp_path):
    samples = np.concatenate([make_silence(21), 0.02 * synthesise_cadence(9), make_silence(6)])
    actual = describe_file(write_audio(tmp_path / "a.wav", samples))
    assert (round(actual.bpm), actual.key, actual.duration_seconds) == (120, "C major", 36)


@pytest.mark.parametrize(
    ("samples", "has_pulse", "has_key"),
    [
        (0.1 * np.random.default_rng(0).normal(size=len(TIME)), False, False),
        (synthesise_drums(8, 120), True, False),
        (sum(0.1 * np.sin(2 * np.pi * hertz * TIME) for hertz in (262, 330, 392)), False, True),
    ],
    ids=["noise", "drums", "drone"],
)
def test_extractors_give_low_confidence_without_pulse_or_key(tmp_path, samples, has_pulse, has_key):
    actual = describe_file(write_audio(tmp_path / "a.wav", samples))
    assert (actual.bpm_confidence > LOW_CONFIDENCE) == has_pulse
    assert (actual.key_confidence > LOW_CONFIDENCE) == has_key


@pytest.mark.usefixtures("yamnet_path")
def test_estimate_descriptors_gives_speech_only_a_duration(shared_data):
    actual = describe_file(min((shared_data / "speech/audio").iterdir()), YAMNET_TAGS)
    assert [field.name for field, _ in actual.ListFields()] == ["duration_seconds"]


@pytest.mark.parametrize("suffix", [".mp3", ".m4a"])
def test_read_song_audio_extends_the_excerpts_without_changing_them(tmp_path, suffix):
    samples = synthesise_music(22)
    path = write_audio(tmp_path / f"a{suffix}", samples)
    song = read_song_audio(path, PATCH_SPEC, PASSAGE_SECONDS)
    np.testing.assert_array_equal(song.excerpts, read_song_audio(path, PATCH_SPEC).excerpts)
    (passage,) = song.passages
    start = song.duration_seconds / 10 - PATCH_SPEC.seconds / 2
    assert len(passage) / RATE == pytest.approx(22 - start, abs=0.1)


def test_tempo_and_key_do_not_import_scipy_signal():
    script = (
        "import sys, numpy as np\n"
        "from timbrel.feature.extractors import key, tempo\n"
        "passages = [np.ones(48_000, np.float32)]\n"
        "tempo.compute_onset_autocorrelation(passages, np.ones((257, 40), np.float32))\n"
        "key.compute_chroma(passages)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "librosa.onset" in modules
    assert "scipy.signal" not in modules
