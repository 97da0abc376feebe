"""The callback through which long operations report progress."""

from collections.abc import Iterable, Iterator
from typing import Protocol

ITEMS_PER_REPORT = 1000


class ProgressCallback(Protocol):
    def __call__(self, stage: str, done: int, total: int) -> None:
        """Called at least once a second. An exception from it cancels the operation."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    pass


def track_items[Item](
    items: Iterable[Item], progress: ProgressCallback, stage: str, total: int = 0
) -> Iterator[Item]:
    """Yield `items`, and report after every ITEMS_PER_REPORT. A `total` of 0 is unknown."""
    for count, item in enumerate(items, 1):
        yield item
        if not count % ITEMS_PER_REPORT:
            progress(stage, count, total)
