import os
import time
import weakref

import pytest

from timbrel.common.runtime.process_pool import ProcessPool, WorkerDiedError


@pytest.fixture
def pool():
    with ProcessPool(1) as process_pool:
        yield process_pool


def test_call_reuses_a_child_process(pool):
    assert pool.call_function(os.getpid) == pool.call_function(os.getpid) != os.getpid()


def test_call_raises_the_functions_exception(pool):
    with pytest.raises(ValueError, match="invalid literal"):
        pool.call_function(int, "x")


def test_call_fails_alone_on_a_crash_or_a_timeout(pool):
    with pytest.raises(WorkerDiedError, match="crashed"):
        pool.call_function(os.abort)
    with pytest.raises(WorkerDiedError, match="took more than"):
        pool.call_function(time.sleep, 600, timeout=0.2)
    assert pool.call_function(abs, -1) == 1


CYCLES = weakref.WeakSet()


class Cycle:
    def __init__(self):
        self.self_reference = self
        CYCLES.add(self)


def create_garbage_cycle():
    Cycle()
    return len(CYCLES)


def test_call_collects_garbage_between_calls(pool):
    assert [pool.call_function(create_garbage_cycle) for _ in range(3)] == [1, 1, 1]
