import pytest

from tests.support.errors import assert_raises_reason
from timbrel import Reason
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.access import AccessPolicy


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "timbrel.invalid"])
def test_access_policy_requires_tokens_off_loopback(host):
    with assert_raises_reason(Reason.BAD_SETTING, "without credentials"):
        AccessPolicy(Settings(), host)


@pytest.mark.parametrize(
    "tokens",
    [
        {"admin_token": "short"},
        {"admin_token": " " * 20},
        dict.fromkeys(["admin_token", "read_token"], "x" * 20),
    ],
)
def test_access_policy_rejects_short_or_duplicate_tokens(tokens):
    with assert_raises_reason(Reason.BAD_SETTING, "must differ"):
        AccessPolicy(Settings(**tokens), "127.0.0.1")


def test_settings_repr_omits_secrets():
    names = "token", "read_token", "admin_token", "service_token", "kafka_password"
    assert "secret" not in repr(Settings(**dict.fromkeys(names, "secret")))
