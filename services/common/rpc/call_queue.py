"""The limit on calls in progress, and the bounded queue in which a burst waits."""

from collections import deque
from threading import Event, Lock
from time import monotonic

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.runtime import metrics

MAX_CALLS = 64
MAX_QUEUED_CALLS = 256
MAX_QUEUE_SECONDS = 4


def create_overload_error() -> TimbrelError:
    message = f"The server is busy with {MAX_CALLS} calls, and its queue is full or stalled."
    return TimbrelError(Reason.OVERLOADED, f"{message} Retry with backoff.")


class CallQueue:
    """A semaphore of MAX_CALLS slots. Unlike threading's, it is FIFO and bounds its waiters."""

    def __init__(self) -> None:
        self.capacity = MAX_CALLS + MAX_QUEUED_CALLS
        self._lock = Lock()
        self._free_slot_count = MAX_CALLS
        self._waiters = deque[Event]()

    def acquire_slot(self, timeout: float) -> None:
        """Raise OVERLOADED if the queue is full, or after `timeout` or MAX_QUEUE_SECONDS."""
        with self._lock:
            if self._free_slot_count:
                self._free_slot_count -= 1
                return
            if len(self._waiters) >= MAX_QUEUED_CALLS:
                raise create_overload_error()
            self._waiters.append(granted := Event())
            metrics.QUEUE_DEPTH.inc()
        start_time = monotonic()
        granted.wait(min(timeout, MAX_QUEUE_SECONDS))
        metrics.QUEUE_DEPTH.dec()
        metrics.QUEUE_WAIT_SECONDS.observe(monotonic() - start_time)
        with self._lock:
            if not granted.is_set():
                self._waiters.remove(granted)
                raise create_overload_error()

    def release_slot(self) -> None:
        with self._lock:
            if self._waiters:
                self._waiters.popleft().set()
            else:
                self._free_slot_count += 1
