"""What the fork server loads once for all workers: their imports and Pegasos' machine code."""

import gc

import numpy as np
import pytest  # noqa: F401

import tests.common.mapreduce.kafka.forked_process
import tests.common.mapreduce.kafka.jobs  # noqa: F401
import timbrel.common.mapreduce.kafka.runner
import timbrel.common.mapreduce.kafka.worker
import timbrel.jobs.registry  # noqa: F401
from timbrel.concept.pmcd import fit_pair

fit_pair(
    {"iterations": np.array(1), "seed": np.array(0)},
    0,
    [{"samples": np.eye(2, dtype=np.float32), "is_first": np.array([True, False])}],
)
gc.freeze()
