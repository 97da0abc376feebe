"""Bearer tokens, and the permissions that they grant."""

import hmac
import ipaddress
from enum import Enum, auto

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings

MIN_TOKEN_LENGTH = 16


class Permission(Enum):
    READ = auto()
    ADMIN = auto()
    INTERNAL = auto()


ALL_PERMISSIONS = set(Permission)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class AccessPolicy:
    """With no token configured, which requires a loopback host, callers have all permissions."""

    def __init__(self, settings: Settings, host: str) -> None:
        grants = [
            (settings.read_token, {Permission.READ}),
            (settings.admin_token, ALL_PERMISSIONS),
            (settings.service_token, {Permission.INTERNAL}),
        ]
        self._grants = [
            (token.strip().encode(), permissions) for token, permissions in grants if token
        ]
        tokens = [token for token, _ in self._grants]
        if not tokens and not is_loopback(host):
            raise TimbrelError(
                Reason.BAD_SETTING,
                f"Refusing to listen on {host} without credentials. Set TIMBREL_READ_TOKEN, "
                "TIMBREL_ADMIN_TOKEN and TIMBREL_SERVICE_TOKEN.",
            )
        if len(set(tokens)) < len(tokens) or any(len(token) < MIN_TOKEN_LENGTH for token in tokens):
            raise TimbrelError(
                Reason.BAD_SETTING,
                f"The tokens must differ, and have at least {MIN_TOKEN_LENGTH} characters each.",
            )

    @property
    def has_tokens(self) -> bool:
        return bool(self._grants)

    def authorise_token(self, token: str, required: Permission | None) -> set[Permission]:
        """Return the token's permissions. With `required=None`, any valid token is accepted."""
        if not self.has_tokens:
            return ALL_PERMISSIONS
        for valid_token, permissions in self._grants:
            if hmac.compare_digest(token.encode(), valid_token):
                if required and required not in permissions:
                    raise TimbrelError(Reason.ADMIN_ONLY, "This call needs the admin token.")
                return permissions
        problem = "The token is wrong" if token else "This server needs a token"
        raise TimbrelError(Reason.UNAUTHENTICATED, f"{problem}: set TIMBREL_TOKEN.")


def parse_bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""
