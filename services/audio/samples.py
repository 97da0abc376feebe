"""Convert decoded frames of any format to finite mono samples at one rate."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import av
import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError

# Frames are concatenated first: resampling each one separately costs more than decoding it.
CHUNK_SECONDS = 4
# Where librosa's resampler rolls off. musicnn's highest mel band is sensitive to it.
RESAMPLER_OPTIONS = {"cutoff": "0.95"}
# Full scale is 1, but some float files are written at the scale of 16-bit integers.
MAX_AMPLITUDE = 1e6
# Channels cancel if their sum has less than this fraction of their energy.
CANCELLATION_RATIO = 0.1
# A DC offset is removed only above this fraction of the RMS level, which 1% of real recordings
# exceed. The others keep the exact vectors that their feature ids define.
MAX_DC_RATIO = 0.1


class SampleReader:
    """Reads sequentially, buffering one chunk. `position` counts the samples read."""

    def __init__(self, frames: Iterable[av.AudioFrame], sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.position = 0
        self._chunks = _resample_to_mono(frames, sample_rate)
        self._buffer = np.empty(0, np.float32)

    @property
    def seconds(self) -> float:
        return self.position / self.sample_rate

    def read_samples(self, count: int) -> Array:
        """Return the next `count` samples, or fewer at the end."""
        while len(self._buffer) < count and (chunk := next(self._chunks, None)) is not None:
            self._buffer = np.concatenate([self._buffer, chunk])
        samples, self._buffer = self._buffer[:count], self._buffer[count:]
        self.position += len(samples)
        return samples


def group_frames_by_format(frames: Iterable[av.AudioFrame]) -> Iterator[Iterator[av.AudioFrame]]:
    """Yield the runs of frames that one resampler accepts."""
    runs = groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name))
    return (run for _, run in runs)


def _resample_to_mono(frames: Iterable[av.AudioFrame], sample_rate: int) -> Iterator[Array]:
    for run in group_frames_by_format(frames):
        resampler = av.AudioResampler("flt", rate=sample_rate, options=RESAMPLER_OPTIONS, threads=1)
        for chunk in _concatenate_frames(run):
            try:
                resampled = resampler.resample(chunk)
            except av.FFmpegError as error:
                message = "The audio's sample rate or channel layout cannot be converted."
                raise TimbrelError(Reason.DECODER_FAILED, message) from error
            for frame in resampled:
                yield _downmix_channels(frame.to_ndarray().reshape(frame.samples, -1))


def _concatenate_frames(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame | None]:
    """Concatenate frames of one format into chunks. The final None flushes the resampler."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # The FIFO rejects discontinuous timestamps.
        fifo.write(frame)
        while fifo.samples >= (size := CHUNK_SECONDS * frame.sample_rate) > 0:
            yield fifo.read(size)
    if fifo.samples:
        yield fifo.read()
    yield None


def _downmix_channels(samples: Array) -> Array:
    """Average (samples, channels), inverting channels that would cancel the others."""
    samples = np.where(np.abs(samples) < MAX_AMPLITUDE, samples, 0)
    channel_count = samples.shape[1]
    if channel_count == 1:
        return samples[:, 0]
    weights = np.full(channel_count, 1 / channel_count, np.float32)
    mix: Array = samples @ weights
    centred = _remove_dc_offsets(samples)
    centred_mix = mix if centred is samples else centred @ weights
    mix_energy = channel_count**2 * np.vdot(centred_mix, centred_mix)
    if mix_energy < CANCELLATION_RATIO * np.vdot(centred, centred):
        products = centred.T @ centred
        is_inverted = products[products.diagonal().argmax()] < 0
        mix = samples @ np.where(is_inverted == is_inverted[0], weights, -weights)
    return mix


def _remove_dc_offsets(samples: Array) -> Array:
    """Return (samples, channels) minus each channel's mean, or `samples` if those are small."""
    means = np.ones(len(samples), np.float32) @ samples / max(len(samples), 1)
    if len(samples) * np.vdot(means, means) <= MAX_DC_RATIO**2 * np.vdot(samples, samples):
        return samples
    centred: Array = samples - samples.mean(axis=0, dtype=np.float64).astype(np.float32)
    return centred
