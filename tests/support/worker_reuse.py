"""Reuse worker processes between the Clients of a test session.

Most tests create a Client, whose new workers would spend longer on imports than on the test's work.
"""

import os
from contextlib import contextmanager
from threading import Lock

import pytest

from timbrel.common.mapreduce import runner_factory
from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.feature import server as feature_server


def _read_inherited_state():
    """Return what a worker inherits from the test that starts it."""
    environment = {**os.environ, "PYTEST_CURRENT_TEST": ""}
    return os.getcwd(), environment


class _PoolCache:
    """A constructor of pools whose `close` keeps them for a later call with the same size."""

    def __init__(self, pool_class):
        self._pool_class, self._lock, self._idle_pools = pool_class, Lock(), []
        self._inherited_state = _read_inherited_state()

    def __call__(self, size):
        if _read_inherited_state() != self._inherited_state:
            return self._pool_class(size)
        with self._lock:
            entry = next((entry for entry in self._idle_pools if entry[0] == size), None)
            if entry:
                self._idle_pools.remove(entry)
        pool = entry[1] if entry else self._pool_class(size)

        def release_pool():
            del pool.close
            if _read_inherited_state() == self._inherited_state:
                self._idle_pools.append((size, pool))
            else:
                pool.close()

        pool.close = release_pool
        return pool

    def close(self):
        for _, pool in self._idle_pools:
            pool.close()


@contextmanager
def reuse_workers():
    runners, feature_pools = _PoolCache(PoolRunner), _PoolCache(ProcessPool)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(runner_factory, "PoolRunner", runners)
        monkeypatch.setattr(feature_server, "ProcessPool", feature_pools)
        yield
    runners.close()
    feature_pools.close()
