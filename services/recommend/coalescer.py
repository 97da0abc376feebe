"""Merge concurrent calls into one batch, which costs little more than one of them."""

import logging
from collections.abc import Callable, Hashable, Sequence
from threading import Event, Lock
from time import monotonic

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.numerics.products import MAX_INDEPENDENT_ROWS
from timbrel.common.runtime.call_context import current_call

log = logging.getLogger(__name__)

# The longest wait for the previous batch, so that a stalled backend delays no later call further.
MAX_WAIT_SECONDS = 0.02
MAX_BATCH_CALLS = MAX_INDEPENDENT_ROWS


class _Batch[Item, Result]:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.request_ids: list[str] = []
        self.outcome: Sequence[Result] | TimbrelError | None = None
        self.finished = Event()


class Coalescer[Item, Result]:
    """A lone call runs at once. Calls that arrive meanwhile with its key form the next batch.

    A batch runs on the thread of its first call, with that call's context.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        # By key, the latest batch until it finishes, and the batch that still accepts items.
        self._latest: dict[Hashable, _Batch[Item, Result]] = {}
        self._open: dict[Hashable, _Batch[Item, Result]] = {}

    def submit_item(
        self, key: Hashable, item: Item, run_batch: Callable[[list[Item]], Sequence[Result]]
    ) -> Result:
        """Return `run_batch([item])[0]`. Calls with equal keys must have equivalent functions."""
        call = current_call.get()
        with self._lock:
            batch, previous = self._open.get(key), self._latest.get(key)
            if batch is None or len(batch.items) == MAX_BATCH_CALLS:
                batch = self._open[key] = self._latest[key] = _Batch()
            index = len(batch.items)
            batch.items.append(item)
            batch.request_ids.append(call.request_id)
        if not index:
            return self._run_batch(key, batch, previous, run_batch)[0]
        while not batch.finished.wait(min(call.deadline - monotonic(), 1)):
            call.raise_if_abandoned()
        if isinstance(batch.outcome, TimbrelError):
            raise TimbrelError(batch.outcome.reason, batch.outcome.message)
        return batch.outcome[index] if batch.outcome else run_batch([item])[0]

    def _run_batch(
        self,
        key: Hashable,
        batch: _Batch[Item, Result],
        previous: _Batch[Item, Result] | None,
        run_batch: Callable[[list[Item]], Sequence[Result]],
    ) -> Sequence[Result]:
        try:
            if previous:
                previous.finished.wait(MAX_WAIT_SECONDS)
            self._remove_batch(self._open, key, batch)
            if len(batch.items) > 1:
                log.info("Coalesced calls", extra={"fields": {"request_ids": batch.request_ids}})
            batch.outcome = results = run_batch(batch.items)
            return results
        except TimbrelError as error:
            # These belong to the first call alone, so the others then run on their own.
            if error.reason not in (Reason.DEADLINE_EXCEEDED, Reason.CANCELLED):
                batch.outcome = error
            raise
        finally:
            self._remove_batch(self._open, key, batch)
            self._remove_batch(self._latest, key, batch)
            batch.finished.set()

    def _remove_batch(
        self,
        batches: dict[Hashable, _Batch[Item, Result]],
        key: Hashable,
        batch: _Batch[Item, Result],
    ) -> None:
        with self._lock:
            if batches.get(key) is batch:
                del batches[key]
