"""A server's thread pool, which rejects excess calls without giving them a thread.

grpcio's own limit, `maximum_concurrent_rpcs`, would reject health checks too, and its rejections
have no reason and reach no metric.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import grpc

from timbrel.common.core.errors import Reason
from timbrel.common.rpc.backlog import MARKER_PATH
from timbrel.common.rpc.call_queue import create_overload_error
from timbrel.common.rpc.status import build_status
from timbrel.common.runtime import metrics

# For the calls that are never shed: health checks and reflection.
RESERVED_THREADS = 32


class SheddingExecutor(ThreadPoolExecutor, grpc.ServerInterceptor):
    """Must also be the server's first interceptor: grpcio intercepts each call and then submits it,
    on one thread.

    `method_names` maps the paths that may be shed to their labels in the metrics.
    """

    def __init__(self, capacity: int, method_names: Mapping[str, str]) -> None:
        self.thread_count = capacity + RESERVED_THREADS
        super().__init__(self.thread_count)
        self._capacity, self._method_names = capacity, method_names
        self._futures: set[Future[Any]] = set()
        self._is_shedding = False
        status = build_status(create_overload_error())
        self._rejection_handler: Any = grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort_with_status(status)
        )

    def intercept_service(self, continuation: Any, details: grpc.HandlerCallDetails) -> Any:
        if details.method == MARKER_PATH:
            return None  # It needs no token, since nothing runs.
        self._is_shedding = (
            len(self._futures) >= self._capacity and details.method in self._method_names
        )
        if not self._is_shedding:
            return continuation(details)
        metrics.record_call(self._method_names[details.method], Reason.OVERLOADED, 0)
        return self._rejection_handler

    def submit(self, handler: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._is_shedding:
            future = Future[Any]()
            future.set_result(handler(*args, **kwargs))  # It reads nothing, so it cannot block.
            return future
        future = super().submit(handler, *args, **kwargs)
        self._futures.add(future)
        future.add_done_callback(self._futures.remove)
        return future
