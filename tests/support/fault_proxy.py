"""A TCP proxy on loopback that injects network faults between a client and a real server.

with FaultProxy(server_port) as proxy:
    client = connect(proxy.address)
    proxy.start_blackhole()
"""

import socket
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread

from tests.support.servers import HOST

CHUNK_BYTES = 1 << 16
THROTTLE_INTERVAL_SECONDS = 0.1


@dataclass
class _Connection:
    client: socket.socket
    server: socket.socket
    is_silent: bool

    def shut_down(self):
        for endpoint in self.client, self.server:
            with suppress(OSError):
                endpoint.shutdown(socket.SHUT_RDWR)


class FaultProxy:
    """Forwards `port` to `target_port`. `port=0` selects a free port.

    `target_port` and `response_bytes_per_second` (None for no limit) may be assigned at any time.
    """

    def __init__(self, target_port, *, port=0, response_bytes_per_second=None):
        self.target_port, self.port = target_port, port
        self.response_bytes_per_second = response_bytes_per_second
        self._is_blackhole = False
        self._connections, self._threads = [], []
        self._lock, self._stopped = Lock(), Event()

    @property
    def address(self):
        return f"{HOST}:{self.port}"

    @property
    def connection_count(self):
        return len(self._connections)

    def start_blackhole(self):
        """Discard all bytes of open and new connections, with no FIN or RST, like a lost host."""
        self._is_blackhole = True
        self.silence_connections()

    def silence_connections(self):
        """Discard all further bytes of the open connections only, like an expired NAT entry."""
        with self._lock:
            for connection in self._connections:
                connection.is_silent = True

    def __enter__(self):
        self._listener = socket.create_server((HOST, self.port))
        self._listener.settimeout(0.2)
        self.port = self._listener.getsockname()[1]
        self._accept_thread = Thread(target=self._accept_connections, daemon=True)
        self._accept_thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._accept_thread.join()
        self._listener.close()
        for connection in self._connections:
            connection.shut_down()
        for thread in self._threads:
            thread.join()
        for connection in self._connections:
            connection.client.close()
            connection.server.close()

    def _accept_connections(self):
        while not self._stopped.is_set():
            with suppress(OSError):
                client, _ = self._listener.accept()
                self._open_connection(client)

    def _open_connection(self, client):
        server = socket.socket()
        with self._lock:
            connection = _Connection(client, server, self._is_blackhole)
            self._connections.append(connection)
        if connection.is_silent:
            directions = [(client, server)]
        elif server.connect_ex((HOST, self.target_port)):
            connection.shut_down()
            return
        else:
            directions = [(client, server), (server, client)]
        for source, destination in directions:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            arguments = connection, source, destination
            self._threads.append(Thread(target=self._forward_bytes, args=arguments, daemon=True))
            self._threads[-1].start()

    def _forward_bytes(self, connection, source, destination):
        with suppress(OSError):
            while chunk := source.recv(CHUNK_BYTES):
                while chunk and not connection.is_silent:
                    rate = self.response_bytes_per_second if source is connection.server else None
                    size = max(1, int(rate * THROTTLE_INTERVAL_SECONDS)) if rate else len(chunk)
                    destination.sendall(chunk[:size])
                    if rate:
                        self._stopped.wait(min(size, len(chunk)) / rate)
                    chunk = chunk[size:]
        if not connection.is_silent:
            connection.shut_down()
