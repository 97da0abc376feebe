"""Rhythm, harmony and dynamics, which musicnn and the timbre features represent poorly.

None of these depends on a song's key or loudness.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.feature_ids import CHARACTER
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.spectrum import PATCH_MEL, PATCH_SPEC, MelSpec

# Long enough to resolve semitones from about 100 Hz up.
PITCH_SPEC = MelSpec(sample_rate=16_000, fft_size=2048, hop_length=2048, band_count=12)
PITCH_HERTZ = (100, 2000)
OCTAVE_BINS = (12, 25, 51, 102, 205, 410, 820)
RHYTHM_BANDS = (0, 4, 12, 28, 56, 96)
# In cycles per excerpt: from 0.3 Hz, through the beat, to the 30 Hz of roughness.
MODULATION_BINS = (1, 3, 5, 8, 12, 18, 27, 40, 60, 94)
# In frames: from 300 down to 40 beats a minute.
BEAT_LAGS = (12, 17, 24, 34, 48, 68, 94)
EPSILON = 1e-9


class CharacterExtractor(FeatureExtractor):
    feature_ids = training_feature_ids = (CHARACTER,)
    excerpt_spec = PATCH_SPEC

    def __init__(self, settings: Settings) -> None:
        self._cache_directory = settings.cache

    def prepare_cache(self) -> None:
        PATCH_MEL.load_filter_bank(self._cache_directory)

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        patches = excerpts.get_log_mel(PATCH_MEL)
        return {CHARACTER: extract_character_features(excerpts.samples, patches)}


def extract_character_features(excerpts: Array, patches: Array) -> Array:
    """Summarise (excerpts, samples) and their log-mel patches, (excerpts, frames, bands)."""
    magnitudes = PITCH_SPEC.compute_magnitudes(excerpts)
    parts = (
        _compute_rhythm(patches),
        _compute_harmony(magnitudes),
        _compute_flatness(magnitudes),
        _compute_dynamics(excerpts),
    )
    return np.concatenate(parts, dtype=np.float32)


def _compute_rhythm(patches: Array) -> Array:
    """Return 45 modulation magnitudes, 7 onset autocorrelation peaks and 4 onset quantiles."""
    levels = _average_bands(patches, RHYTHM_BANDS)
    spectra = np.abs(np.fft.rfft(levels - levels.mean(axis=1, keepdims=True), axis=1))
    modulation = np.log(_average_bands(spectra.mean(axis=0).T, MODULATION_BINS) + 1e-2)

    onsets = np.maximum(np.diff(patches, axis=1), 0).mean(axis=-1)
    centred = onsets - onsets.mean(axis=1, keepdims=True)
    autocorrelation = np.fft.irfft(np.abs(np.fft.rfft(centred, 512)) ** 2).mean(axis=0)
    pulse = [
        autocorrelation[start:stop].max() / (autocorrelation[0] + EPSILON)
        for start, stop in pairwise(BEAT_LAGS)
    ]
    strengths = np.log(np.quantile(onsets, [0.1, 0.5, 0.9, 0.98]) + 1e-3)
    return np.concatenate([modulation.ravel(), pulse, [max(pulse)], strengths])


def _compute_harmony(magnitudes: Array) -> Array:
    """Return 21 chroma DFT statistics, 3 major-minor margins and 2 rates of chroma change."""
    inner = magnitudes[..., 1:-1]
    peaks = inner * ((inner > magnitudes[..., :-2]) & (inner > magnitudes[..., 2:]))
    chroma = peaks @ _build_pitch_classes()[1:-1] + EPSILON
    chroma /= np.linalg.norm(chroma, axis=-1, keepdims=True)
    frames, mean_chroma = chroma.reshape(-1, 12), chroma.mean(axis=(0, 1))

    # The magnitude of each Fourier coefficient of a chroma vector is the same in every key.
    intervals = np.abs(np.fft.rfft(frames))
    major, minor = (frames @ _build_triads(third) for third in (4, 3))
    major_margin = major.max(axis=1) - minor.max(axis=1)
    change = [1 - (chroma[:, lag:] * chroma[:, :-lag]).sum(axis=-1).mean() for lag in (1, 4)]
    mode = [
        major_margin.mean(),
        major_margin.std(),
        (mean_chroma @ _build_triads(4)).max() - (mean_chroma @ _build_triads(3)).max(),
    ]
    summaries = intervals.mean(axis=0), intervals.std(axis=0), np.abs(np.fft.rfft(mean_chroma))
    return np.concatenate([*summaries, mode, change])


def _compute_flatness(magnitudes: Array) -> Array:
    """Return the mean, then the deviation, of the log spectral flatness of 6 octaves."""
    floored = magnitudes.reshape(-1, magnitudes.shape[-1]) + 1e-2
    flatness = _average_bands(np.log(floored), OCTAVE_BINS) - np.log(
        _average_bands(floored, OCTAVE_BINS)
    )
    return np.concatenate([flatness.mean(axis=0), flatness.std(axis=0)])


def _compute_dynamics(excerpts: Array) -> Array:
    """Return 3 quantiles and 2 deviations of the log RMS level, and 2 crest factor statistics."""
    frames = excerpts[:, : excerpts.shape[1] // 1024 * 1024].reshape(len(excerpts), -1, 1024)
    levels = np.log(np.sqrt((frames**2).mean(axis=-1)) + 1e-3)
    crests = np.log(np.abs(frames).max(axis=-1) + 1e-3) - levels
    statistics = [levels.std(axis=1).mean(), levels.mean(axis=1).std(), crests.mean(), crests.std()]
    return np.concatenate([np.quantile(levels, [0.05, 0.5, 0.95]), statistics])


def _average_bands(values: Array, edges: tuple[int, ...]) -> Array:
    """Average the last axis between consecutive `edges`."""
    sums = np.add.reduceat(values[..., : edges[-1]], edges[:-1], axis=-1)
    means: Array = sums / np.diff(edges).astype(np.float32)
    return means


@cache
def _build_pitch_classes() -> Array:
    """Return (bins, 12), with a 1 at each bin's nearest note."""
    hertz = np.fft.rfftfreq(PITCH_SPEC.fft_size, 1 / PITCH_SPEC.sample_rate)
    notes = np.round(12 * np.log2(hertz.clip(1) / 440)).astype(int) % 12
    in_range = (hertz >= PITCH_HERTZ[0]) & (hertz <= PITCH_HERTZ[1])
    classes: Array = np.eye(12, dtype=np.float32)[notes] * in_range[:, None]
    return classes


@cache
def _build_triads(third: int) -> Array:
    """Return (12 notes, 12 roots)."""
    return np.stack([np.isin((np.arange(12) - root) % 12, (0, third, 7)) for root in range(12)], 1)
