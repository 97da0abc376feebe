import re
from dataclasses import fields

import pytest

from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment, run_timbrel
from tests.support.servers import ROOT
from timbrel import Reason
from timbrel.common.core.settings import Settings


def test_read_environment_converts_values_and_ignores_empty_ones(monkeypatch):
    monkeypatch.setenv("TIMBREL_WORKERS", "3")
    monkeypatch.setenv("TIMBREL_INDEX_SERVER", "dns:///index:50051")
    monkeypatch.setenv("TIMBREL_KAFKA_PARTITIONS", "")
    monkeypatch.setenv("TIMBREL_HOME", "/caf\udce9")
    settings = Settings.read_environment()
    assert (settings.workers, settings.kafka_partitions) == (3, 24)
    assert (settings.index_server, settings.home) == ("dns:///index:50051", "/caf\udce9")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("WORKERS", "0", "an integer from 1"),
        ("WORKERS", "1.5", "an integer from 1"),
        ("OFFLINE", "maybe", "1, 0, true or false"),
        ("WEIGHTS_URL", "mirror", "an HTTP or HTTPS URL"),
        ("INDEX_SERVER", "index", "HOST:PORT"),
        ("KAFKA_BROKERS", "a:9092,b", "a list of HOST:PORT"),
        ("KAFKA_PREFIX", "a b", "a Kafka topic name"),
        ("KAFKA_PARTITIONS", "0", "an integer from 1"),
        ("KAFKA_REPLICATION", "three", "an integer from 1"),
        ("KAFKA_PROTOCOL", "TLS", "one of PLAINTEXT, SSL"),
        ("KAFKA_SASL_MECHANISM", "GSSAPI", "one of PLAIN, SCRAM"),
    ],
)
def test_read_environment_names_an_invalid_variable(monkeypatch, name, value, expected):
    monkeypatch.setenv(f"TIMBREL_{name}", value)
    with assert_raises_reason(Reason.BAD_SETTING, f"TIMBREL_{name} must be {expected}.*'{value}'"):
        Settings.read_environment()


def test_read_environment_runs_before_a_server_starts():
    result = run_timbrel("run", "index", env=make_environment(index_server="index"), status=1)
    assert "TIMBREL_INDEX_SERVER must be HOST:PORT" in result.stderr


def test_settings_fields_are_the_documented_variables():
    def read_documented_names(page):
        return set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs" / page).read_text()))

    documented = read_documented_names("configuration.md")
    documented |= {f"KAFKA_{name}" for name in read_documented_names("kafka.md")}
    assert {setting.name.upper() for setting in fields(Settings)} <= documented


def test_settings_repr_omits_secrets():
    assert "secret" not in repr(Settings(admin_token="secret", kafka_password="secret"))
