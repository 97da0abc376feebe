"""Choose the address that a new client bootstraps from.

Given several, kafka-python spends its whole bootstrap timeout on a random one. It also reports a
rejected login or certificate as a timeout.
"""

import ssl
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from kafka import errors
from kafka.net import KafkaConnectionManager, NetworkSelector

from timbrel.common.core.errors import Reason, TimbrelError

# One timeout per pass over the addresses. The second pass confirms a timeout or a failed login.
CONNECT_TIMEOUTS_MS = (1000, 5000)
LOGIN_ERRORS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


class BrokerSelector:
    """Thread-safe. `client_options` are kafka-python's, without `bootstrap_servers`."""

    def __init__(self, addresses: list[str], client_options: Mapping[str, Any]) -> None:
        self._addresses, self._client_options = addresses, client_options
        self._last_address = addresses[0]

    def select_address(self) -> str:
        """Return an address that accepts a connection and the login, trying the last one first.

        If none does, raise BAD_SETTING if a setting is the cause, and KafkaError otherwise.
        """
        addresses = list(dict.fromkeys([self._last_address, *self._addresses]))
        failures: dict[str, Exception] = {}
        for timeout_ms in CONNECT_TIMEOUTS_MS:
            for address in addresses:
                try:
                    self._probe_address(address, timeout_ms)
                except (errors.KafkaError, OSError) as error:
                    failures[address] = error
                else:
                    self._last_address = address
                    return address
            addresses = [
                address
                for address in addresses
                if isinstance(failures[address], (errors.KafkaTimeoutError, *LOGIN_ERRORS))
            ]
        for failure in failures.values():
            self._raise_if_misconfigured(failure)
        causes = "; ".join(f"{address}: {error}" for address, error in sorted(failures.items()))
        raise errors.KafkaConnectionError(f"No broker is reachable. {causes}")

    def _probe_address(self, address: str, timeout_ms: int) -> None:
        with (
            closing(NetworkSelector()) as selector,
            closing(
                KafkaConnectionManager(selector, bootstrap_servers=address, **self._client_options)
            ) as manager,
        ):
            (broker,) = manager.cluster.bootstrap_brokers()
            # `wait_for` sets the timeout, because the connection's own omits the TLS handshake.
            connection = manager.get_connection(
                broker.node_id, timeout_ms=2 * timeout_ms, refresh_metadata_on_err=False
            )
            try:
                manager.run(manager.wait_for, connection.init_future, timeout_ms)
            except errors.KafkaConnectionError as error:
                # A broker disconnects after rejecting a login, and kafka-python discards a response
                # that it reads together with the EOF. The login follows the version exchange.
                if connection.sasl_enabled and connection.broker_version:
                    raise errors.SaslAuthenticationFailedError from error
                raise

    def _raise_if_misconfigured(self, error: Exception) -> None:
        if isinstance(error, LOGIN_ERRORS):
            options = self._client_options
            message = (
                f"Kafka rejected the {options['sasl_mechanism']} login of"
                f" {options['sasl_plain_username']!r}: check TIMBREL_KAFKA_PASSWORD,"
                " TIMBREL_KAFKA_USERNAME and TIMBREL_KAFKA_SASL_MECHANISM."
            )
        elif isinstance(error.__context__, ssl.SSLCertVerificationError):
            message = (
                f"Kafka's certificate is not trusted ({error.__context__.verify_message}):"
                " check TIMBREL_KAFKA_TLS_CA and TIMBREL_KAFKA_BROKERS."
            )
        else:
            return
        raise TimbrelError(Reason.BAD_SETTING, message) from error
