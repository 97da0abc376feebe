"""The steps around every call: authorisation, admission, error conversion, metrics and logging."""

import logging
import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import grpc

from timbrel.common.core.errors import Reason, TimbrelError, convert_exception
from timbrel.common.rpc.access import AccessPolicy, Permission, parse_bearer_token
from timbrel.common.rpc.call_queue import CallQueue
from timbrel.common.runtime import metrics
from timbrel.common.runtime.call_context import REQUEST_ID_HEADER, CallContext, current_call

log = logging.getLogger(__name__)

_REQUEST_ID_PATTERN = re.compile(r"[\w.-]{1,64}", re.ASCII)


class AdmissionController:
    """Admits a process's calls, over gRPC and HTTP together, through one queue."""

    def __init__(self, access: AccessPolicy) -> None:
        self.access = access
        self.queue = CallQueue()

    @contextmanager
    def admit_call(
        self,
        method_name: str,
        permission: Permission | None,
        headers: dict[str, Any],
        timeout: float,
        is_active: Callable[[], bool] = lambda: True,
    ) -> Iterator[None]:
        """Run the body as `current_call`, for `timeout` seconds. Errors become TimbrelErrors."""
        start_time = monotonic()
        request_id = headers.get(REQUEST_ID_HEADER, "")
        if not _REQUEST_ID_PATTERN.fullmatch(request_id):
            request_id = f"{random.getrandbits(64):016x}"
        outcome = "OK"
        has_slot = False
        try:
            token = parse_bearer_token(headers.get("authorization", ""))
            is_admin = Permission.ADMIN in self.access.authorise_token(token, permission)
            self.queue.acquire_slot(timeout)
            has_slot = True
            call = CallContext(request_id, start_time + timeout, token, is_admin, is_active)
            current_call.set(call)
            call.raise_if_abandoned()
            yield
        except GeneratorExit:  # The caller abandoned a response stream.
            outcome = Reason.CANCELLED
            raise
        except grpc.RpcError:
            outcome = Reason.CANCELLED
            raise TimbrelError(
                Reason.CANCELLED, "The caller cancelled its request stream."
            ) from None
        except Exception as error:
            converted_error = convert_exception(error)
            outcome = converted_error.reason
            if outcome in (Reason.STORAGE_FAILED, Reason.CORRUPT_DATA):
                log.warning("%s failed: %s", method_name, converted_error)
            raise converted_error from None
        finally:
            if has_slot:
                self.queue.release_slot()
            seconds = monotonic() - start_time
            metrics.record_call(method_name, outcome, seconds)
            if log.isEnabledFor(logging.INFO):
                fields = {"request_id": request_id, "reason": outcome, "seconds": round(seconds, 5)}
                log.info(method_name, extra={"fields": fields})
