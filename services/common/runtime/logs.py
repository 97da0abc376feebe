"""A server's log: one JSON object per line, on standard error."""

import json
import logging
from collections.abc import Hashable
from datetime import UTC, datetime
from threading import Lock

from timbrel.common.runtime.call_context import current_call

REPEAT_INTERVAL_SECONDS = 60
MAX_TRACKED_ERRORS = 1024


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": current_call.get().request_id,
            **getattr(record, "fields", {}),
        }
        if suppressed_count := getattr(record, "suppressed_count", 0):
            entry["suppressed_count"] = suppressed_count
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class RepeatFilter(logging.Filter):
    """Passes each distinct warning or error once in REPEAT_INTERVAL_SECONDS.

    The next one that passes has the number dropped meanwhile, as `suppressed_count`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = Lock()
        # For each key, oldest first: when it last passed, and the number dropped since.
        self._history: dict[Hashable, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        key = _compute_repeat_key(record)
        with self._lock:
            pass_time, suppressed_count = self._history.get(key, (0.0, 0))
            if 0 <= record.created - pass_time < REPEAT_INTERVAL_SECONDS:
                self._history[key] = pass_time, suppressed_count + 1
                return False
            self._history.pop(key, None)
            self._history[key] = record.created, 0
            if len(self._history) > MAX_TRACKED_ERRORS:
                del self._history[next(iter(self._history))]
        record.suppressed_count = suppressed_count
        return True


def _compute_repeat_key(record: logging.LogRecord) -> Hashable:
    if record.name.partition(".")[0] != "timbrel":
        # A library's messages vary with ports, delays and object addresses.
        return record.pathname, record.lineno
    exception = repr(record.exc_info[1]) if record.exc_info else ""
    return record.name, record.getMessage(), exception, getattr(record, "fields", {}).get("job_id")


def configure_json_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(RepeatFilter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("timbrel").setLevel(level.upper())
