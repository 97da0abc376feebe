"""Bind a gRPC server to a port."""

import grpc

from timbrel.common.core.errors import Reason, TimbrelError

# With port reuse, a second server would bind without an error and receive half of the calls.
NO_PORT_REUSE = ("grpc.so_reuseport", 0)


def bind_port(
    server: grpc.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> int:
    """Return the bound port, which is a free one if `port` is 0."""
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        if credentials:
            return server.add_secure_port(address, credentials)
        return server.add_insecure_port(address)
    except RuntimeError as error:
        message = f"Cannot listen on {address}. Is the port in use?"
        raise TimbrelError(Reason.BAD_SETTING, message) from error
