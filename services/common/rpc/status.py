"""Errors on the wire: a canonical code, with the stable reason in a google.rpc.ErrorInfo."""

from typing import Any, NoReturn, cast

import grpc
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error

# A status is sent as metadata, which clients limit to 8 KiB.
MAX_MESSAGE_LENGTH = 400
# Statuses that gRPC itself generates, without an ErrorInfo.
_TRANSPORT_ERRORS = {
    grpc.StatusCode.UNAVAILABLE: (Reason.UNAVAILABLE, "Could not reach {}."),
    grpc.StatusCode.DEADLINE_EXCEEDED: (
        Reason.DEADLINE_EXCEEDED,
        "The deadline passed before {} responded.",
    ),
    grpc.StatusCode.CANCELLED: (Reason.CANCELLED, "The call to {} was cancelled."),
    grpc.StatusCode.RESOURCE_EXHAUSTED: (
        Reason.OVERLOADED,
        "The call was rejected by {}: it is overloaded, or the message is too large.",
    ),
    grpc.StatusCode.UNIMPLEMENTED: (Reason.BAD_SETTING, "This method is not implemented by {}."),
}


def abort_call(context: grpc.ServicerContext, error: TimbrelError) -> NoReturn:
    context.abort_with_status(build_status(error))


def build_status(error: TimbrelError) -> grpc.Status:
    code = grpc.StatusCode[error.reason.status].value[0]
    status = status_pb2.Status(code=code, message=error.message[:MAX_MESSAGE_LENGTH])
    status.details.add().Pack(error_details_pb2.ErrorInfo(reason=error.reason, domain="timbrel"))
    return cast(grpc.Status, rpc_status.to_status(status))


def convert_rpc_error(error: Any, peer: str) -> TimbrelError:
    status = rpc_status.from_call(error)
    error_info = error_details_pb2.ErrorInfo()
    if status and status.details and status.details[0].Unpack(error_info):
        return deserialise_error(error_info.reason, status.message)
    reason, message = _TRANSPORT_ERRORS.get(
        error.code(), (Reason.INTERNAL, "The call to {} failed.")
    )
    return TimbrelError(reason, message.format(peer))
