import numpy as np
import pytest

from timbrel.feature.extractors import character
from timbrel.feature.extractors.character import BEAT_LAGS, PITCH_SPEC, extract_character_features
from timbrel.feature.spectrum import PATCH_SPEC

TIME = np.arange(PATCH_SPEC.sample_count) / PATCH_SPEC.sample_rate


def compute_chord_harmony(*semitones):
    chord = sum(np.sin(2 * np.pi * 440 * 2 ** (note / 12) * TIME) for note in semitones)
    return character._compute_harmony(PITCH_SPEC.compute_magnitudes(chord[None].astype(np.float32)))


def test_compute_harmony_depends_on_mode_but_not_on_key():
    margin_index = 21  # After the chroma DFT statistics.
    assert (
        compute_chord_harmony(0, 4, 7)[margin_index]
        > 0.3
        > -0.3
        > compute_chord_harmony(0, 3, 7)[margin_index]
    )
    assert compute_chord_harmony(0, 4, 7) == pytest.approx(compute_chord_harmony(5, 9, 12), abs=0.1)


def test_compute_rhythm_peaks_at_the_beat_period():
    patches = np.zeros((1, 187, 96), np.float32)
    patches[:, ::30] = 1
    modulation_count = (len(character.RHYTHM_BANDS) - 1) * (len(character.MODULATION_BINS) - 1)
    pulse = character._compute_rhythm(patches)[modulation_count:][: len(BEAT_LAGS) - 1]
    assert BEAT_LAGS[pulse.argmax()] <= 30 < BEAT_LAGS[pulse.argmax() + 1]


def test_extract_character_features_is_finite_for_silence():
    values = extract_character_features(
        np.zeros((2, PATCH_SPEC.sample_count), np.float32), np.zeros((2, 187, 96), np.float32)
    )
    assert values.shape == (101,)
    assert np.isfinite(values).all()
