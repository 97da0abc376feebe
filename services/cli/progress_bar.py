"""The progress bar on a terminal's standard error."""

from time import monotonic

from rich import progress as rich
from rich.console import Console

# The bar stays hidden while lines are printed more often than this.
HIDE_SECONDS = 0.25


class ProgressBar:
    """Appears at the first update, and at the first one that is HIDE_SECONDS after `hide_bar`."""

    def __init__(self) -> None:
        self._display = rich.Progress(
            rich.TextColumn("{task.description}"),
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            rich.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task: rich.TaskID | None = None
        self._total, self._show_time = 0, 0.0

    def update_bar(self, description: str, done: int, total: int) -> None:
        if monotonic() < self._show_time:
            return
        if self._total and not total:  # `update` cannot make a task's total unknown.
            self._remove_task()
        if self._task is None:
            self._task = self._display.add_task(description, total=total or None, completed=done)
            self._display.start()
        self._total = total
        self._display.update(
            self._task, description=description, completed=done, total=total or None
        )

    def hide_bar(self) -> None:
        if self._task is not None:
            self._display.stop()
            self._remove_task()
        self._show_time = monotonic() + HIDE_SECONDS

    def _remove_task(self) -> None:
        if self._task is not None:
            self._display.remove_task(self._task)
            self._task = None
