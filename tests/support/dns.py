"""A DNS server on loopback that behaves like Kubernetes' for one headless Service."""

import socket
import struct
from socketserver import BaseRequestHandler, UDPServer
from threading import Thread

from tests.support.servers import HOST

HEADER_BYTES = 12
A_RECORD = struct.pack("!HH", 1, 1)  # The type and class.
RESPONSE_FLAGS, NXDOMAIN = 0x8580, 3


class _QueryHandler(BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        question = query[HEADER_BYTES : query.index(0, HEADER_BYTES) + 5]
        flags, answer = RESPONSE_FLAGS, b""
        if not (pod_host := self.server.pod_host):
            flags |= NXDOMAIN
            self.server.nxdomain_count += 1
        elif question.endswith(A_RECORD):
            # A pointer to the question's name, a TTL of 0 and a 4-byte address.
            answer = b"\xc0\x0c" + A_RECORD + struct.pack("!IH", 0, 4) + socket.inet_aton(pod_host)
        header = query[:2] + struct.pack("!5H", flags, 1, bool(answer), 0, 0)
        connection.sendto(header + question + answer, self.client_address)


class DnsServer(UDPServer):
    """Resolves every name to `pod_host`. While that is None, it answers NXDOMAIN."""

    def __init__(self):
        super().__init__((HOST, 0), _QueryHandler)
        self.pod_host, self.nxdomain_count = None, 0

    def format_target(self, port):
        """Return a gRPC target that is resolved by this server."""
        return f"dns://{HOST}:{self.server_address[1]}/index.test.:{port}"

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
