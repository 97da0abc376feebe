"""Adapt a service's methods to gRPC handlers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import grpc

from timbrel.common.api.methods import Method
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.rpc.access import AccessPolicy, Permission, parse_bearer_token
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.backlog import BacklogPacer
from timbrel.common.rpc.status import abort_call
from timbrel.common.runtime import metrics


def create_handler(
    admission: AdmissionController,
    pacer: BacklogPacer,
    method: Method,
    implementation: Callable[[Any], Any],
    permission: Permission,
) -> grpc.RpcMethodHandler[Any, Any]:
    """Return a handler that runs `implementation`, and any stream that it returns, as one call.

    To grpcio, every method takes a stream. It would otherwise read a unary request, of up to
    MAX_MESSAGE_BYTES, before the call enters the queue.
    """
    name = method.label

    def admit_call(context: grpc.ServicerContext) -> AbstractContextManager[None]:
        headers = dict(context.invocation_metadata())
        timeout = context.time_remaining()
        return admission.admit_call(name, permission, headers, timeout, context.is_active)

    def run_implementation(requests: Iterator[Any]) -> Any:
        request = requests if method.takes_stream else next(requests, None)
        if request is None:
            raise TimbrelError(Reason.BAD_REQUEST, "The call has no request message.")
        return implementation(request)

    def return_response(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        try:
            with admit_call(context), pacer:
                return run_implementation(requests)
        except TimbrelError as error:
            abort_call(context, error)

    def stream_responses(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        # When the client cancels, grpcio drops this generator, which closes the service's too.
        try:
            with admit_call(context), pacer:
                yield from run_implementation(requests)
        except TimbrelError as error:
            abort_call(context, error)

    codecs = method.request.FromString, method.response.SerializeToString
    if method.returns_stream:
        return grpc.stream_stream_rpc_method_handler(stream_responses, *codecs)
    return grpc.stream_unary_rpc_method_handler(return_response, *codecs)


class TokenInterceptor(grpc.ServerInterceptor):
    """Reject a call without a valid token before its request is read.

    This also covers health checks and reflection, which bypass the AdmissionController. That checks
    the token again, for the method's permission and for the page, which bypasses this.
    """

    def __init__(self, access: AccessPolicy) -> None:
        self._access = access

    def intercept_service(self, continuation: Any, details: grpc.HandlerCallDetails) -> Any:
        authorization = dict(details.invocation_metadata).get("authorization", "")
        try:
            self._access.authorise_token(parse_bearer_token(str(authorization)), None)
        except TimbrelError as error:
            rejection = error
            metrics.record_call("unknown", error.reason, 0)
            return grpc.stream_stream_rpc_method_handler(
                lambda _, context: abort_call(context, rejection)
            )
        return continuation(details)
