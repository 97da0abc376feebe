from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from tests.support.errors import assert_raises_reason
from tests.support.servers import wait_until
from timbrel import Reason
from timbrel.common.rpc import call_queue


@pytest.fixture
def queue(monkeypatch):
    """A queue whose only slot is taken, with room for two waiters."""
    monkeypatch.setattr(call_queue, "MAX_CALLS", 1)
    monkeypatch.setattr(call_queue, "MAX_QUEUED_CALLS", 2)
    monkeypatch.setattr(call_queue, "MAX_QUEUE_SECONDS", 60)
    queue = call_queue.CallQueue()
    queue.acquire_slot(0)
    return queue


def get_queue_depth():
    return REGISTRY.get_sample_value("timbrel_queue_depth")


def test_call_queue_is_fifo_and_bounded(queue):
    wait_count = REGISTRY.get_sample_value("timbrel_queue_wait_seconds_count")
    with ThreadPoolExecutor() as executor:
        futures = []
        for _ in range(2):
            futures.append(executor.submit(queue.acquire_slot, 60))
            wait_until(lambda: get_queue_depth() == len(futures))
        with assert_raises_reason(Reason.OVERLOADED):
            queue.acquire_slot(60)
        for future in futures:
            assert not future.done()
            queue.release_slot()
            future.result()
    assert get_queue_depth() == 0
    assert REGISTRY.get_sample_value("timbrel_queue_wait_seconds_count") == wait_count + 2


@pytest.mark.parametrize(("timeout", "max_queue_seconds"), [(0.01, 600), (600, 0.01)])
def test_call_queue_loses_no_slot_to_an_expired_waiter(
    queue, monkeypatch, timeout, max_queue_seconds
):
    monkeypatch.setattr(call_queue, "MAX_QUEUE_SECONDS", max_queue_seconds)
    with assert_raises_reason(Reason.OVERLOADED):
        queue.acquire_slot(timeout)
    assert get_queue_depth() == 0
    queue.release_slot()
    queue.acquire_slot(0)
