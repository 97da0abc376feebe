"""musicnn's three kinds of convolution, as matrix products that copy little.

Each is made from a kernel (frames, bands or channels, filters), takes one patch as
(frames, bands or channels), pads it with zeros in time, and returns (frames, filters).
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from timbrel.common.core.arrays import Array

# The intermediate results of this many filters are about 2 MB, so they stay in the CPU's cache.
FILTER_BLOCK = 16
FRAME_BLOCK = 8


class TimbralConvolution:
    """Filters that slide along frequency; returns each one's peak over frequency.

    A DFT along frequency makes the sliding a product per bin. Positions are counted from the
    middle one, so those at +n and -n are C + S and C - S, for the cosine and sine halves of the
    inverse DFT. The larger is C + |S|, which halves the inverse.
    """

    def __init__(self, kernel: Array, band_count: int) -> None:
        self._tap_count, width, filter_count = kernel.shape
        bins = np.arange(band_count // 2 + 1)
        radians = 2 * np.pi * bins / band_count
        middle = (band_count - width) / 2

        forward = np.outer(radians, np.arange(band_count))
        self._forward = np.stack([np.cos(forward), -np.sin(forward)], 1, dtype=np.float32)

        spectra = (
            np.fft.rfft(kernel.astype(np.float64), band_count, axis=1).conj().transpose(1, 2, 0)
        )
        spectra = spectra * np.exp(1j * radians * middle)[:, None, None]
        # A complex product in real numbers: (real or imaginary, bins, filters, 2 x taps).
        real, imaginary = spectra.real, spectra.imag
        products = np.stack([np.dstack([real, -imaginary]), np.dstack([imaginary, real])])
        self._blocks = [
            products[:, :, start : start + FILTER_BLOCK].astype(np.float32)
            for start in range(0, filter_count, FILTER_BLOCK)
        ]

        inverse = np.outer(np.arange(middle % 1, middle + 0.5), radians)
        bin_weights = np.where((bins == 0) | (bins == band_count / 2), 1, 2) / band_count
        self._inverse = (np.stack([np.cos(inverse), np.sin(inverse)]) * bin_weights).astype(
            np.float32
        )

    def __call__(self, patch: Array) -> Array:
        frame_count, bin_count = len(patch), len(self._forward)
        spectra = self._forward.reshape(2 * bin_count, -1) @ _pad_frames(patch, self._tap_count).T
        shifted = sliding_window_view(spectra, frame_count, axis=1).reshape(
            bin_count, -1, frame_count
        )
        peaks = []
        for block in self._blocks:
            cosine, sine = self._inverse @ (block @ shifted).reshape(2, bin_count, -1)
            cosine += np.abs(sine, out=sine)
            peaks.append(cosine.max(axis=0))
        return np.concatenate(peaks).reshape(-1, frame_count).T


class TemporalConvolution:
    """Filters one band wide that slide along time; returns each one's peak over frequency.

    The filters are few, so one product computes FRAME_BLOCK frames, from shifted copies of them.
    """

    def __init__(self, kernel: Array) -> None:
        self._tap_count = len(kernel)
        shifts = range(FRAME_BLOCK)
        self._filters = np.hstack(
            [np.pad(kernel[:, 0], [(shift, shifts[-1] - shift), (0, 0)]) for shift in shifts]
        )

    def __call__(self, patch: Array) -> Array:
        padded = _pad_frames(patch, self._tap_count, extra_frames=FRAME_BLOCK - 1)
        windows = sliding_window_view(padded, len(self._filters), axis=0)[::FRAME_BLOCK]
        peaks: Array = (windows @ self._filters).max(axis=1)
        return peaks.reshape(len(windows) * FRAME_BLOCK, -1)[: len(patch)]


class FullConvolution:
    """Filters that span all channels."""

    def __init__(self, kernel: Array) -> None:
        self._tap_count = len(kernel)
        self._filters = np.hstack(list(kernel))

    def __call__(self, patch: Array) -> Array:
        products = _pad_frames(patch, self._tap_count) @ self._filters
        terms = products.reshape(len(products), self._tap_count, -1)
        total: Array = terms[: len(patch), 0].copy()
        for tap in range(1, self._tap_count):
            total += terms[tap : tap + len(patch), tap]
        return total


def _pad_frames(patch: Array, tap_count: int, extra_frames: int = 0) -> Array:
    """Pad as TensorFlow's "same" does: an odd frame goes at the end."""
    padded = np.zeros((len(patch) + tap_count - 1 + extra_frames, patch.shape[1]), np.float32)
    padded[(tap_count - 1) // 2 :][: len(patch)] = patch
    return padded
