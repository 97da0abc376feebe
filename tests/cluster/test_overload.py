"""These tests measure latency and throughput: run them on an idle cluster."""

import math
import os
from concurrent.futures import ThreadPoolExecutor, wait
from statistics import median

import pytest

from tests.cluster.deployment import ONLINE_ROLES

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.timeout(1800),
    pytest.mark.usefixtures("trained_model"),
]

LOAD_SECONDS = int(os.environ.get("TEST_LOAD_SECONDS", "30"))
SOAK_SECONDS = int(os.environ.get("TEST_SOAK_SECONDS", "0"))
# The fraction of capacity at which requests by id and by audio are sent, concurrently.
SOAK_LOAD_FRACTION = 0.25
# Half of each deadline in loadtest/, which an unbounded queue would soon reach.
MAX_LATENCY_MS = {"id": 5000, "audio": 15_000}


def measure_memory(deployment, field):
    return {role: deployment.measure_memory_mib(role, field) for role in ONLINE_ROLES}


def measure_capacity(client_pod, music, request_kind):
    """Return successful responses per second, after a warm-up."""
    for seconds in 2, LOAD_SECONDS:
        result = client_pod.run_load_test(
            f"--by={request_kind}", f"--seconds={seconds}", *music.query_paths
        )
    return result["answers_per_second"]


def assert_memory_stable(before, after):
    print("MiB before:", before, "after:", after)
    assert {role: size for role, size in after.items() if size > 1.1 * before[role] + 8} == {}


@pytest.mark.parametrize("request_kind", ["id", "audio"])
def test_gateway_sheds_five_times_its_capacity_and_recovers(
    deployment, client_pod, music, request_kind
):
    def run_load(*options):
        return client_pod.run_load_test(
            f"--by={request_kind}", f"--seconds={LOAD_SECONDS}", *options, *music.query_paths
        )

    restart_counts = deployment.get_restart_counts()
    capacity = measure_capacity(client_pod, music, request_kind)
    memory_samples = []
    # The first overload starts every thread and fills every queue; the second must add no memory.
    for _ in range(2):
        overload_summary = run_load(f"--rps={math.ceil(5 * capacity)}")
        memory_samples.append(measure_memory(deployment, "VmHWM"))
        assert set(overload_summary["statuses"]) == {"OK", "ResourceExhausted"}
        assert overload_summary["max_ms"] < MAX_LATENCY_MS[request_kind]
    assert_memory_stable(*memory_samples)

    recovery_summary = run_load(f"--calls={math.ceil(capacity * LOAD_SECONDS)}")
    assert set(recovery_summary["statuses"]) == {"OK"}
    assert recovery_summary["answers_per_second"] > 0.7 * capacity
    assert deployment.get_restart_counts() == restart_counts


@pytest.mark.skipif(not SOAK_SECONDS, reason="set TEST_SOAK_SECONDS=600")
@pytest.mark.timeout(SOAK_SECONDS + 1800)
def test_memory_is_stable_during_soak(deployment, client_pod, music):
    restart_counts, memory_samples = deployment.get_restart_counts(), []
    rates = {
        request_kind: math.ceil(
            SOAK_LOAD_FRACTION * measure_capacity(client_pod, music, request_kind)
        )
        for request_kind in ("id", "audio")
    }
    options = f"--seconds={SOAK_SECONDS}", *music.query_paths
    with ThreadPoolExecutor() as executor:
        futures = [
            executor.submit(
                client_pod.run_load_test, f"--by={request_kind}", f"--rps={rate}", *options
            )
            for request_kind, rate in rates.items()
        ]
        while wait(futures, SOAK_SECONDS / 30).not_done:
            memory_samples.append(measure_memory(deployment, "VmRSS"))

    # The first fifth is the warm-up.
    window_size = math.ceil(len(memory_samples) / 5)
    early, late = (
        {role: median(sample[role] for sample in window) for role in ONLINE_ROLES}
        for window in (memory_samples[window_size : 2 * window_size], memory_samples[-window_size:])
    )
    assert_memory_stable(early, late)
    for future, rate in zip(futures, rates.values(), strict=True):
        assert future.result()["statuses"]["OK"] == rate * SOAK_SECONDS
    assert deployment.get_restart_counts() == restart_counts
