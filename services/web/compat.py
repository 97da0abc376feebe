"""The overrides of cheroot's undocumented behaviour. Check them when upgrading cheroot."""

import logging
import socket
import ssl
from typing import Any, override

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter

log = logging.getLogger(__name__)


class WsgiServer(wsgi.Server):
    """A server without keep-alive, in which an idle connection occupies no worker thread."""

    # To keep a connection alive, cheroot would read the rest of a rejected upload into memory.
    keep_alive_conn_limit = 0
    max_request_header_size = 64 << 10
    # The selector's timeout in seconds, which bounds the delay of `stop`.
    expiration_interval = 0.1

    @override
    def process_conn(self, conn: HTTPConnection) -> None:
        """Keep a new connection in the selector until it is readable: browsers preconnect."""
        if conn.last_used is None:
            self.put_conn(conn)
        else:
            super().process_conn(conn)

    @override
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log.log(level, msg, exc_info=traceback)


class DeferredHandshakeAdapter(BuiltinSSLAdapter):
    """Runs the TLS handshake on the worker thread, so an idle client cannot block `accept`."""

    @override
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, Any]]:
        tls_socket = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return tls_socket, {"wsgi.url_scheme": "https"}
