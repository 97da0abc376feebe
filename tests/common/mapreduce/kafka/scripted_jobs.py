"""Small jobs whose splits script their faults. A worker's child process imports only these."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from timbrel.common.core.arrays import decode_json_array, encode_json_array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.mapreduce.job import Job


def emit_rows(context, split):
    for key, number in split["rows"]:
        yield key, {"numbers": np.full(context.get("width", 1), number)}


def concatenate_values(context, key, values):
    return {"numbers": np.concatenate([value["numbers"] for value in values])}


def count_values(context, key, values):
    return {"count": np.array(len(values))}


def create_action_split(action, argument=""):
    return {"action": encode_json_array([action, str(argument)])}


def run_scripted_action(context, split):
    action, argument = decode_json_array(split["action"])
    if action == "raise":
        raise ValueError(argument)
    if action == "raise reason":
        raise TimbrelError(Reason[argument], "Scripted failure.")
    if action == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if action == "kill the worker":
        os.kill(os.getppid(), signal.SIGKILL)
    if action == "raise once" and not Path(argument).exists():
        Path(argument).touch()
        raise ValueError
    if action in ("wait for", "pass first"):
        start_log = Path(f"{argument}.starts")
        is_first = action == "pass first" and not start_log.exists()
        with start_log.open("a") as file:
            print(os.getpid(), file=file)
        while not (is_first or Path(argument).exists()):
            time.sleep(0.02)
    yield 0, split


def run_first_scripted_action(context, key, values):
    return next(run_scripted_action(context, values[0]))[1]


def forward_split(context, split):
    yield 0, split


GATHER = Job("gather", emit_rows, concatenate_values)
COUNT = Job("count", emit_rows, count_values)
SCRIPTED_MAP = Job("scripted-map", run_scripted_action)
SCRIPTED_REDUCE = Job("scripted-reduce", forward_split, run_first_scripted_action)
SCRIPTED_JOBS = (GATHER, COUNT, SCRIPTED_MAP, SCRIPTED_REDUCE)
