"""Compute the catalogue's audit in the background, cache it, and serve its pages."""

import math
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event, Lock
from typing import TYPE_CHECKING

from timbrel.catalog.db.database import Database
from timbrel.catalog.db.state import read_vocabulary
from timbrel.common.api.paging import make_page_token_error
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.core.validation import parse_attributes, validate_count
from timbrel.v1.audit_pb2 import AuditTagsRequest, AuditTagsResponse

if TYPE_CHECKING:
    from timbrel.jobs.audit_report import AuditReport

# How long one call waits for the computation, before it returns a pending page.
WAIT_SECONDS = 2.0


class Auditor:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._thread, self._lock, self._is_closed = ThreadPoolExecutor(1), Lock(), Event()
        self._future: Future[AuditReport] | None = None
        self._progress = 0.0

    def close(self) -> None:
        self._is_closed.set()
        self._thread.shutdown()

    def audit_tags(self, request: AuditTagsRequest) -> AuditTagsResponse:
        page_size = validate_count("page_size", request.page_size, default=100, maximum=1000)
        start_key = _parse_page_token(request.page_token)
        with self._database.read() as db:
            attributes = parse_attributes(request.attributes, read_vocabulary(db).attributes)
        # Only a first page refreshes the cache, so that later pages are consistent with it.
        future = self._get_future(may_refresh=not request.page_token)
        if not wait([future], WAIT_SECONDS).done:
            return AuditTagsResponse(
                pending=True, progress=self._progress, next_page_token=repr(start_key)
            )
        with self._database.read() as db:
            return future.result().build_page(
                db, attributes, start_key, page_size, is_missing=request.missing
            )

    def _get_future(self, *, may_refresh: bool) -> Future[AuditReport]:
        # Imported on first use, since it imports SciPy and the training code.
        from timbrel.jobs.audit_report import compute_report

        with self._lock:
            if self._future is None or (may_refresh and self._is_outdated(self._future)):
                self._progress = 0
                self._future = self._thread.submit(
                    compute_report, self._database, self._settings, self._report_progress
                )
            return self._future

    def _is_outdated(self, future: Future[AuditReport]) -> bool:
        if not future.done():
            return False
        with self._database.read() as db:
            return bool(future.exception()) or future.result().is_outdated(db)

    def _report_progress(self, stage: str, done: int, total: int) -> None:
        if self._is_closed.is_set():
            raise TimbrelError(Reason.UNAVAILABLE, "The catalog is shutting down.")
        self._progress = (done + 1) / (total + 1)


def _parse_page_token(token: str) -> float:
    """Return the page's least sort key. Unlike an index, it stays valid in a new audit."""
    with suppress(ValueError):
        if not math.isnan(key := float(token or "-inf")):
            return key
    raise make_page_token_error()
