"""The context of the call being served, which propagates to every service that it calls."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import monotonic

from timbrel.common.core.errors import Reason, TimbrelError

REQUEST_ID_HEADER = "x-request-id"


@dataclass(frozen=True, slots=True)
class CallContext:
    """`deadline` is in `time.monotonic` seconds. The defaults describe an in-process call."""

    request_id: str = ""
    deadline: float = math.inf
    token: str = ""
    is_admin: bool = True
    is_active: Callable[[], bool] = lambda: True

    def raise_if_abandoned(self) -> None:
        """Raise DEADLINE_EXCEEDED or CANCELLED if the caller no longer awaits the response."""
        if monotonic() >= self.deadline:
            raise TimbrelError(Reason.DEADLINE_EXCEEDED, "The deadline passed.")
        if not self.is_active():
            raise TimbrelError(Reason.CANCELLED, "The caller cancelled the request.")


_IN_PROCESS_CALL = CallContext()
current_call = ContextVar("current_call", default=_IN_PROCESS_CALL)


def limit_call_duration(seconds: float) -> AbstractContextManager[object]:
    """Limit an optional call to `seconds`, and to half of the current call's remaining time."""
    call, now = current_call.get(), monotonic()
    return current_call.set(replace(call, deadline=min(now + seconds, (now + call.deadline) / 2)))
