"""Synthetic music in a few simple styles, for the demo and the tests."""

import csv
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from timbrel.common.core.arrays import Array

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Style:
    genre: str
    mood: str
    instrument: str
    beats_per_minute: int
    pitch: float  # Of the lowest note, in hertz.
    harmonics: int
    decay: float  # Of a note, per second.
    drive: float
    drums: float


STYLES = (
    Style("techno", "energetic", "synthesizer", 260, 55, 12, 9, 1.5, 1.2),
    Style("ambient", "calm", "synthesizer", 40, 196, 2, 0.4, 0.3, 0),
    Style("metal", "aggressive", "guitar", 340, 82, 20, 2, 12, 0.7),
    Style("classical", "calm", "piano", 150, 262, 6, 4, 0.3, 0),
)
SCALE = np.array([0, 2, 3, 5, 7, 10, 12])


def synthesise_song(style: Style, *, seed: int, seconds: float = 8) -> Array:
    generator = np.random.default_rng(seed)
    beat_seconds = 60 / (style.beats_per_minute * generator.uniform(0.85, 1.15))
    beat_indices, note_times = np.divmod(
        np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE, beat_seconds
    )
    notes = generator.choice(SCALE, int(beat_indices[-1]) + 1) + generator.integers(-3, 4)
    phase = 2 * np.pi * style.pitch * 2 ** (notes[beat_indices.astype(int)] / 12) * note_times
    tone = np.zeros(len(phase))
    for harmonic in range(1, style.harmonics + 1):
        tone += (np.sin(harmonic * phase) + np.sin(1.5 * harmonic * phase) / 2) / harmonic
    envelope = np.exp(-style.decay * note_times) * np.minimum(
        1, np.minimum(note_times, beat_seconds - note_times) * 100
    )
    kick = np.sin(2 * np.pi * 60 * note_times) * np.exp(-18 * note_times)
    snare = generator.normal(0, 0.4, len(note_times)) * np.exp(-30 * note_times)
    mix = np.tanh(style.drive * tone * envelope) + style.drums * np.where(
        beat_indices % 2, snare, kick
    )
    samples: Array = 0.8 * mix / np.abs(mix).max()
    return samples


def write_song(path: Path, style: Style, *, seed: int, seconds: float = 8) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        samples = synthesise_song(style, seed=seed, seconds=seconds)
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def write_catalogue(directory: Path, songs_per_style: int) -> Path:
    """Write the songs, and return the path of their manifest."""
    manifest = directory / "songs.csv"
    with manifest.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "path", "artist", "title", "genre", "mood", "instrument"])
        for seed in range(songs_per_style * len(STYLES)):
            number, style = seed // len(STYLES) + 1, STYLES[seed % len(STYLES)]
            name = f"{style.genre}-{number}"
            write_song(directory / f"{name}.wav", style, seed=seed)
            artist, title = f"Oscillator {seed // 2 + 1}", f"{style.genre} study {number}"
            writer.writerow(
                [name, f"{name}.wav", artist, title, style.genre, style.mood, style.instrument]
            )
    return manifest
