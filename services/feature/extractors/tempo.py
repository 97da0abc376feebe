"""Tempo candidates, from librosa's onset strength and tempogram.

A tempo's logit is linear in the onsets' autocorrelation at multiples of its period, and in their
log spectrum at multiples of its frequency. The first favours slower metrical levels and the second
faster ones. `model/descriptors.py` chooses among the candidates.
"""

from collections.abc import Sequence

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.feature_ids import TEMPO
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.spectrum import (
    LIBROSA_MODULES,
    PASSAGE_SECONDS,
    PATCH_SPEC,
    MelSpec,
    compute_passage_magnitudes,
)

ONSET_MEL = MelSpec(sample_rate=16_000, fft_size=512, hop_length=160, band_count=40)
FRAMES_PER_MINUTE = 60 * ONSET_MEL.sample_rate // ONSET_MEL.hop_length
# In mel bands. Each channel has the same weight, so a bass drum counts as much as cymbals.
CHANNEL_EDGES = (0, 3, 12, 26, 40)
# In frames of 10 ms.
ONSET_LAG, DETREND_FRAMES, WINDOW_FRAMES, WINDOW_HOP = 2, 50, 780, 200
# A channel whose onset strength deviates by less holds only the ripple of sustained tones.
ONSET_FLOOR = 0.02
SPECTRUM_SIZE = 2048
# From 40 to 240 beats a minute, in steps of 0.7%.
TEMPOS = 40 * 2 ** (np.arange(249) / 96)
CANDIDATE_COUNT = 4
PERIOD_MULTIPLES = (1, 2, 4)
FREQUENCY_MULTIPLES = (1, 2, 4)
# For the columns of `compute_tempo_terms`. `python -m benchmarks.descriptors` fits them.
WEIGHTS = np.array([0.72, 0.76, 0.68, 1.93, 1.65, 0.75, -2.93, -1.19])
EPSILON = 1e-9


class TempoExtractor(FeatureExtractor):
    feature_ids = (TEMPO,)
    excerpt_spec = PATCH_SPEC
    passage_seconds = PASSAGE_SECONDS
    preloaded_modules = LIBROSA_MODULES

    def __init__(self, settings: Settings) -> None:
        self._cache_directory = settings.cache

    def prepare_cache(self) -> None:
        ONSET_MEL.load_filter_bank(self._cache_directory)

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        filter_bank = ONSET_MEL.load_filter_bank(self._cache_directory)
        autocorrelation = compute_onset_autocorrelation(excerpts.passages, filter_bank)
        return {TEMPO: select_tempo_candidates(autocorrelation, WEIGHTS)}


def compute_onset_autocorrelation(passages: Sequence[Array], filter_bank: Array) -> Array:
    """Return the tempogram's mean over channels and windows, by lag. It is at most 1, at lag 0."""
    from librosa.feature import tempogram

    windows = []
    for passage in passages:
        onsets = _compute_onset_strength(passage, filter_bank)
        onsets = np.pad(onsets, ((0, 0), (0, max(WINDOW_FRAMES - onsets.shape[1], 0))))
        last_start = onsets.shape[1] - WINDOW_FRAMES
        starts = np.linspace(0, last_start, 1 + round(last_start / WINDOW_HOP), dtype=int)
        windows += [onsets[:, start : start + WINDOW_FRAMES] for start in starts]
    # Each window gives one column. librosa's own hop of one frame would cost 200 times as much.
    columns = tempogram(
        onset_envelope=np.concatenate(windows),
        win_length=WINDOW_FRAMES,
        center=False,
        window=np.ones(WINDOW_FRAMES),  # A name would import scipy.signal, which takes a second.
        norm=None,
    )
    columns /= columns[:, :1] + WINDOW_FRAMES * ONSET_FLOOR**2
    autocorrelation: Array = columns.mean(axis=(0, 2), dtype=np.float64)
    return autocorrelation


def compute_tempo_terms(autocorrelation: Array) -> Array:
    """Return (tempos, terms). The last two terms form a log-normal prior."""
    lags, periods = np.arange(WINDOW_FRAMES), FRAMES_PER_MINUTE / TEMPOS
    scaled = autocorrelation / (np.sqrt(np.mean(autocorrelation[20:400] ** 2)) + EPSILON)
    power = 2 * np.fft.rfft(autocorrelation, SPECTRUM_SIZE).real - autocorrelation[0]
    spectrum, bins = np.sqrt(power.clip(EPSILON)), np.arange(len(power))
    spectrum /= spectrum[: SPECTRUM_SIZE // 6].mean()
    octaves = np.log2(TEMPOS / 120)
    terms = [np.interp(multiple * periods, lags, scaled) for multiple in PERIOD_MULTIPLES]
    terms += [
        np.log(np.interp(multiple * SPECTRUM_SIZE / periods, bins, spectrum))
        for multiple in FREQUENCY_MULTIPLES
    ]
    return np.stack([*terms, octaves, octaves**2], axis=1)


def select_tempo_candidates(autocorrelation: Array, weights: Array) -> Array:
    """Return the vector of TEMPO, whose candidates differ by more than 10%."""
    logits = compute_tempo_terms(autocorrelation) @ weights
    tempos, peak_logits = [], []
    for _ in range(CANDIDATE_COUNT):
        tempo = TEMPOS[logits.argmax()]
        tempos.append(_refine_tempo(autocorrelation, tempo))
        peak_logits.append(logits.max())
        logits[np.abs(np.log(TEMPOS / tempo)) < 0.1] = -np.inf
    lags = np.round(np.multiply(PERIOD_MULTIPLES, FRAMES_PER_MINUTE / tempos[0])).astype(int)
    # Smoothing removes the beats between partials, which are periodic but too fast for a pulse.
    pulse_strength = np.convolve(autocorrelation, np.hanning(7) / 3, "same")[lags].max()
    return np.array([pulse_strength, *tempos, *peak_logits], np.float32)


def _compute_onset_strength(passage: Array, filter_bank: Array) -> Array:
    """Return (channels, frames), less its local mean."""
    from librosa.onset import onset_strength_multi
    from scipy.ndimage import gaussian_filter1d, uniform_filter1d

    magnitudes = compute_passage_magnitudes(passage, ONSET_MEL.fft_size, ONSET_MEL.hop_length)
    # The fourth root of power approximates loudness, and needs no noise floor as decibels do.
    loudness = np.sqrt(np.sqrt(np.square(magnitudes, out=magnitudes) @ filter_bank))
    onsets = onset_strength_multi(S=loudness.T, lag=ONSET_LAG, center=False, channels=CHANNEL_EDGES)
    onsets = gaussian_filter1d(onsets, 1)
    detrended: Array = onsets - uniform_filter1d(onsets, DETREND_FRAMES)
    return detrended


def _refine_tempo(autocorrelation: Array, tempo: float) -> float:
    """Return the tempo within 1% whose multiples of the period best match the autocorrelation."""
    tempos = tempo * np.linspace(0.99, 1.01, 101)
    beat_counts = np.arange(1, WINDOW_FRAMES * tempos[0] // FRAMES_PER_MINUTE + 1)
    lags = np.outer(FRAMES_PER_MINUTE / tempos, beat_counts)
    # Linear interpolation of the samples alone would favour whole numbers of frames.
    upsampled = np.fft.irfft(np.fft.rfft(autocorrelation), 8 * WINDOW_FRAMES)
    matches = np.interp(8 * lags, np.arange(len(upsampled)), upsampled) @ beat_counts
    return float(tempos[matches.argmax()])
