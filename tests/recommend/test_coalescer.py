from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import monotonic

import pytest

from tests.support.errors import assert_raises_reason
from tests.support.servers import wait_until
from timbrel import Reason, TimbrelError
from timbrel.common.runtime.call_context import CallContext, current_call
from timbrel.recommend import coalescer as module
from timbrel.recommend.coalescer import Coalescer


class BlockedCoalescer:
    """The batch of item 0 runs until `release` is set. A batch of several raises `error`."""

    def __init__(self, threads):
        self.coalescer, self.threads, self.release = Coalescer(), threads, Event()
        self.batches, self.error = [], None
        threads.submit(self.submit_item, 0)
        wait_until(lambda: self.batches)

    def submit_item(self, item, key="key"):
        return self.coalescer.submit_item(key, item, self.run_batch)

    def run_batch(self, items):
        self.batches.append(list(items))
        if items == [0]:
            assert self.release.wait(60)
        if self.error and len(items) > 1:
            raise self.error
        return [10 * item for item in items]

    def queue_items(self, *items):
        futures = []
        for item in items:
            futures.append(self.threads.submit(self.submit_item, item))
            wait_until(lambda item=item: item in self.coalescer._latest["key"].items)
        return futures


@pytest.fixture
def blocked(monkeypatch):
    monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 60)
    with ThreadPoolExecutor(8) as threads:
        yield (result := BlockedCoalescer(threads))
        result.release.set()


def test_submit_item_merges_waiting_calls_up_to_the_limit(blocked, monkeypatch):
    monkeypatch.setattr(module, "MAX_BATCH_CALLS", 3)
    futures = blocked.queue_items(1, 2, 3, 4)
    assert blocked.submit_item(5, key="other") == 50
    blocked.release.set()
    assert [future.result() for future in futures] == [10, 20, 30, 40]
    assert blocked.batches == [[0], [5], [1, 2, 3], [4]]


def test_submit_item_does_not_wait_for_a_stalled_batch(blocked, monkeypatch):
    monkeypatch.setattr(module, "MAX_WAIT_SECONDS", 0.001)
    assert blocked.submit_item(1) == 10


@pytest.mark.parametrize("reason", [Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED, Reason.CANCELLED])
def test_submit_item_shares_an_error_unless_it_is_the_first_callers(blocked, reason):
    blocked.error = TimbrelError(reason, "Failed.")
    first, second = blocked.queue_items(1, 2)
    blocked.release.set()
    assert first.exception().reason == reason
    if reason == Reason.UNAVAILABLE:
        assert second.exception().reason == reason
    else:
        assert second.result() == 20


def test_submit_item_keeps_the_deadline_of_a_waiting_call(blocked):
    blocked.queue_items(1)
    with (
        current_call.set(CallContext(deadline=monotonic() + 0.01)),
        assert_raises_reason(Reason.DEADLINE_EXCEEDED),
    ):
        blocked.submit_item(2)
