"""The Kafka brokers and Timbrel's three topics, as configured by the settings."""

import gc
import logging
import ssl
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any, Literal, get_args

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.mapreduce.kafka.bootstrap import BrokerSelector

Role = Literal["mapper", "reducer"]
Topic = Literal[Role, "shuffle"]

BOOTSTRAP_TIMEOUT_MS = 5000
# Bounds an operation with its retries. It exceeds the 9 s in which Kafka fences a silent broker.
OPERATION_TIMEOUT_MS = 15_000
# The producer has no back-pressure of its own.
MAX_UNACKNOWLEDGED = 48

# The client logs its password at DEBUG, and each retry at WARNING or ERROR. Failures that outlast
# its retries are raised, and logged by the caller.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


class Cluster:
    """Creates clients. An outage raises KafkaError, and a wrong setting raises BAD_SETTING."""

    def __init__(self, settings: Settings) -> None:
        self.partition_count = settings.kafka_partitions
        self.session_timeout_ms = settings.kafka_session_seconds * 1000
        self._prefix = settings.kafka_prefix
        self._client_options = _build_client_options(settings)
        addresses = [address.strip() for address in settings.kafka_brokers.split(",")]
        self._broker_selector = BrokerSelector(addresses, self._client_options)
        self._topic_options: dict[str, Any] = {
            "num_partitions": self.partition_count,
            "configs": {
                "retention.ms": str(settings.kafka_retention_hours * 3_600_000),
                "compression.type": "producer",  # Overrides a codec that the brokers force.
            },
        }
        if settings.kafka_replication:
            self._topic_options["replication_factor"] = settings.kafka_replication

    def check_connection(self) -> None:
        self._broker_selector.select_address()

    def get_topic_name(self, topic: Topic) -> str:
        return f"{self._prefix}.{topic}"

    @contextmanager
    def open_producer(self) -> Iterator[KafkaProducer]:
        """Yield a producer, after creating any missing topics. It explains the block's errors."""
        options = self._select_options()
        try:
            # The producer comes first: the other clients leak a thread if no broker responds.
            with (
                self.explain_errors(),
                KafkaProducer(
                    **options,
                    allow_auto_create_topics=False,
                    acks="all",
                    enable_idempotence=False,  # Consumers discard duplicates.
                    delivery_timeout_ms=OPERATION_TIMEOUT_MS,
                    max_block_ms=OPERATION_TIMEOUT_MS,
                ) as producer,
            ):
                self._create_topics(options)
                yield producer
        except errors.KafkaError:
            gc.collect()  # A producer that fails to start leaves its sockets in a reference cycle.
            raise

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Convert a missing ACL or codec to BAD_SETTING."""
        try:
            yield
        except errors.AuthorizationError as error:
            is_group = isinstance(error, errors.GroupAuthorizationFailedError)
            acl = "Read on the groups" if is_group else "Read and Write on the topics"
            message = f"A Kafka ACL is missing: allow {acl} {self._prefix}.*"
            raise TimbrelError(
                Reason.BAD_SETTING, f"{message} ({type(error).__name__})."
            ) from error
        except errors.UnsupportedCodecError as error:
            message = f"Set compression.type=producer on the topics {self._prefix}.* ({error})."
            raise TimbrelError(Reason.BAD_SETTING, message) from error

    def create_consumer(self, **options: Any) -> KafkaConsumer:
        return KafkaConsumer(
            **self._select_options(),
            **options,
            allow_auto_create_topics=False,
            enable_auto_commit=False,
        )

    def send_messages(
        self, producer: KafkaProducer, topic: Topic, messages: Iterable[tuple[int, bytes]]
    ) -> Iterator[Any]:
        """Send each (partition, value), and yield the acknowledgements in the same order."""
        futures = (
            producer.send(self.get_topic_name(topic), value, partition=partition)
            for partition, value in messages
        )
        for batch in batched(futures, MAX_UNACKNOWLEDGED, strict=False):
            yield from (future.get() for future in batch)

    def _select_options(self) -> dict[str, Any]:
        return self._client_options | {"bootstrap_servers": self._broker_selector.select_address()}

    def _create_topics(self, options: dict[str, Any]) -> None:
        names = [self.get_topic_name(topic) for topic in get_args(Topic)]
        with _open_admin_client(options) as admin:
            if missing_topics := set(names) - set(admin.list_topics()):
                topics = dict.fromkeys(sorted(missing_topics), self._topic_options)
                for result in admin.create_topics(topics, raise_errors=False)["topics"]:
                    _raise_if_not_created(result)
                admin.wait_for_topics(names)
            for topic in admin.describe_topics(names):
                if (count := len(topic["partitions"])) not in (0, self.partition_count):
                    raise TimbrelError(
                        Reason.BAD_SETTING,
                        f"The topic {topic['name']} has {count} partitions,"
                        f" but TIMBREL_KAFKA_PARTITIONS is {self.partition_count}.",
                    )


@contextmanager
def _open_admin_client(options: dict[str, Any]) -> Iterator[KafkaAdminClient]:
    """Close the client after OPERATION_TIMEOUT_MS, since its TLS handshakes have no timeout."""
    with KafkaAdminClient(**options) as admin:
        timer = threading.Timer(OPERATION_TIMEOUT_MS / 1000, admin.close)
        timer.start()
        try:
            yield admin
        except RuntimeError as error:  # The timer closed it, or there is no controller.
            raise errors.KafkaTimeoutError(str(error)) from error
        finally:
            timer.cancel()
            timer.join()


def _raise_if_not_created(result: dict[str, Any]) -> None:
    """Check one topic of a CreateTopics response. Another process may have created it first."""
    error_type = errors.for_code(result["error_code"])
    if error_type in (errors.NoError, errors.TopicAlreadyExistsError):
        return
    cause = result["error_message"] or error_type.__name__
    if error_type is errors.TopicAuthorizationFailedError:
        cause = "an ACL is missing. Allow Create, Read and Write on it."
    elif error_type is errors.InvalidReplicationFactorError:
        cause = f"too few brokers for TIMBREL_KAFKA_REPLICATION or the brokers' default. {cause}"
    elif error_type not in (errors.PolicyViolationError, errors.InvalidConfigurationError):
        raise error_type(cause)
    message = f"Cannot create the Kafka topic {result['name']}: {cause}"
    raise TimbrelError(Reason.BAD_SETTING, message)


def _build_client_options(settings: Settings) -> dict[str, Any]:
    protocol = settings.kafka_protocol
    options: dict[str, Any] = {
        "security_protocol": protocol,
        "client_id": "timbrel",
        "bootstrap_timeout_ms": BOOTSTRAP_TIMEOUT_MS,
        "request_timeout_ms": 10_000,
        "reconnect_backoff_max_ms": 1000,
    }
    if "SSL" in protocol:
        options["ssl_context"] = _create_tls_context(settings)
    if "SASL" in protocol:
        if not (settings.kafka_username and settings.kafka_password):
            message = f"{protocol} needs TIMBREL_KAFKA_USERNAME and TIMBREL_KAFKA_PASSWORD."
            raise TimbrelError(Reason.BAD_SETTING, message)
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password
    elif settings.kafka_password:
        message = f"With a password, TIMBREL_KAFKA_PROTOCOL must use SASL; got {protocol}."
        raise TimbrelError(Reason.BAD_SETTING, message)
    return options


def _create_tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_tls_ca or None)
        if settings.kafka_tls_cert:
            context.load_cert_chain(settings.kafka_tls_cert, settings.kafka_tls_key or None)
    except OSError as error:
        message = f"A file in TIMBREL_KAFKA_TLS_CA, _CERT or _KEY is unusable: {error}."
        raise TimbrelError(Reason.BAD_SETTING, message) from error
    return context
