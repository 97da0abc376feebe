"""Poll the head that the catalog publishes, and notify the services when it changes."""

import logging
from collections.abc import Callable
from threading import Event, Lock
from typing import Protocol, runtime_checkable

from timbrel.common.core.errors import convert_exception
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_head

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
RETRY_SECONDS = 1


class HeadListener(Protocol):
    def refresh(self, head: Head) -> None: ...


@runtime_checkable
class MetricsExporter(Protocol):
    def export_metrics(self, head: Head) -> None: ...


class HeadWatcher:
    """Only a server exports metrics: importing Prometheus would add a tenth to a command's time."""

    def __init__(self, blobs: BlobStore, *, exports_metrics: bool) -> None:
        self.listeners: list[HeadListener] = []
        self._blobs, self._exports_metrics = blobs, exports_metrics
        self._lock = Lock()
        self._last_state: tuple[Head, int] | None = None

    def refresh(self) -> None:
        with self._lock:
            head = read_head(self._blobs)
            if (head, len(self.listeners)) != self._last_state:
                for listener in self.listeners:
                    listener.refresh(head)
                self._last_state = head, len(self.listeners)
                if self._exports_metrics:
                    self._export_metrics(head)

    def _export_metrics(self, head: Head) -> None:
        from timbrel.common.runtime import metrics

        metrics.MODEL_LOADED.set(bool(head.model))
        for listener in self.listeners:
            if isinstance(listener, MetricsExporter):
                listener.export_metrics(head)

    def try_refresh(self) -> bool:
        """Return whether the refresh succeeded. If not, the listeners keep their previous state."""
        try:
            self.refresh()
        except Exception as error:
            from timbrel.common.runtime import metrics

            metrics.REFRESH_FAILURES.inc()
            log.warning("Cannot refresh from the published head: %s", convert_exception(error))
            return False
        return True

    def watch(self, stop: Event, on_ready: Callable[[], None]) -> None:
        """Refresh until `stop` is set. `on_ready` is called once, after the first success."""
        while not self.try_refresh():
            if stop.wait(RETRY_SECONDS):
                return
        on_ready()
        while not stop.wait(POLL_SECONDS if self.try_refresh() else RETRY_SECONDS):
            pass
