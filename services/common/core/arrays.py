"""Array types, and their serialised forms in jobs, messages and the catalog."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timbrel.v1 import arrays_pb2

Array = NDArray[Any]
Arrays = dict[str, Array]


def pack_arrays(arrays: Arrays) -> bytes:
    message = arrays_pb2.Arrays()
    for name, array in arrays.items():
        message.arrays.add(
            name=name, dtype=array.dtype.str, shape=array.shape, data=array.tobytes()
        )
    return message.SerializeToString()


def unpack_arrays(packed: bytes) -> Arrays:
    """Return read-only arrays. `frombuffer` refuses object arrays, so nothing is unpickled."""
    return {
        array.name: np.frombuffer(array.data, array.dtype).reshape(tuple(array.shape))
        for array in arrays_pb2.Arrays.FromString(packed).arrays
    }


def encode_json_array(value: Any) -> Array:
    """Return `value` as JSON in a byte array, so that it can be an item of `Arrays`."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode_json_array(array: Array) -> Any:
    return json.loads(array.tobytes())


def encode_vector(vector: Array) -> bytes:
    """Return the values as little-endian float32, in row-major order."""
    return vector.astype("<f4").tobytes()


def decode_vector(packed: bytes) -> Array:
    return np.frombuffer(packed, "<f4")
