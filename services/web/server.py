"""The page's HTTP server."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from timbrel.common.api.protocols import PublicServices
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.admission import AdmissionController
from timbrel.common.rpc.server import DRAIN_SECONDS
from timbrel.web.audio import AudioServer
from timbrel.web.compat import DeferredHandshakeAdapter, WsgiServer
from timbrel.web.site import WebApplication

THREAD_COUNT = 16
MAX_QUEUED_CONNECTIONS = 128


@contextmanager
def serve_page(
    services: PublicServices,
    admission: AdmissionController,
    settings: Settings,
    *,
    host: str,
    port: int,
) -> Iterator[int]:
    """Yield the bound port. On exit, wait up to `DRAIN_SECONDS` for in-flight requests."""
    audio = AudioServer(services, settings, host)
    server = WsgiServer(
        (host, port),
        WebApplication(services, admission, audio),
        numthreads=THREAD_COUNT,
        server_name="Timbrel",
        request_queue_size=MAX_QUEUED_CONNECTIONS,
        accepted_queue_size=MAX_QUEUED_CONNECTIONS,
        shutdown_timeout=DRAIN_SECONDS,
    )
    if settings.tls_cert:
        server.ssl_adapter = DeferredHandshakeAdapter(settings.tls_cert, settings.tls_key)
    try:
        server.prepare()
    except OSError as error:
        audio.close()
        message = f"Cannot serve the page on {host}:{port}. Is the port in use?"
        raise TimbrelError(Reason.BAD_SETTING, message) from error
    Thread(target=server.serve, name="page", daemon=True).start()
    try:
        yield int(server.bind_addr[1])
    finally:
        server.stop()
        audio.close()
