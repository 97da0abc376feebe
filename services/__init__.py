"""Music tags for every attribute, learned from your own catalogue."""

from typing import TYPE_CHECKING, Any

from timbrel.common.core.errors import Reason, TimbrelError

if TYPE_CHECKING:
    from timbrel.client.client import Client

__all__ = ["Client", "Reason", "TimbrelError"]


def __getattr__(name: str) -> Any:
    # On demand, so that `timbrel --help` and the workers start quickly.
    if name == "Client":
        from timbrel.client.client import Client

        return Client
    raise AttributeError(name)
