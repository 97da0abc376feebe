"""The ACLs in docs/kafka.md are sufficient, and each missing one is named."""

import re
import threading
from contextlib import closing

import pytest
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from tests.common.mapreduce.kafka.harness import KafkaJobHarness
from tests.common.mapreduce.kafka.jobs import run_poco
from tests.support.errors import assert_raises_reason
from tests.support.servers import ROOT, wait_until
from timbrel.common.core.errors import Reason
from timbrel.common.mapreduce.kafka.worker import run_worker

pytestmark = pytest.mark.kafka


@pytest.fixture
def harness(broker, tmp_path):
    login = {"kafka_username": broker.RESTRICTED_USERNAME, "kafka_sasl_mechanism": "PLAIN"}
    with closing(KafkaJobHarness(broker, tmp_path, **broker.secure_settings | login)) as harness:
        yield harness


def grant_documented_acls(harness, omitted=None):
    """Allow each (resource type, operation) of the docs' table, except `omitted`."""
    text = (ROOT / "docs/kafka.md").read_text()
    rows = re.findall(r"^\| (Topic|Group) \| `(\w+)` \|", text, re.MULTILINE)
    assert omitted in (None, *rows)
    with harness.open_admin_client() as admin:
        for resource_type, operation in set(rows) - {omitted}:
            fields = (
                f"User:{harness.settings.kafka_username}",
                "*",
                ACLOperation[operation.upper()],
                ACLPermissionType.ALLOW,
                ResourcePattern(
                    ResourceType[resource_type.upper()],
                    harness.get_topic_name(""),
                    ACLResourcePatternType.PREFIXED,
                ),
            )
            admin.create_acls([ACL(*fields)])
            wait_until(lambda fields=fields: admin.describe_acls(ACLFilter(*fields))[0])


def test_run_succeeds_with_the_documented_acls(harness, expected):
    grant_documented_acls(harness)
    harness.start_worker("mapper")
    harness.start_worker("reducer")
    assert run_poco(harness.runner) == expected[1]


@pytest.mark.parametrize("operation", ["Create", "Write"])
def test_run_fails_without_an_acl(harness, operation):
    grant_documented_acls(harness, omitted=("Topic", operation))
    with assert_raises_reason(Reason.BAD_SETTING, f"ACL is missing.*{operation}"):
        run_poco(harness.runner)


@pytest.mark.parametrize("resource_type", ["Topic", "Group"])
def test_run_worker_fails_without_a_read_acl(harness, resource_type):
    grant_documented_acls(harness, omitted=(resource_type, "Read"))
    cause = f"ACL is missing: allow Read.* on the {resource_type.lower()}s"
    with assert_raises_reason(Reason.BAD_SETTING, cause):
        run_worker("mapper", harness.settings, threading.Event(), {})
