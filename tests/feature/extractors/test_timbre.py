import numpy as np

from tests.support.audio import synthesise_music
from tests.support.features import SETTINGS, compute_frames_with_librosa
from timbrel.feature.extractors.timbre import (
    MEL,
    compute_frame_features,
    extract_timbre_features,
)
from timbrel.feature.spectrum import PATCH_SPEC

EXCERPTS = np.stack(
    [synthesise_music(4, seed=seed)[: PATCH_SPEC.sample_count] for seed in range(3)]
)


def test_compute_frame_features_matches_librosa():
    actual = compute_frame_features(EXCERPTS, MEL.load_filter_bank(SETTINGS.cache))
    expected = np.stack([compute_frames_with_librosa(excerpt) for excerpt in EXCERPTS])
    is_mismatch = ~np.isclose(actual, expected, rtol=1e-4, atol=5e-3)
    # Rounding can move a rolloff to the next bin.
    assert is_mismatch[..., 1].sum() <= 2
    assert np.abs(actual - expected)[..., 1].max() <= 16_000 / 512
    assert not np.delete(is_mismatch, 1, axis=-1).any()


def test_extract_timbre_features_matches_a_loop_over_windows():
    textures = [
        [*frames[start : start + 40].mean(axis=0), *frames[start : start + 40].std(axis=0)]
        for frames in map(compute_frames_with_librosa, EXCERPTS)
        for start in range(len(frames) - 39)
    ]
    expected = [*np.mean(textures, axis=0), *np.std(textures, axis=0)]
    actual = extract_timbre_features(EXCERPTS, MEL.load_filter_bank(SETTINGS.cache))
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-3)


def test_extract_timbre_features_is_finite_for_silence():
    actual = extract_timbre_features(np.zeros_like(EXCERPTS), MEL.load_filter_bank(SETTINGS.cache))
    assert actual.shape == (64,)
    assert np.isfinite(actual).all()
