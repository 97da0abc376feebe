"""The original musicnn, as a peer: one thread, its session loaded once.

It needs its own environment, which docs/features.md describes. For each file named on standard
input it prints a JSON line: the outputs averaged over patches, and the CPU seconds from file to
tags. The first file also pays for librosa's lazy imports, so leave it out of a comparison.

    ls *.mp3 | python benchmarks/musicnn_original.py [MSD|MTT]
"""

import json
import os
import sys
import time
from pathlib import Path

# These are read when the libraries load.
os.environ.update(
    OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1", TF_CPP_MIN_LOG_LEVEL="3"
)

import numpy as np
import tensorflow.compat.v1 as tf
from musicnn import configuration, extractor, models

PATCH_FRAMES = 187
TAG_COUNT = 50


def main(network: str = "MSD") -> None:
    model = f"{network}_musicnn"
    with tf.name_scope("model"):
        placeholder = tf.placeholder(tf.float32, [None, PATCH_FRAMES, configuration.N_MELS])
        training = tf.placeholder(tf.bool)
        logits, *_, means, maxima, embedding = models.define_model(
            placeholder, training, model, TAG_COUNT
        )
        outputs = {
            "tags": tf.nn.sigmoid(logits),
            "embedding": embedding,
            "pooled": tf.concat([means, maxima], 1),
        }
    threads = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    session = tf.Session(config=threads)
    tf.train.Saver().restore(session, f"{Path(models.__file__).parent / model}/")

    for line in sys.stdin:
        path = line.rstrip("\n")
        start_time = time.process_time()
        patches, _ = extractor.batch_data(path, PATCH_FRAMES, PATCH_FRAMES)
        decoding_seconds = time.process_time() - start_time
        # The original runs one patch at a time.
        rows = [
            session.run(outputs, {placeholder: patch[None], training: False}) for patch in patches
        ]
        result = {name: np.mean([row[name][0] for row in rows], axis=0) for name in outputs}
        seconds = time.process_time() - start_time
        lists = {name: values.tolist() for name, values in result.items()}
        record = {"source": path, "cpu_seconds": seconds, "patches": len(patches), **lists}
        record["decoding_seconds"] = decoding_seconds
        print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
