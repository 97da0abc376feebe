"""Health checks."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from timbrel.common.rpc.listener import NO_PORT_REUSE, bind_port

# The service name whose status is SERVING for as long as the process runs.
LIVENESS = "liveness"


class HealthService:
    """The standard health service, on the main port and on a plaintext port for probes."""

    def __init__(self, service_names: Iterable[str], host: str, probe_port: int | None) -> None:
        self._service_names = ["", *service_names]
        self._servicer = health.HealthServicer()
        self._servicer.set(LIVENESS, health_pb2.HealthCheckResponse.SERVING)
        self.set_ready(False)
        self._probe_server = None
        if probe_port is not None:
            # Probes use neither tokens nor TLS, so this port serves only health checks.
            self._probe_server = grpc.server(ThreadPoolExecutor(2), options=[NO_PORT_REUSE])
            self.add_to_server(self._probe_server)
            bind_port(self._probe_server, host, probe_port, None)
            self._probe_server.start()

    def add_to_server(self, server: grpc.Server) -> None:
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    def set_ready(self, is_ready: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in self._service_names:
            self._servicer.set(name, statuses.SERVING if is_ready else statuses.NOT_SERVING)

    def close(self) -> None:
        if self._probe_server:
            self._probe_server.stop(0).wait()
