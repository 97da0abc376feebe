"""`timbrel serve` and `timbrel run`."""

import gc
import signal
from enum import StrEnum
from threading import Event

import click

from timbrel.cli.options import Decorator, combine_options
from timbrel.cli.output import print_diagnostic
from timbrel.common.api.services import SERVICES

GATEWAY_PORT = 50051
PAGE_PORT = 8051
PORT_RANGE = click.IntRange(0, 65535)


ROLES = (*SERVICES, "mapper", "reducer")


class LogLevel(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="HOST",
    help="The address to listen on. Off loopback it needs tokens.",
)
metrics_port_option = click.option(
    "--metrics-port", type=PORT_RANGE, metavar="PORT", help="Serve Prometheus metrics."
)
probe_port_option = click.option(
    "--probe-port",
    type=PORT_RANGE,
    metavar="PORT",
    help="Serve health checks alone, with no token or TLS.",
)


def build_server_options(default_log_level: LogLevel) -> Decorator:
    log_level_option = click.option(
        "--log-level",
        type=click.Choice(LogLevel, case_sensitive=False),
        default=default_log_level.value,
        show_default=True,
        envvar="TIMBREL_LOG_LEVEL",
        help="`info` logs every call.",
    )
    return combine_options(host_option, metrics_port_option, probe_port_option, log_level_option)


@click.command()
@click.option(
    "--port",
    type=PORT_RANGE,
    default=GATEWAY_PORT,
    show_default=True,
    metavar="PORT",
    help="For gRPC. 0 takes a free one.",
)
@click.option(
    "--page-port",
    type=PORT_RANGE,
    metavar="PORT",
    help="For the page. Default: 8051 or, with --port, a free one.",
)
@build_server_options(LogLevel.WARNING)
def serve_all(
    port: int,
    page_port: int | None,
    host: str,
    metrics_port: int | None,
    probe_port: int | None,
    log_level: LogLevel,
) -> None:
    """Serve the web page and the gRPC API, in one process."""
    from timbrel.app.server import Ports, run_services
    from timbrel.common.core.settings import Settings

    stop, settings = _configure_process(log_level), Settings.read_environment()
    if page_port is None:
        page_port = PAGE_PORT if port == GATEWAY_PORT else 0
    ports = Ports(host, port, probe_port, metrics_port, page_port)
    with run_services(SERVICES, settings, ports) as running:
        while not running.ready.wait(0.1) and not stop.is_set():
            pass
        print_diagnostic(f"Serving gRPC on {host}:{running.server.port}")
        print_diagnostic(
            f"The page is at {'https' if settings.tls_cert else 'http'}://{host}:{running.page_port}/"
        )
        stop.wait()


@click.command()
@click.argument("role", type=click.Choice(ROLES))
@click.option(
    "--port", type=PORT_RANGE, metavar="PORT", help="Default: that in TIMBREL_<ROLE>_SERVER."
)
@click.option(
    "--page-port", type=PORT_RANGE, metavar="PORT", help="Serve the page from `recommend`."
)
@build_server_options(LogLevel.INFO)
def run_role(
    role: str,
    port: int | None,
    page_port: int | None,
    host: str,
    metrics_port: int | None,
    probe_port: int | None,
    log_level: LogLevel,
) -> None:
    """Run one service, or one Kafka worker."""
    import logging

    from timbrel.app.server import Ports, run_kafka_worker, run_services
    from timbrel.common.core.settings import Settings

    stop, settings = _configure_process(log_level), Settings.read_environment()
    if role not in SERVICES:
        run_kafka_worker(
            "mapper" if role == "mapper" else "reducer",
            settings,
            Ports(host, 0, probe_port, metrics_port),
            stop,
        )
        return
    if port is None:
        address = getattr(settings, f"{role}_server", f":{GATEWAY_PORT}")
        port = int(address.rpartition(":")[2])
    ports = Ports(host, port, probe_port, metrics_port, page_port if role == "recommend" else None)
    with run_services([role], settings, ports) as running:
        logging.getLogger(__name__).info("Serving %s on %s:%d", role, host, running.server.port)
        stop.wait()


def _configure_process(log_level: LogLevel) -> Event:
    """Configure logging and garbage collection. Return an event that SIGTERM and Ctrl-C set."""
    from timbrel.common.runtime.logs import configure_json_logging

    configure_json_logging(log_level)
    # A call makes thousands of short-lived objects, and the default threshold collects too often.
    gc.set_threshold(20_000)
    stop = Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stop.set())
    return stop
