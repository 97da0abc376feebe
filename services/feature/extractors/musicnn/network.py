"""The musicnn network (Pons and Serra, 2019), run on the arrays from `fold_checkpoint`."""

from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array, Arrays
from timbrel.feature.extractors.musicnn.convolutions import (
    FullConvolution,
    TemporalConvolution,
    TimbralConvolution,
)
from timbrel.feature.spectrum import PATCH_MEL

FRONT_END = ("timbral38", "timbral67", "temporal128", "temporal64", "temporal32")
MID_END = ("middle1", "middle2", "middle3")


@dataclass(frozen=True)
class NetworkOutputs:
    """A row for each patch."""

    pooled: Array
    embedding: Array
    tags: Array


class Network:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._front_end = [_Layer(arrays, name) for name in FRONT_END]
        self._mid_end = [_Layer(arrays, name) for name in MID_END]
        # True for the pooled values that depend on the input.
        self.active_mask = np.concatenate(
            [arrays[f"{name}.live"] for name in FRONT_END + MID_END] * 2
        )

    def __call__(self, patches: Array) -> NetworkOutputs:
        """Run on log-mel patches, (patches, frames, bands)."""
        arrays = self._arrays
        patches = patches * arrays["input.scale"] + arrays["input.shift"]
        pooled = np.stack([self._pool_channels(patch) for patch in patches])
        dense = np.maximum(pooled @ arrays["dense.kernel"] + arrays["dense.bias"], 0)
        embedding = dense * arrays["dense.scale"] + arrays["dense.shift"]
        logits = embedding @ arrays["output.kernel"] + arrays["output.bias"]
        return NetworkOutputs(pooled, embedding, tags=np.exp(-np.logaddexp(0, -logits)))

    def _pool_channels(self, patch: Array) -> Array:
        front = np.hstack([layer(patch) for layer in self._front_end])
        first = self._mid_end[0](front)
        second = self._mid_end[1](first) + first
        third = self._mid_end[2](second) + second
        channels = np.hstack([front, first, second, third])
        return np.concatenate([channels.mean(axis=0), channels.max(axis=0)])


class _Layer:
    """Convolution, ReLU and batch norm; in the front end, also the maximum over frequency.

    That maximum is taken first, on the raw convolution. Where the norm's scale is negative it
    comes from the convolution's minimum, which is minus the peak of the negated filter.
    """

    def __init__(self, arrays: Arrays, name: str) -> None:
        kernel, self._active_mask, self._bias, self._scale, self._shift = (
            arrays[f"{name}.{part}"] for part in ("kernel", "live", "bias", "scale", "shift")
        )
        self._sign = np.sign(self._scale[self._active_mask])
        kernel = kernel * self._sign
        self._convolve: FullConvolution | TemporalConvolution | TimbralConvolution
        if name.startswith("timbral"):
            self._convolve = TimbralConvolution(kernel, PATCH_MEL.band_count)
        elif name.startswith("temporal"):
            self._convolve = TemporalConvolution(kernel)
        else:
            self._convolve = FullConvolution(kernel)

    def __call__(self, patch: Array) -> Array:
        responses = np.zeros((len(patch), len(self._active_mask)), np.float32)
        responses[:, self._active_mask] = self._convolve(patch) * self._sign
        normalised: Array = np.maximum(responses + self._bias, 0) * self._scale + self._shift
        return normalised
