"""Configuration. Each field is read from the environment variable TIMBREL_<FIELD>."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
import platformdirs
from msgspec import Meta

from timbrel.common.core.errors import Reason, TimbrelError

# A description completes the sentence "VARIABLE must be ...".
Count = Annotated[int, Meta(ge=1, le=9999, description="an integer from 1 to 9999")]
Address = Annotated[str, Meta(pattern=r"^\S+:[0-9]{1,5}\Z", description="HOST:PORT")]
AddressList = Annotated[
    str, Meta(pattern=r"^\S+:[0-9]+(, *\S+:[0-9]+)*\Z", description="a list of HOST:PORT")
]
Flag = Annotated[bool, Meta(description="1, 0, true or false")]
HttpUrl = Annotated[str, Meta(pattern=r"^https?://\S+\Z", description="an HTTP or HTTPS URL")]
TopicName = Annotated[str, Meta(pattern=r"(?a)^[\w.-]{1,200}\Z", description="a Kafka topic name")]


@dataclass(frozen=True)
class Settings:
    """The field names are public: docs/configuration.md and docs/kafka.md describe each one."""

    home: str = field(default_factory=lambda: platformdirs.user_data_dir("timbrel"))
    cache: str = field(default_factory=lambda: platformdirs.user_cache_dir("timbrel"))
    blobs: str = ""
    audio_roots: str = ""
    weights: str = ""
    weights_url: HttpUrl = ""
    offline: Flag = False
    encoder: str = ""
    workers: Count = field(default_factory=lambda: os.process_cpu_count() or 1)

    server: str = ""
    feature_server: Address = "127.0.0.1:50052"
    concept_server: Address = "127.0.0.1:50053"
    index_server: Address = "127.0.0.1:50054"
    cooccur_server: Address = "127.0.0.1:50055"
    catalog_server: Address = "127.0.0.1:50056"
    groups_server: Address = "127.0.0.1:50057"

    token: str = field(default="", repr=False)
    read_token: str = field(default="", repr=False)
    admin_token: str = field(default="", repr=False)
    service_token: str = field(default="", repr=False)
    listen_access: Literal["admin", "read"] = "admin"
    tls_cert: str = ""
    tls_key: str = ""
    tls_ca: str = ""

    kafka_brokers: AddressList = ""
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_tls_ca: str = ""
    kafka_tls_cert: str = ""
    kafka_tls_key: str = ""
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str = ""
    kafka_password: str = field(default="", repr=False)
    kafka_prefix: TopicName = "timbrel"
    kafka_partitions: Count = 24
    kafka_replication: Count = 0  # 0 selects the brokers' default.
    kafka_retention_hours: Count = 24
    kafka_session_seconds: Count = 10

    @classmethod
    def read_environment(cls) -> Self:
        """Raise BAD_SETTING for an invalid variable. An empty one takes its default."""
        values = {}
        for setting in fields(cls):
            variable = f"TIMBREL_{setting.name.upper()}"
            if text := os.environ.get(variable):
                try:
                    values[setting.name] = msgspec.convert(text, setting.type, strict=False)
                except msgspec.ValidationError, UnicodeError:
                    message = f"{variable} must be {_describe_type(setting.type)}; got {text!r}."
                    raise TimbrelError(Reason.BAD_SETTING, message) from None
        return cls(**values)

    @property
    def weights_settings(self) -> dict[str, Any]:
        """The fields that say where the encoders' weights come from."""
        return {
            name: getattr(self, name) for name in ("cache", "weights", "weights_url", "offline")
        }

    @property
    def blob_address(self) -> str:
        return self.blobs or str(Path(self.home, "blobs"))


def _describe_type(annotation: object) -> str:
    match get_args(annotation):
        case _, Meta(description=description):
            return str(description)
        case choices:
            return f"one of {', '.join(choices)}"
