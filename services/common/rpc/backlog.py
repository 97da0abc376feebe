"""Make a flood reach the server's queue, which rejects its excess with RESOURCE_EXHAUSTED.

grpcio accepts calls one at a time, on a thread that competes with the handlers for the GIL. With
CPU-bound handlers it accepts them no faster than they finish, so the queue never fills: the excess
waits in gRPC's core, whose backlog overflows with CANCELLED. No channel argument changes that
status, and grpc.aio accepts calls in the same way.
"""

from threading import Lock, get_ident
from time import monotonic, sleep

import grpc

from timbrel.common.rpc.listener import bind_port

# No service has this method, so it ends as UNIMPLEMENTED as soon as grpcio accepts it.
MARKER_PATH = "/timbrel.Backlog/Mark"
MARKER_HOST = "127.0.0.1"
PAUSE_INTERVAL_SECONDS = 0.1
# A pause must outlast the handlers in progress, which slow the accepting thread until they end.
MAX_PAUSE_SECONDS = 3
MARKER_RETRY_SECONDS = 0.01


class BacklogPacer:
    """A context manager around each handler, which periodically delays new ones until grpcio has
    accepted its backlog. Calls that do not overlap are never delayed.

    The backlog is FIFO, so it has been accepted once a marker call to the server itself returns.
    """

    def __init__(self) -> None:
        self._start_lock = Lock()
        self._busy_threads: set[int] = set()
        self._next_pause_time = 0.0

    def connect_to_server(self, server: grpc.Server) -> None:
        """Add a loopback port for markers: the main port's certificate need not name this host."""
        address = f"{MARKER_HOST}:{bind_port(server, MARKER_HOST, 0, None)}"
        self._channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self._send_marker: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        self._send_marker = self._channel.unary_unary(MARKER_PATH)

    def close(self) -> None:
        with self._start_lock:
            self._next_pause_time = float("inf")
            self._channel.close()

    def __enter__(self) -> None:
        with self._start_lock:
            if self._busy_threads and monotonic() > self._next_pause_time:
                self._wait_for_backlog()
                self._next_pause_time = monotonic() + PAUSE_INTERVAL_SECONDS
            self._busy_threads.add(get_ident())

    def __exit__(self, *_: object) -> None:
        self._busy_threads.discard(get_ident())

    def _wait_for_backlog(self) -> None:
        deadline = monotonic() + MAX_PAUSE_SECONDS
        while (timeout := deadline - monotonic()) > 0:
            try:
                self._send_marker(b"", timeout=timeout)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.CANCELLED:
                    return
            sleep(MARKER_RETRY_SECONDS)  # The backlog was full.
