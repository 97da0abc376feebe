"""A job is a map and a reduce, written once, and run by a process pool or over Kafka."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from timbrel.common.core.arrays import Arrays
from timbrel.common.core.progress import ProgressCallback, ignore_progress

Pair = tuple[int, Arrays]


@dataclass(frozen=True)
class Job:
    """Both functions are pure, and first receive the run's context: arrays that all tasks share.

    `map(context, split)` yields (key, value) pairs. `reduce(context, key, values)` receives a
    key's values in split order. Without a `reduce`, the map's pairs are the results.
    """

    name: str
    map: Callable[[Arrays, Arrays], Iterable[Pair]]
    reduce: Callable[[Arrays, int, list[Arrays]], Arrays] | None = None


class Runner(Protocol):
    def run(
        self,
        job: Job,
        context: Arrays,
        splits: Iterable[Arrays],
        progress: ProgressCallback = ignore_progress,
    ) -> Iterator[Pair]:
        """Yield each result once, in any order, as soon as its task has finished."""
