"""Whichever process fails, PMCD's and POCO-AIM's results equal the process pool's, bit for bit."""

import signal
import threading

import psutil
import pytest
from prometheus_client import REGISTRY

from tests.common.mapreduce.kafka.harness import (
    PARTITION_COUNT,
    TIMEOUT_SECONDS,
    get_other_role,
    wait_for_results,
)
from tests.common.mapreduce.kafka.jobs import REAL_JOBS, SPLIT_COUNT, run_pmcd, run_poco
from tests.support.servers import wait_until

pytestmark = pytest.mark.kafka
for_each_role = pytest.mark.parametrize("role", ["mapper", "reducer"])


def get_kafka_health():
    return REGISTRY.get_sample_value("timbrel_dependency_up", {"dependency": "kafka"})


def restart_worker_until_done(harness, futures, role, **faults):
    """Restart the worker whenever it exits until `futures` are done. Return the exit statuses."""
    workers = [harness.start_worker(role, **faults)]

    def is_done():
        if workers[-1].poll() is not None:
            workers.append(harness.start_worker(role, **faults))
        return all(future.done() for future in futures)

    wait_until(is_done, TIMEOUT_SECONDS)
    return [worker.poll() for worker in workers[:-1]]


@for_each_role
@pytest.mark.parametrize(
    "point", ["before output", "during output", "after output", "before commit"]
)
def test_run_survives_a_worker_killed_in_each_job(harness, expected, role, point):
    harness.start_worker(get_other_role(role))
    futures = harness.submit_real_jobs()
    faults = {"point": point, "signal": signal.SIGKILL, "chunk_bytes": 500}
    assert restart_worker_until_done(harness, futures, role, **faults) == [-signal.SIGKILL] * 2
    assert wait_for_results(futures) == expected
    assert harness.blobs.list_keys("runs") == []


def test_receive_pairs_is_wrong_without_the_winning_attempt_filter(harness, expected):
    harness.start_worker("reducer", every_attempt_wins=True)
    future = harness.executor.submit(run_poco, harness.runner)
    faults = {"point": "after output", "signal": signal.SIGKILL}
    assert restart_worker_until_done(harness, [future], "mapper", **faults) == [-signal.SIGKILL]
    assert future.result() != expected[1]


@for_each_role
def test_run_survives_a_frozen_worker_that_resumes_after_its_task_was_redone(
    harness, expected, role
):
    point = "during output" if role == "mapper" else "before output"
    faults = {"point": point, "signal": signal.SIGSTOP, "chunk_bytes": 500}
    workers = [harness.start_worker(role, **faults) for _ in range(2)]
    harness.start_worker(get_other_role(role))
    resumed_workers = []

    def resume_worker(worker):
        ended_count = worker.count_outcome("skipped") + worker.count_outcome("done")
        worker.send_signal(signal.SIGCONT)
        wait_until(
            lambda: worker.count_outcome("skipped") + worker.count_outcome("done") > ended_count
        )
        resumed_workers.append(worker)

    def resume_workers_after_stage(stage, done, total):
        if done == total and stage.endswith("map") == (role == "mapper"):
            for worker in workers:
                if psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED:
                    resume_worker(worker)

    assert [
        run_job(harness.runner, resume_workers_after_stage) for run_job in REAL_JOBS
    ] == expected
    assert len(resumed_workers) == 2


# Four workers finish one task each, which must be fewer than a stage has.
@pytest.mark.parametrize("harness", [{"kafka_partitions": 8}], indirect=True, ids=["8 partitions"])
@for_each_role
def test_run_survives_scaling_to_1_4_0_and_2_workers(harness, expected, role):
    harness.start_worker(get_other_role(role))
    futures = harness.submit_real_jobs()
    workers = [harness.start_worker(role, block_after=1)]
    wait_until(lambda: workers[0].count_outcome("done"))
    workers += [harness.start_worker(role, block_after=1) for _ in range(3)]
    wait_until(lambda: harness.count_members(role) == 4)
    wait_until(lambda: sum(worker.count_outcome("done") for worker in workers) > 1)
    for worker in workers:
        worker.stop_gracefully()
    wait_until(lambda: harness.count_members(role) == 0)
    assert not any(future.done() for future in futures)
    for _ in range(2):
        harness.start_worker(role)
    assert wait_for_results(futures) == expected


def test_run_survives_a_broker_restart(harness, broker, expected):
    mapper = harness.start_worker("mapper", block_after=SPLIT_COUNT + 3)
    futures = harness.submit_real_jobs()
    wait_until(lambda: mapper.count_outcome("done") == SPLIT_COUNT + 3)
    broker.stop()
    try:
        # One worker sends to no broker, one starts with none, and so does a third job.
        harness.unblock_workers()
        reducer = harness.start_worker("reducer")
        stages = []
        late_future = harness.executor.submit(
            run_poco, harness.runner, lambda stage, *_: stages.append(stage)
        )
        wait_until(lambda: "dependency kafka failed" in reducer.log_path.read_text())
        # Progress is reported throughout the outage.
        wait_until(lambda: stages.count("poco-aim: map (waiting for Kafka)") > 5)
        assert get_kafka_health() == 0
    finally:
        broker.start()
    assert wait_for_results([*futures, late_future]) == [*expected, expected[1]]
    assert mapper.poll() is reducer.poll() is None
    assert get_kafka_health() == 1


@for_each_role
def test_run_resumes_after_the_coordinator_is_killed(harness, expected, role):
    coordinator = harness.start_module("coordinator_process")
    done_count = PARTITION_COUNT - 1  # Too few for either run to end and be deleted.
    workers = {
        role: harness.start_worker(role, block_after=done_count),
        get_other_role(role): harness.start_worker(get_other_role(role)),
    }
    wait_until(lambda: workers[role].count_outcome("done") == done_count)
    coordinator.kill()
    coordinator.wait()
    runner = harness.runner_factory.create_runner("job 1")
    futures = [harness.executor.submit(run_job, runner) for run_job in REAL_JOBS]
    harness.unblock_workers()
    assert wait_for_results(futures) == expected
    for worker in workers.values():
        worker.stop_gracefully()
    assert workers["mapper"].count_outcome("done") == 2 * SPLIT_COUNT
    assert workers["reducer"].count_outcome("done") == 2 * PARTITION_COUNT
    assert harness.blobs.list_keys("runs") == []


def test_receive_pairs_drops_duplicate_chunks_of_concurrent_jobs(harness, expected):
    map_barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    thread_state = threading.local()

    def wait_for_both_map_stages(stage, done, total):
        if stage.endswith("reduce") and not vars(thread_state):
            thread_state.arrival_index = map_barrier.wait()

    for role in "mapper", "mapper", "reducer":
        harness.start_worker(role, duplicate_chunks=True, chunk_bytes=500)
    futures = [
        harness.executor.submit(run_job, harness.runner, wait_for_both_map_stages)
        for run_job in REAL_JOBS
    ]
    assert wait_for_results(futures) == expected


def test_shuffle_transfers_keys_above_1_mb(harness, pool):
    mapper = harness.start_worker("mapper", child_process=True)
    harness.start_worker("reducer", child_process=True)
    # About 45 songs of each split go to each pair, with 32 kB each.
    assert run_pmcd(harness.runner, dimensions=16_000) == run_pmcd(pool, dimensions=16_000)
    mapper.stop_gracefully()
    metrics = (harness.directory / f"{mapper.pid}.prom").read_text()
    shuffled_bytes = metrics.partition('timbrel_shuffled_bytes_total{name="pmcd"} ')[2].split()[0]
    assert float(shuffled_bytes) > 9 * (SPLIT_COUNT - 1) * 2**20
    assert (
        f'timbrel_tasks_total{{name="pmcd",outcome="done",role="mapper"}} {SPLIT_COUNT}.0'
        in metrics
    )
    assert f'timbrel_task_seconds_count{{name="pmcd",role="mapper"}} {SPLIT_COUNT}.0' in metrics
