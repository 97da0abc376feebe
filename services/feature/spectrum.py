"""Short-time spectra and mel filter banks, as librosa defines them."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from timbrel.audio.excerpt_spec import ExcerptSpec
from timbrel.common.core.arrays import Array, Arrays
from timbrel.common.core.errors import TimbrelError
from timbrel.feature.cache import load_cached_arrays

# A block of frames with this many samples stays in the processor's cache.
BLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class MelSpec:
    """A mel spectrogram's parameters. Frames are not centred, so there is no padding."""

    sample_rate: int
    fft_size: int
    hop_length: int
    band_count: int

    def build_excerpt_spec(self, frame_count: int) -> ExcerptSpec:
        return ExcerptSpec(self.sample_rate, (frame_count - 1) * self.hop_length + self.fft_size)

    def compute_magnitudes(self, samples: Array) -> Array:
        """Return the STFT of (excerpts, samples) as (excerpts, frames, bins), Hann-windowed."""
        frames = sliding_window_view(samples, self.fft_size, axis=-1)[:, :: self.hop_length]
        # With its default norm, NumPy converts to double precision and back.
        window = _build_hann_window(self.fft_size) * self.fft_size
        return np.abs(np.fft.rfft(frames * window, norm="forward"))

    def load_filter_bank(self, cache_directory: str) -> Array:
        """Return (bins, bands). It is cached on disk because librosa takes seconds to import."""
        name = f"mel-{self.sample_rate}-{self.fft_size}-{self.band_count}"
        build_arrays = partial(_build_filter_bank, self)
        try:
            return load_cached_arrays(cache_directory, name, build_arrays)["bank"]
        except TimbrelError:  # The cache is read-only or full, so each process builds its own.
            return build_arrays()["bank"]


# musicnn's input patch, of 3 s. All built-in extractors use its excerpts.
PATCH_MEL = MelSpec(sample_rate=16_000, fft_size=512, hop_length=256, band_count=96)
PATCH_FRAMES = 187
PATCH_SPEC = PATCH_MEL.build_excerpt_spec(PATCH_FRAMES)
# The tempo and key extractors extend each excerpt to this length, and share librosa's import.
PASSAGE_SECONDS = 8
LIBROSA_MODULES = ("librosa.onset", "librosa.feature.rhythm", "librosa.feature.spectral")


def compute_log_mel(samples: Array, spec: MelSpec, filter_bank: Array) -> Array:
    """Return log10(10000 x mel power + 1), as (excerpts, frames, bands)."""
    log_mel: Array = np.log10(10_000 * (spec.compute_magnitudes(samples) ** 2 @ filter_bank) + 1)
    return log_mel


def compute_passage_magnitudes(passage: Array, fft_size: int, hop_length: int) -> Array:
    """Return the Hann-windowed STFT of (samples,) as (frames, bins), for a unit RMS level.

    It uses SciPy's FFT, which librosa has imported for these extractors.
    """
    from scipy.fft import rfft

    samples = (passage - passage.mean()) / (passage.std() + np.float32(1e-9))
    samples = np.pad(samples, (0, max(fft_size - len(samples), 0)))
    frames = sliding_window_view(samples, fft_size)[::hop_length]
    window = _build_hann_window(fft_size)
    magnitudes = np.empty((len(frames), fft_size // 2 + 1), np.float32)
    block_frames = BLOCK_SAMPLES // fft_size
    for start in range(0, len(frames), block_frames):
        block = slice(start, start + block_frames)
        np.abs(rfft(frames[block] * window), out=magnitudes[block])
    return magnitudes


@cache
def _build_filter_bank(spec: MelSpec) -> Arrays:
    from librosa.filters import mel

    return {"bank": mel(sr=spec.sample_rate, n_fft=spec.fft_size, n_mels=spec.band_count).T}


@cache
def _build_hann_window(size: int) -> Array:
    return np.hanning(size + 1)[:-1].astype(np.float32)
