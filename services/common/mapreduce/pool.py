"""Run a job in a local process pool."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import batched
from threading import Event
from typing import Any

import numpy as np

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.mapreduce.job import Job, Pair
from timbrel.common.runtime.process_pool import ProcessPool, WorkerDiedError

# Where keys are many, a reduce task takes several, since a round trip can cost more than a key.
REDUCE_TASKS_PER_WORKER, MAX_KEYS_PER_TASK = 12, 16


class PoolRunner:
    """The shuffle is a dictionary in the caller's memory."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._process_pool = ProcessPool(worker_count)

    def run(
        self,
        job: Job,
        context: Arrays,
        splits: Iterable[Arrays],
        progress: ProgressCallback = ignore_progress,
    ) -> Iterator[Pair]:
        map_tasks = [(job, context, split) for split in splits]
        mapped = self._run_tasks(f"{job.name}: map", _map_split, map_tasks, progress)
        if job.reduce is None:
            for _, pairs in mapped:
                yield from pairs
            return

        shuffle = defaultdict(list)
        for _, pairs in sorted(mapped):
            for key, value in pairs:
                shuffle[key].append(value)
        batch_size = 1 + len(shuffle) // (REDUCE_TASKS_PER_WORKER * self._worker_count)
        batches = batched(shuffle.items(), min(batch_size, MAX_KEYS_PER_TASK), strict=False)
        reduce_tasks = [(job, context, batch) for batch in batches]
        for _, pairs in self._run_tasks(
            f"{job.name}: reduce", _reduce_keys, reduce_tasks, progress
        ):
            yield from pairs

    def _run_tasks(
        self,
        stage: str,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        progress: ProgressCallback,
    ) -> Iterator[tuple[int, Any]]:
        """Yield `(task_index, function(*task))` in order of completion."""
        abandoned = Event()

        def raise_if_abandoned() -> None:
            if abandoned.is_set():
                raise TimbrelError(Reason.CANCELLED, "The job was cancelled.")

        def run_task(index: int) -> tuple[int, Any]:
            return index, self._process_pool.call_function(
                function, *tasks[index], check=raise_if_abandoned
            )

        # This bounds the finished results held in memory for a slow consumer.
        max_in_flight = 2 * self._worker_count
        with ThreadPoolExecutor(self._worker_count) as executor:
            try:
                running: set[Any] = set()
                done_count = 0
                while done_count < len(tasks):
                    progress(stage, done_count, len(tasks))
                    indices = range(
                        done_count + len(running), min(done_count + max_in_flight, len(tasks))
                    )
                    running |= {executor.submit(run_task, index) for index in indices}
                    finished, running = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
                    done_count += len(finished)
                    yield from (future.result() for future in finished)
                progress(stage, done_count, len(tasks))
            except WorkerDiedError as error:
                raise TimbrelError(Reason.JOB_FAILED, f"A task of {stage} {error}.") from error
            finally:
                abandoned.set()

    def close(self) -> None:
        self._process_pool.close()


def _map_split(job: Job, context: Arrays, split: Arrays) -> list[Pair]:
    return [
        (key, _make_contiguous(value))
        for key, value in job.map(_make_contiguous(context), _make_contiguous(split))
    ]


def _reduce_keys(
    job: Job, context: Arrays, groups: Iterable[tuple[int, list[Arrays]]]
) -> list[Pair]:
    assert job.reduce
    context = _make_contiguous(context)
    return [(key, _make_contiguous(job.reduce(context, key, values))) for key, values in groups]


def _make_contiguous(arrays: Arrays) -> Arrays:
    """Return C-ordered arrays, as Kafka delivers them: the layout can change a sum's rounding."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}
