"""The Runner's contract: order, streaming, progress, cancelling, resuming and failing."""

import re
import time
from contextlib import closing

import numpy as np
import pytest
from kafka import TopicPartition
from prometheus_client import REGISTRY

from tests.common.mapreduce.kafka.harness import TIMEOUT_SECONDS, KafkaJobHarness
from tests.common.mapreduce.kafka.jobs import REAL_JOBS, serialise_arrays
from tests.common.mapreduce.kafka.scripted_jobs import (
    GATHER,
    SCRIPTED_MAP,
    SCRIPTED_REDUCE,
    create_action_split,
)
from tests.support.errors import assert_raises_reason
from tests.support.servers import S3Server, wait_until
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.mapreduce.job import Job
from timbrel.common.mapreduce.kafka import coordinator
from timbrel.common.mapreduce.kafka.runner import KafkaRunnerFactory

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def shared_harness(broker, tmp_path_factory):
    with closing(KafkaJobHarness(broker, tmp_path_factory.mktemp("shared_harness"))) as harness:
        harness.start_worker("mapper")
        harness.start_worker("reducer")
        yield harness


def create_row_split(*pairs):
    return {"rows": np.array(pairs, np.int64).reshape(-1, 2)}


def get_task_lag(role):
    return REGISTRY.get_sample_value("timbrel_task_lag", {"role": role})


def test_run_orders_values_by_split_and_then_by_emission(shared_harness, pool):
    splits = [
        create_row_split((-3, 3 * index), (2**62, index), (-3, 3 * index + 1), (-3, 3 * index + 2))
        for index in range(20)
    ]
    splits.insert(4, create_row_split())
    results = dict(shared_harness.run_job(GATHER, splits))
    assert results[-3]["numbers"].tolist() == list(range(60))
    assert results[-3]["numbers"].flags.writeable
    assert {key: serialise_arrays(value["numbers"]) for key, value in results.items()} == {
        key: serialise_arrays(value["numbers"]) for key, value in pool.run(GATHER, {}, splits)
    }


@pytest.mark.parametrize("splits", [[], [create_row_split()]])
def test_run_yields_nothing_for_empty_input(shared_harness, splits):
    assert shared_harness.run_job(GATHER, splits) == []
    assert shared_harness.blobs.list_keys("runs") == []


@pytest.mark.parametrize("job", [SCRIPTED_MAP, SCRIPTED_REDUCE])
@pytest.mark.parametrize(
    ("split", "reason", "message"),
    [
        (
            create_action_split("raise", "no tempo in caf\udce9"),
            Reason.JOB_FAILED,
            "ValueError: no tempo in caf?",
        ),
        (create_action_split("raise reason", "BAD_VECTOR"), Reason.BAD_VECTOR, "Scripted failure."),
        (
            create_action_split("raise reason", "STORAGE_FAILED"),
            Reason.STORAGE_FAILED,
            "failed 3 times",
        ),
    ],
)
def test_run_fails_with_its_task_and_the_next_run_succeeds(
    shared_harness, job, split, reason, message
):
    with assert_raises_reason(reason, re.escape(message)):
        shared_harness.run_job(job, [split])
    assert shared_harness.blobs.list_keys("runs") == []
    assert len(shared_harness.run_job(job, [create_action_split("pass")])) == 1


def test_run_fails_if_a_task_crashes_its_process(shared_harness):
    with assert_raises_reason(Reason.JOB_FAILED, r"crashed \(Killed"):
        shared_harness.run_job(SCRIPTED_MAP, [create_action_split("crash")])


def test_run_retries_a_task_that_fails_once(shared_harness, tmp_path):
    assert (
        len(
            shared_harness.run_job(
                SCRIPTED_MAP, [create_action_split("raise once", tmp_path / "raised")]
            )
        )
        == 1
    )
    assert (tmp_path / "raised").exists()


def test_run_rejects_an_unregistered_job(shared_harness):
    with assert_raises_reason(Reason.JOB_FAILED, r"'os\.system' is not registered"):
        shared_harness.run_job(Job("os.system", print), [create_action_split("pass")])


def test_run_yields_results_as_tasks_finish_and_is_cancelled_by_close(shared_harness, tmp_path):
    # The first task to start finishes. The others block on `signal_path`.
    signal_path = tmp_path / "signal"
    results = shared_harness.runner.run(
        SCRIPTED_MAP, {}, [create_action_split("pass first", signal_path)] * 4
    )
    assert next(results)[0] == 0
    assert get_task_lag("mapper") == 3
    results.close()
    assert get_task_lag("mapper") == 0
    assert len(shared_harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 8)) == 8
    assert shared_harness.blobs.list_keys("runs") == []


def test_run_reports_progress_without_workers_and_the_callback_can_cancel(harness):
    progress_calls = []

    def record_progress(*status):
        progress_calls.append((time.monotonic(), status, get_task_lag("mapper")))
        if progress_calls[-1][0] - progress_calls[0][0] > 1 and get_task_lag("mapper"):
            raise TimbrelError(Reason.CANCELLED, "The test cancelled the run.")

    with assert_raises_reason(Reason.CANCELLED):
        harness.submit_job(SCRIPTED_MAP, [create_action_split("pass")] * 5, record_progress).result(
            TIMEOUT_SECONDS
        )
    assert len(progress_calls) > 3
    assert progress_calls[-1][1:] == (("scripted-map: map", 0, 5), 5)
    assert harness.blobs.list_keys("runs") == []


@pytest.mark.parametrize("is_same_input", [True, False])
def test_create_runner_resumes_the_run_of_a_closed_factory(shared_harness, tmp_path, is_same_input):
    def run_resumable_job(splits, progress):
        factory = KafkaRunnerFactory(shared_harness.settings, shared_harness.blobs)
        results = factory.create_runner("../any id").run(
            SCRIPTED_MAP, {}, splits, lambda *_: progress(factory)
        )
        with closing(factory):
            return list(results)

    def close_after_first_report(factory):
        if any("reports" in key for key in shared_harness.blobs.list_keys("runs")):
            factory.close()

    signal_path, start_log = tmp_path / "signal", tmp_path / "signal.starts"
    splits = [create_action_split("pass first", signal_path)] * 2
    with assert_raises_reason(Reason.UNAVAILABLE, "shutting down"):
        run_resumable_job(splits, close_after_first_report)
    wait_until(lambda: len(start_log.read_text().split()) == 2)
    signal_path.touch()
    splits += [] if is_same_input else [create_action_split("pass")]
    assert len(run_resumable_job(splits, id)) == len(splits)
    assert len(start_log.read_text().split()) == (2 if is_same_input else 4)
    assert shared_harness.blobs.list_keys("runs") == []


@pytest.mark.parametrize("loss", ["retention", "topic", "blobs"])
def test_run_fails_if_shuffle_data_is_lost(harness, monkeypatch, loss):
    monkeypatch.setattr(coordinator, "REPUBLISH_SECONDS", 1)
    harness.start_worker("mapper")
    future = harness.submit_job(GATHER, [create_row_split((0, number)) for number in range(3)])
    wait_until(lambda: get_task_lag("reducer") == 1)
    with harness.open_admin_client() as admin:
        if loss == "retention":
            admin.delete_records({TopicPartition(harness.get_topic_name("shuffle"), 0): 1})
        elif loss == "topic":
            admin.delete_topics([harness.get_topic_name("shuffle")])
        else:
            harness.blobs.delete("runs")
    harness.start_worker("reducer")
    with assert_raises_reason(Reason.SHUFFLE_DATA_LOST):
        future.result(TIMEOUT_SECONDS)


def test_run_republishes_lost_tasks(harness, monkeypatch):
    monkeypatch.setattr(coordinator, "REPUBLISH_SECONDS", 1)
    published = []
    publish_tasks = coordinator.Coordinator._publish_tasks

    def publish_and_delete_topic(self, role, tasks):
        published.append(publish_tasks(self, role, tasks))
        if published.count(True) == 1:
            with harness.open_admin_client() as admin:
                admin.delete_topics([harness.get_topic_name("mapper")])
            harness.start_worker("mapper")
        return published[-1]

    monkeypatch.setattr(coordinator.Coordinator, "_publish_tasks", publish_and_delete_topic)
    assert len(harness.run_job(SCRIPTED_MAP, [create_action_split("pass")] * 3)) == 3


@pytest.mark.s3
def test_run_works_with_an_s3_blob_store(broker, tmp_path, monkeypatch, expected):
    with S3Server(tmp_path) as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        with closing(KafkaJobHarness(broker, tmp_path, blobs=f"{s3.address}/prefix")) as harness:
            harness.start_worker("mapper")
            harness.start_worker("reducer")
            assert [run_job(harness.runner) for run_job in REAL_JOBS] == expected
            assert harness.blobs.list_keys("") == []
