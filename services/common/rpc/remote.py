"""The gRPC client of a service, with the same methods as the class that implements it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from time import monotonic
from types import SimpleNamespace
from typing import Any, cast

import grpc

from timbrel.common.api.methods import Method, list_methods
from timbrel.common.api.services import ServiceSpec
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.channel import RenewingChannel
from timbrel.common.rpc.status import convert_rpc_error
from timbrel.common.runtime.call_context import REQUEST_ID_HEADER, current_call

# The maximum timeouts. The current call's deadline applies if it is earlier.
UNARY_TIMEOUT_SECONDS = 300
STREAM_TIMEOUT_SECONDS = 3600
# The statuses that indicate a fault of the peer or of its configuration, not of the request.
_PEER_FAULT_CODES = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.DATA_LOSS,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.UNAUTHENTICATED,
}


@contextmanager
def connect_service[Api](
    spec: ServiceSpec[Api],
    address: str,
    settings: Settings,
    *,
    token: str | None,
    peer: str,
    is_dependency: bool = False,
) -> Iterator[Api]:
    """Yield a client of the service. With `token=None`, it forwards the current call's token.

    `peer` names the server in error messages, which must not reveal internal addresses. With
    `is_dependency`, each call's outcome goes to this process's metrics and log.
    """
    methods = list_methods(spec.descriptor)
    with closing(RenewingChannel(address, methods, settings)) as channel:
        stub = _Stub(channel, token, peer)
        if is_dependency:
            from timbrel.common.runtime import dependencies  # A client does not load Prometheus.

            stub.on_success = partial(dependencies.report_success, spec.name)
            stub.on_failure = partial(dependencies.report_failure, spec.name)
        functions = {method.python_name: partial(stub.call_method, method) for method in methods}
        yield cast(Api, SimpleNamespace(**functions))


@dataclass
class _Stub:
    channel: RenewingChannel
    token: str | None
    peer: str
    on_success: Callable[[], None] = lambda: None
    on_failure: Callable[[str], None] = lambda cause: None

    def call_method(self, method: Method, request: Any) -> Any:
        call = current_call.get()
        token = call.token if self.token is None else self.token
        metadata = [
            ("authorization", f"Bearer {token.strip()}"),
            (REQUEST_ID_HEADER, call.request_id),
        ]
        is_stream = method.takes_stream or method.returns_stream
        max_timeout = STREAM_TIMEOUT_SECONDS if is_stream else UNARY_TIMEOUT_SECONDS
        timeout = min(call.deadline - monotonic(), max_timeout)
        invoke = self.channel.get_callable(method)
        try:
            response = invoke(request, timeout=timeout, metadata=metadata)
        except grpc.RpcError as error:
            raise self._handle_error(error) from None
        if method.returns_stream:
            return self._iterate_responses(response)
        self.on_success()
        return response

    def _iterate_responses(self, stream: Any) -> Iterator[Any]:
        """Yield the responses. Closing or dropping the generator cancels the call."""
        try:
            yield from stream
            self.on_success()
        except grpc.RpcError as error:
            raise self._handle_error(error) from None
        finally:
            stream.cancel()

    def _handle_error(self, error: Any) -> TimbrelError:
        converted_error = convert_rpc_error(error, self.peer)
        # A short deadline passes while gRPC is still retrying an unreachable peer.
        if converted_error.reason in (Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED):
            self.channel.mark_failed()
        if error.code() in _PEER_FAULT_CODES:
            self.on_failure(f"{error.code().name}: {error.details()}")
        elif error.code() != grpc.StatusCode.CANCELLED:
            self.on_success()
        return converted_error
