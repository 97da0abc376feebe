"""Read a musicnn checkpoint without TensorFlow, and reduce it to what inference needs."""

import math

import numpy as np

from timbrel.common.core.arrays import Array, Arrays

# Tensor offsets, in floats. They are constant because the checkpoints' hashes are pinned.
INPUT_NORM, POOLED_NORM, EMBEDDING_NORM = 0, 7632, 1640
DENSE, OUTPUT = (1432049, (1506, 200)), (2336249, (200, 50))
CONVOLUTIONS = {
    # name: (offset, (frames, bands or channels, filters), batch norm offset)
    "timbral38": (19682, (7, 38, 204), 8),
    "timbral67": (183086, (7, 67, 204), 3240),
    "temporal128": (470726, (128, 1, 51), 4872),
    "temporal64": (490463, (64, 1, 51), 5280),
    "temporal32": (500408, (32, 1, 51), 5688),
    "middle1": (505457, (7, 561, 64), 6096),
    "middle2": (1259633, (7, 64, 64), 6608),
    "middle3": (1345841, (7, 64, 64), 7120),
}
NORM_EPSILON = 1e-3
# A filter whose output changes less than this, per unit of input, is a constant.
MIN_ACTIVE_GAIN = 1e-6
# Smaller weights change nothing, and their products are denormal, which is slow on many CPUs.
MIN_WEIGHT = 1e-15


class Checkpoint:
    """Tensors by offset. Each trainable one is followed by two optimiser tensors of its size."""

    def __init__(self, content: bytes) -> None:
        self._floats = np.frombuffer(content, "<f4").astype(np.float64)

    def read_layer(self, offset: int, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Return the kernel and the bias."""
        kernel = self._floats[offset + 3 * shape[-1] :][: math.prod(shape)]
        return kernel.reshape(shape), self._floats[offset:][: shape[-1]]

    def read_batch_norm(self, offset: int, size: int) -> tuple[Array, Array]:
        """Return a batch norm as a scale and a shift."""
        beta, _, _, gamma, _, _, mean, variance = self._floats[offset:][: 8 * size].reshape(8, size)
        scale = gamma / np.sqrt(variance + NORM_EPSILON)
        return scale, beta - mean * scale


def fold_checkpoint(checkpoint: Checkpoint) -> Arrays:
    """Return the network's arrays, named `layer.part`, without its constant filters.

    Weight decay reduced most filters to zero: 64 of the 561 in MSD's first layer are active.
    """
    arrays = {}
    arrays["input.scale"], arrays["input.shift"] = checkpoint.read_batch_norm(INPUT_NORM, 1)

    for name, (offset, shape, norm_offset) in CONVOLUTIONS.items():
        kernel, bias = checkpoint.read_layer(offset, shape)
        scale, shift = checkpoint.read_batch_norm(norm_offset, shape[-1])
        is_active = np.abs(kernel * scale).sum(axis=(0, 1)) > MIN_ACTIVE_GAIN
        parts = {"kernel": kernel[..., is_active], "bias": bias, "scale": scale, "shift": shift}
        arrays |= {f"{name}.{part}": array for part, array in parts.items()}
        arrays[f"{name}.live"] = is_active  # The key is stored in the cache.

    kernel, bias = checkpoint.read_layer(*DENSE)
    scale, shift = checkpoint.read_batch_norm(POOLED_NORM, len(kernel))
    # The original interleaves each channel's maximum and mean. This has all the means first.
    arrays["dense.kernel"] = np.concatenate(
        [(kernel * scale[:, None])[parity::2] for parity in (1, 0)]
    )
    arrays["dense.bias"] = bias + shift @ kernel
    arrays["dense.scale"], arrays["dense.shift"] = checkpoint.read_batch_norm(
        EMBEDDING_NORM, len(bias)
    )
    arrays["output.kernel"], arrays["output.bias"] = checkpoint.read_layer(*OUTPUT)

    return {
        name: array if array.dtype == bool else _convert_to_float32(array)
        for name, array in arrays.items()
    }


def _convert_to_float32(array: Array) -> Array:
    return np.where(np.abs(array) < MIN_WEIGHT, 0, array).astype(np.float32)
