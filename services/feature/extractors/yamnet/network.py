"""YAMNet's 8-bit network. LiteRT runs it up to the embedding, and NumPy applies the last layer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from timbrel.common.core.arrays import Array

EMBEDDING_TENSOR = b"tower0/network/layer28/reduce_mean"
WEIGHTS_TENSOR = b"tower0/network/layer29/fc/MatMul"
BIASES_TENSOR = b"network/layer29/fc/biases"


class Outputs(NamedTuple):
    embedding: Array  # (windows, 1024), non-negative.
    tags: Array  # (windows, 521) probabilities.


class Network:
    """The file's own output rounds logits to steps of 0.35, and probabilities below 0.002 to 0."""

    window_samples = 15_600  # 0.975 s at 16 kHz.

    def __init__(self, path: Path) -> None:
        content = bytearray(path.read_bytes())
        model = Model.GetRootAs(content)
        graph = model.Subgraphs(0)
        tensors = [graph.Tensors(index) for index in range(graph.TensorsLength())]
        indices = {tensor.Name(): index for index, tensor in enumerate(tensors)}

        def read_constant(name: bytes, dtype: str) -> Array:
            tensor = tensors[indices[name]]
            values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(dtype)
            return _dequantise_values(values.reshape(tensor.ShapeAsNumpy()), tensor)

        self._weights = read_constant(WEIGHTS_TENSOR, "i1").T
        self._biases = read_constant(BIASES_TENSOR, "<i4")
        self._embedding_tensor = tensors[indices[EMBEDDING_TENSOR]]
        # This array is a view of `content`, so the assignment replaces the graph's output.
        graph.OutputsAsNumpy()[0] = self._output_index = indices[EMBEDDING_TENSOR]
        self._input_index = graph.Inputs(0)
        # LiteRT prints "INFO: Created TensorFlow Lite XNNPACK delegate", and has no option for it.
        with _discard_stderr():
            self._interpreter: Any = Interpreter(model_content=bytes(content), num_threads=1)
            self._interpreter.allocate_tensors()
        self._lock = Lock()

    def __call__(self, windows: Array) -> Outputs:
        """`windows` is float32, with the shape (windows, window_samples)."""
        with self._lock:
            quantised = np.stack([self._embed_window(window) for window in windows])
        embedding = _dequantise_values(quantised, self._embedding_tensor)
        logits = embedding @ self._weights + self._biases
        return Outputs(embedding, np.exp(-np.logaddexp(0, -logits)))

    def _embed_window(self, window: Array) -> Array:
        self._interpreter.set_tensor(self._input_index, window)
        self._interpreter.invoke()
        embedding: Array = self._interpreter.get_tensor(self._output_index).ravel()
        return embedding


def _dequantise_values(values: Array, tensor: Any) -> Array:
    """Return float32. `tensor` has one scale and zero point, or one for each row."""
    quantisation = tensor.Quantization()
    offsets = values.T - quantisation.ZeroPointAsNumpy()
    result: Array = (offsets.astype(np.float32) * quantisation.ScaleAsNumpy()).T
    return result


@contextmanager
def _discard_stderr() -> Iterator[None]:
    """Redirect the file descriptor, since native code does not use `sys.stderr`."""
    with open(os.devnull, "wb") as null_file, open(os.dup(2), "wb") as original_file:
        os.dup2(null_file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original_file.fileno(), 2)
