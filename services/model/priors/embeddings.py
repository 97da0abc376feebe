"""MiniLM's embeddings of tags, cached on disk so that the network is rarely loaded."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.settings import Settings
from timbrel.common.storage.atomic_file import write_atomically
from timbrel.model.encoders import fetch_encoder_files

# Change the number with the network, the prompt or `_RECORD`.
CACHE_FILE_NAME = "tag-embeddings-1.npy"
MAX_TEXT_BYTES = 64
_MAX_CACHED_TEXTS = 50_000
_BATCH_TEXTS = 64
# `is_fragmented` is true if a word of the text is missing from the tokenizer's vocabulary.
_RECORD = np.dtype([("text", f"S{MAX_TEXT_BYTES}"), ("vector", "<f2", 384), ("is_fragmented", "?")])


def embed_texts(texts: Sequence[str], settings: Settings) -> tuple[Array, Array]:
    """Return float32 unit vectors, (texts, 384), and whether each text is fragmented, (texts,).

    Each text has at most MAX_TEXT_BYTES in UTF-8. Raise ENCODER_UNAVAILABLE if one is not cached
    and MiniLM cannot be had.
    """
    path = Path(settings.cache, CACHE_FILE_NAME)
    records = _read_cache(path)
    keys = [text.encode() for text in texts]
    if missing_keys := sorted(set(keys).difference(records["text"].tolist())):
        if len(records) > _MAX_CACHED_TEXTS:
            records = records[np.isin(records["text"], keys)]
        records = np.concatenate([records, _compute_records(missing_keys, settings)])
        # Of two concurrent writers the last wins, which only costs the other a recomputation.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as file:
                np.save(file, records, allow_pickle=False)
    rows_by_key = {key: row for row, key in enumerate(records["text"].tolist())}
    selected = records[[rows_by_key[key] for key in keys]]
    return selected["vector"].astype(np.float32), selected["is_fragmented"]


def _read_cache(path: Path) -> Array:
    """Return the cached records, or none if the file is missing or damaged."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        records = np.lib.format.read_array(file)
        if records.dtype == _RECORD:
            return records
    return np.empty(0, _RECORD)


def _compute_records(keys: Sequence[bytes], settings: Settings) -> Array:
    paths = fetch_encoder_files("minilm", settings)
    tokenizer, session = _load_network(paths["tokenizer.json"], paths["model.onnx"])
    # The suffix selects a word's musical sense: `metal`, `house`, `swing`.
    encodings = tokenizer.encode_batch([f"{key.decode()} music" for key in keys], padding=None)
    records = np.empty(len(keys), _RECORD)
    records["text"] = keys
    # The other three tokens are [CLS], the suffix and [SEP].
    records["is_fragmented"] = [
        len(encoding) > len(key.split()) + 3 for key, encoding in zip(keys, encodings, strict=True)
    ]
    # A batch holds texts of one length, so that none is padded.
    order = sorted(range(len(keys)), key=lambda row: len(encodings[row]))
    for _, group in groupby(order, key=lambda row: len(encodings[row])):
        for rows in batched(group, _BATCH_TEXTS, strict=False):
            ids = np.array([encodings[row].ids for row in rows], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vectors = session.run(["last_hidden_state"], inputs)[0].mean(axis=1)
            records["vector"][list(rows)] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return records


def _load_network(tokenizer_path: Path, model_path: Path) -> tuple[Any, Any]:
    """Return the tokenizer and the session. Neither is kept, since a server rarely needs them."""
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])
    return Tokenizer.from_file(tokenizer_path).compile(), session
