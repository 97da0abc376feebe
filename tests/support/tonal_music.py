"""Synthetic music whose tempo and key are known."""

import numpy as np

RATE = 16_000
# The chords I, IV, V and I, in semitones above the tonic.
CADENCES = {
    "major": [(0, 4, 7), (5, 9, 12), (7, 11, 14), (0, 4, 7)],
    "minor": [(0, 3, 7), (5, 8, 12), (7, 10, 14), (0, 3, 7)],
}


def synthesise_drums(seconds, bpm):
    time = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(0).normal(size=len(time))
    return (0.1 * noise * np.exp(-30 * (time % (60 / bpm)))).astype(np.float32)


def synthesise_cadence(seconds, *, bpm=120, tonic=0, mode="major"):
    """Return a chord and a drum on each beat. `tonic` is a pitch class, from C."""
    beat_indices, time = np.divmod(np.arange(round(seconds * RATE)) / RATE, 60 / bpm)
    notes = 48 + tonic + np.array(CADENCES[mode])[beat_indices.astype(int) // 2 % 4]
    phases = (2 * np.pi * 440 * 2 ** ((notes - 69) / 12) * time[:, None]).astype(np.float32)
    chords = sum(np.sin(harmonic * phases).sum(axis=1) / harmonic for harmonic in range(1, 5))
    return (0.1 * chords * np.exp(-3 * time)).astype(np.float32) + synthesise_drums(seconds, bpm)
