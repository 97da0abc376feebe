import os

import numpy as np

from tests.support.errors import assert_raises_reason
from timbrel.common.core.errors import Reason
from timbrel.common.mapreduce.job import Job


def map_by_parity(context, split):
    if split["number"] < 0:
        os.abort()
    yield int(split["number"] % 2), split


def gather_values(context, key, values):
    return {"number": np.array([value["number"] for value in values])}


GATHER = Job("gather", map_by_parity, gather_values)


def create_splits(*values):
    return [{"number": np.array(value)} for value in values]


def test_run_passes_values_to_reduce_in_split_order(runner):
    results = dict(runner.run(GATHER, {}, create_splits(*range(20))))
    assert results[1]["number"].tolist() == list(range(1, 20, 2))


def map_by_value(context, split):
    for number in range(split["number"]):
        yield number, {"number": np.array(number)}


def test_run_reduces_each_of_many_keys_once(runner):
    pairs = runner.run(Job("keys", map_by_value, gather_values), {}, create_splits(101, 101))
    actual = sorted((key, value["number"].tolist()) for key, value in pairs)
    assert actual == [(key, [key, key]) for key in range(101)]


def test_run_yields_nothing_for_no_splits(runner):
    assert list(runner.run(GATHER, {}, [])) == []


def test_run_fails_with_the_cause_of_a_crash_and_the_next_run_succeeds(runner):
    with assert_raises_reason(Reason.JOB_FAILED, "crashed"):
        list(runner.run(GATHER, {}, create_splits(1, -1)))
    assert len(list(runner.run(GATHER, {}, create_splits(1, 2)))) == 2


def test_run_reports_progress_up_to_the_total(runner):
    progress_calls = []
    list(
        runner.run(
            GATHER, {}, create_splits(1, 2, 3), lambda *arguments: progress_calls.append(arguments)
        )
    )
    assert ("gather: map", 3, 3) in progress_calls
    assert progress_calls[-1] == ("gather: reduce", 2, 2)
