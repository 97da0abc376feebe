"""Run some or all of the services, or a Kafka worker."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from threading import Event, Thread
from typing import Literal

from threadpoolctl import threadpool_limits

from timbrel.app.container import ServiceContainer
from timbrel.common.api.services import SERVICES
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.access import AccessPolicy
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.health import HealthService
from timbrel.common.rpc.server import Server
from timbrel.common.runtime.metrics import serve_metrics


@dataclass(frozen=True)
class Ports:
    """Port 0 selects a free port, and None disables that listener."""

    host: str = "127.0.0.1"
    grpc: int = 0
    probes: int | None = None
    metrics: int | None = None
    page: int | None = None


@dataclass(frozen=True)
class RunningServer:
    server: Server
    ready: Event
    page_port: int | None


@contextmanager
def run_services(
    names: Collection[str], settings: Settings, ports: Ports
) -> Iterator[RunningServer]:
    """Serve the services `names`. On exit, calls in progress are finished first."""
    admission = AdmissionController(AccessPolicy(settings, ports.host))
    is_gateway = "recommend" in names
    specs = [
        spec for name, spec in SERVICES.items() if name in names or (is_gateway and spec.is_public)
    ]
    with ExitStack() as resources:
        # Requests are the unit of parallelism; BLAS threads would only spin between them.
        resources.enter_context(threadpool_limits(1))
        container = ServiceContainer(settings, names, is_server=True)
        resources.callback(container.close)
        services = {spec: getattr(container, spec.name) for spec in specs}
        full_names = [spec.descriptor.full_name for spec in specs]
        health = resources.enter_context(_serve_monitoring(full_names, ports))
        server = Server(services, admission, health, settings, host=ports.host, port=ports.grpc)
        resources.callback(server.close)
        page_port = None
        if ports.page is not None:
            from timbrel.web.server import serve_page

            page = serve_page(container, admission, settings, host=ports.host, port=ports.page)
            page_port = resources.enter_context(page)
        if "feature" in names:
            _prepare_encoders(settings)

        ready, stop = Event(), Event()
        resources.callback(stop.set)

        def mark_ready() -> None:
            health.set_ready(True)
            ready.set()

        if container.head_watcher.listeners:
            Thread(
                target=container.head_watcher.watch, args=(stop, mark_ready), daemon=True
            ).start()
        else:
            mark_ready()
        yield RunningServer(server, ready, page_port)


def run_kafka_worker(
    role: Literal["mapper", "reducer"], settings: Settings, ports: Ports, stop: Event
) -> None:
    """Process tasks until `stop` is set. A worker listens only for probes and metrics."""
    from timbrel.common.mapreduce.kafka.worker import run_worker
    from timbrel.jobs.registry import MAPREDUCE_JOBS

    if not settings.kafka_brokers:
        raise TimbrelError(Reason.BAD_SETTING, f"A {role} needs TIMBREL_KAFKA_BROKERS.")
    with _serve_monitoring([], ports) as health:
        if role == "mapper":
            _prepare_encoders(settings)
        health.set_ready(True)
        run_worker(role, settings, stop, MAPREDUCE_JOBS)


def _prepare_encoders(settings: Settings) -> None:
    from timbrel.feature.registry import prepare_extractors

    for message in dict.fromkeys(prepare_extractors(settings).values()):
        logging.getLogger(__name__).warning(message)


@contextmanager
def _serve_monitoring(service_names: list[str], ports: Ports) -> Iterator[HealthService]:
    with (
        closing(HealthService(service_names, ports.host, ports.probes)) as health,
        nullcontext() if ports.metrics is None else serve_metrics(ports.host, ports.metrics),
    ):
        yield health
