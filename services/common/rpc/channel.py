"""A client's channel, which recovers from a silent peer and from a name that did not resolve."""

import json
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import grpc

from timbrel.common.api.methods import Method
from timbrel.common.core.limits import MAX_MESSAGE_BYTES
from timbrel.common.core.settings import Settings

RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.1s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
# The minimum age of a failed channel before it is replaced.
RENEWAL_SECONDS = 2
CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": 8 * MAX_MESSAGE_BYTES,
    "grpc.per_rpc_retry_buffer_size": MAX_MESSAGE_BYTES,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # Despite its name, the connection timeout. The default waits 20 s for a deleted pod.
    "grpc.min_reconnect_backoff_ms": 5000,
    "grpc.dns_min_time_between_resolutions_ms": 500,
    # An unused channel discards its resolver, and so its backoff, within twice this time.
    "grpc.client_idle_timeout_ms": 4000,
    # Without pings, a connection to a lost host is used until TCP gives up.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 5000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.ping_timeout_ms": 5000,
    "grpc.http2.max_pings_without_data": 0,
}


class RenewingChannel:
    """Replaces its gRPC channel after a call gets no response.

    A headless Service with no ready pod does not resolve, and gRPC's resolver then backs off for up
    to 120 s. No channel argument shortens that.
    """

    def __init__(self, address: str, methods: Sequence[Method], settings: Settings) -> None:
        self._address, self._methods = address, methods
        retryable_methods = [
            {"service": method.service, "method": method.name}
            for method in methods
            if method.is_read_only
        ]
        config = {
            "loadBalancingConfig": [{"round_robin": {}}],
            "methodConfig": [{"name": retryable_methods, "retryPolicy": RETRY_POLICY}],
        }
        self._options = [("grpc.service_config", json.dumps(config)), *CHANNEL_OPTIONS.items()]
        self._credentials = None
        if settings.tls_ca:
            roots = None if settings.tls_ca == "system" else Path(settings.tls_ca).read_bytes()
            self._credentials = grpc.ssl_channel_credentials(roots)
        self._lock = Lock()
        self._is_closed = False
        self._open_channel()

    def get_callable(self, method: Method) -> Any:
        if self._has_failed:
            with self._lock:
                if monotonic() - self._open_time >= RENEWAL_SECONDS and not self._is_closed:
                    # The old channel is not closed, which would cancel its calls in progress.
                    # grpcio closes it when the last of them drops its reference.
                    self._open_channel()
        return self._callables[method.name]

    def mark_failed(self) -> None:
        self._has_failed = True

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._channel.close()

    def _open_channel(self) -> None:
        if self._credentials:
            channel = grpc.secure_channel(self._address, self._credentials, self._options)
        else:
            channel = grpc.insecure_channel(self._address, self._options)
        self._callables = {
            method.name: getattr(channel, method.kind)(
                method.path, method.request.SerializeToString, method.response.FromString
            )
            for method in self._methods
        }
        self._channel, self._open_time, self._has_failed = channel, monotonic(), False
