"""The logit of each key, from librosa's chroma of the spectral peaks.

A logit is the product of the mean chroma with a key profile, as in Krumhansl's method, plus a term
for the time spent on the tonic triad. The profiles are weighted sums of sets of scale degrees.
`model/descriptors.py` adds a prior on the mode.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.feature_ids import KEY
from timbrel.common.core.settings import Settings
from timbrel.feature.extractor import Excerpts, FeatureExtractor
from timbrel.feature.spectrum import (
    LIBROSA_MODULES,
    PASSAGE_SECONDS,
    PATCH_SPEC,
    compute_passage_magnitudes,
)

FFT_SIZE, HOP_LENGTH = 4096, 2048
# From C1, in MIDI numbers, to 4 kHz.
LOWEST_NOTE, NOTE_COUNT = 24, 84
PEAK_BINS = slice(9, 1024)
# A peak counts by its excess over the mean of this many bins, which removes percussion.
BACKGROUND_BINS = 25
# A Gaussian around F#3.
NOTE_WEIGHTS = np.exp(-0.5 * ((np.arange(NOTE_COUNT) + LOWEST_NOTE - 54) / 18) ** 2)
# A note's third harmonic is this many semitones above it, and would count as its fifth.
HARMONIC_INTERVAL, HARMONIC_RATIO = 19, 0.5
UNSUPPORTED_WEIGHT = 0.3
SMOOTHING_FRAMES = 3

# Semitones above the tonic, in a major and in a minor key.
type Degrees = tuple[tuple[int, ...], tuple[int, ...]]
DEGREE_SETS: tuple[Degrees, ...] = (
    ((0,), (0,)),  # The tonic
    ((7,), (7,)),  # The fifth
    ((4,), (3,)),  # The third
    ((0, 2, 4, 5, 7, 9, 11), ()),  # The major scale
    ((), (0, 3, 5, 7, 10)),  # The minor pentatonic scale
)
TRIADS: Degrees = (0, 4, 7), (0, 3, 7)
TRIAD_SHARPNESS = 8
# For the columns of `compute_key_terms`. `python -m benchmarks.descriptors` fits them.
WEIGHTS = np.array([0.83, 0.4, 0.1, 0.65, 0.26, 0.68])
EPSILON = 1e-6


class KeyExtractor(FeatureExtractor):
    feature_ids = (KEY,)
    excerpt_spec = PATCH_SPEC
    passage_seconds = PASSAGE_SECONDS
    preloaded_modules = LIBROSA_MODULES

    def __init__(self, settings: Settings) -> None:
        pass

    def extract_features(self, excerpts: Excerpts, feature_ids: Sequence[str]) -> Arrays:
        return {KEY: score_keys(compute_chroma(excerpts.passages))}


def compute_chroma(passages: Sequence[Array]) -> Array:
    """Return (frames, 12 pitch classes from C). A frame's maximum is 1, unless it is silent."""
    from librosa import midi_to_hz
    from librosa.feature import chroma_cqt
    from scipy.ndimage import uniform_filter1d

    notes = np.concatenate([_compute_note_spectrum(passage) for passage in passages])
    # A fundamental has a partial one octave above it.
    octave_support = np.sqrt(notes[:, :-12] * notes[:, 12:])
    notes *= UNSUPPORTED_WEIGHT
    notes[:, :-12] += octave_support
    notes[:, HARMONIC_INTERVAL:] -= HARMONIC_RATIO * notes[:, :-HARMONIC_INTERVAL]
    notes = uniform_filter1d(notes.clip(0) * NOTE_WEIGHTS, SMOOTHING_FRAMES, axis=0)
    chroma: Array = chroma_cqt(
        C=notes.T, fmin=midi_to_hz(LOWEST_NOTE), bins_per_octave=12, threshold=EPSILON
    )
    return chroma.T


def compute_key_terms(chroma: Array) -> Array:
    """Return (keys, terms).

    The terms are the standardised chroma's sum over each of DEGREE_SETS, then the square root of
    the share of frames that match the key's tonic triad best.
    """
    mean_chroma = chroma.mean(axis=0)
    standardised = (mean_chroma - mean_chroma.mean()) / (mean_chroma.std() + EPSILON)
    terms = [2 * _build_templates(degrees) @ standardised for degrees in DEGREE_SETS]
    unit_chroma = chroma / (np.linalg.norm(chroma, axis=1, keepdims=True) + EPSILON)
    matches = np.exp(TRIAD_SHARPNESS * unit_chroma @ _build_templates(TRIADS).T)
    triad_shares = (matches / matches.sum(axis=1, keepdims=True)).mean(axis=0)
    return np.column_stack([*terms, 8 * np.sqrt(triad_shares)])


def score_keys(chroma: Array) -> Array:
    """Return the vector of KEY. The tonal strength is the chroma's coefficient of variation."""
    mean_chroma = chroma.mean(axis=0)
    strength = mean_chroma.std() / (mean_chroma.mean() + EPSILON)
    return np.array([strength, *compute_key_terms(chroma) @ WEIGHTS], np.float32)


@cache
def _build_templates(degrees: Degrees) -> Array:
    """Return (keys, pitch classes), with a 1 at each of the key's `degrees`."""
    intervals = (np.arange(12) - np.arange(12)[:, None]) % 12
    return np.concatenate(
        [np.isin(intervals, mode_degrees) for mode_degrees in degrees], dtype=float
    )


def _compute_note_spectrum(passage: Array) -> Array:
    """Return (frames, notes): the square-root magnitudes of the peaks near each note."""
    from scipy.ndimage import uniform_filter1d

    magnitudes = compute_passage_magnitudes(passage, FFT_SIZE, HOP_LENGTH)
    magnitudes = magnitudes[:, : PEAK_BINS.stop + 1] + np.float32(1e-3)
    background = uniform_filter1d(magnitudes, BACKGROUND_BINS)
    is_peak = magnitudes > background
    is_peak[:, 1:-1] &= (magnitudes[:, 1:-1] > magnitudes[:, :-2]) & (
        magnitudes[:, 1:-1] >= magnitudes[:, 2:]
    )
    is_peak[:, : PEAK_BINS.start] = is_peak[:, PEAK_BINS.stop :] = False
    indices = np.flatnonzero(is_peak)
    frames, bins = np.divmod(indices, magnitudes.shape[1])

    # A parabola through three log magnitudes locates a peak between bins.
    below, centre, above = (np.log(magnitudes.take(indices + shift)) for shift in (-1, 0, 1))
    offsets = 0.5 * (below - above) / np.minimum(below - 2 * centre + above, -EPSILON)
    hertz = (bins.astype(np.float32) + offsets) * (PATCH_SPEC.sample_rate / FFT_SIZE)
    pitches = 12 * np.log2(hertz / 440) + (69 - LOWEST_NOTE)
    notes = np.round(pitches)
    weights = np.sqrt(magnitudes.take(indices)) - np.sqrt(background.take(indices))
    weights *= np.cos(np.pi * (pitches - notes)) ** 2
    cells = frames * NOTE_COUNT + notes.astype(int).clip(0, NOTE_COUNT - 1)
    sums = np.bincount(cells, weights, len(magnitudes) * NOTE_COUNT).astype(np.float32)
    return sums.reshape(-1, NOTE_COUNT)
