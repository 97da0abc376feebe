"""A gRPC server for any of the services, with health checks and reflection."""

from collections.abc import Mapping
from pathlib import Path

import grpc
from grpc_health.v1 import health as grpc_health
from grpc_reflection.v1alpha import reflection

from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import ServiceSpec
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_MESSAGE_BYTES
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.access import Permission
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.backlog import BacklogPacer
from timbrel.common.rpc.compat import MethodResolvingPool
from timbrel.common.rpc.handler import TokenInterceptor, create_handler
from timbrel.common.rpc.health import HealthService
from timbrel.common.rpc.listener import NO_PORT_REUSE, bind_port
from timbrel.common.rpc.shedding import SheddingExecutor

# The calls that gRPC's core queues until Python accepts them. It cancels any more.
MAX_PENDING_CALLS = 2048
DRAIN_SECONDS = 25
SERVER_OPTIONS = [
    NO_PORT_REUSE,
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES + (1 << 20)),
    # Clients resolve new replicas only when a connection closes.
    ("grpc.max_connection_age_ms", 30_000),
    # Allow the clients' keepalive pings. The default allows one in five minutes.
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ("grpc.keepalive_permit_without_calls", 1),
    # A silent client's unfinished upload would otherwise hold its slot for two hours.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.server.max_pending_requests", MAX_PENDING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", MAX_PENDING_CALLS),
]


class Server:
    """A started server. `port=0` selects a free port, which the attribute `port` then holds."""

    def __init__(
        self,
        services: Mapping[ServiceSpec[object], object],
        admission: AdmissionController,
        health: HealthService,
        settings: Settings,
        *,
        host: str,
        port: int,
    ) -> None:
        self._health = health
        self._pacer = pacer = BacklogPacer()
        method_names = {
            method.path: method.label
            for spec in services
            for method in list_methods(spec.descriptor)
        }
        executor = SheddingExecutor(admission.queue.capacity, method_names)
        interceptors: list[grpc.ServerInterceptor] = [executor]
        if admission.access.has_tokens:
            interceptors.append(TokenInterceptor(admission.access))
        self._server = grpc.server(
            executor,
            handlers=[
                _create_service_handler(spec, service, admission, pacer)
                for spec, service in services.items()
            ],
            interceptors=interceptors,
            options=SERVER_OPTIONS,
            maximum_concurrent_rpcs=executor.thread_count,
        )
        health.add_to_server(self._server)
        names = [spec.descriptor.full_name for spec in services]
        names += [grpc_health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server, MethodResolvingPool())
        self.port = bind_port(self._server, host, port, _load_credentials(settings))
        pacer.connect_to_server(self._server)
        self._server.start()

    def close(self) -> None:
        """Reject new calls, and wait up to DRAIN_SECONDS for those in progress."""
        self._health.set_ready(False)
        self._pacer.close()
        self._server.stop(DRAIN_SECONDS).wait()


def _create_service_handler(
    spec: ServiceSpec[object], service: object, admission: AdmissionController, pacer: BacklogPacer
) -> grpc.GenericRpcHandler:
    handlers = {}
    for method in list_methods(spec.descriptor):
        public_permission = Permission.READ if method.is_read_only else Permission.ADMIN
        permission = public_permission if spec.is_public else Permission.INTERNAL
        implementation = getattr(service, method.python_name)
        handlers[method.name] = create_handler(admission, pacer, method, implementation, permission)
    return grpc.method_handlers_generic_handler(spec.descriptor.full_name, handlers)


def _load_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not settings.tls_cert and not settings.tls_key:
        return None
    try:
        key_pair = Path(settings.tls_key).read_bytes(), Path(settings.tls_cert).read_bytes()
    except OSError as error:
        message = f"TIMBREL_TLS_KEY and TIMBREL_TLS_CERT must both name readable files: {error}."
        raise TimbrelError(Reason.BAD_SETTING, message) from error
    return grpc.ssl_server_credentials([key_pair])
