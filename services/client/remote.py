"""The public services, at a gateway's address."""

from contextlib import ExitStack

from timbrel.common.api.services import CATALOG, GROUPS, RECOMMEND, ServiceSpec
from timbrel.common.core.settings import Settings
from timbrel.common.rpc.remote import connect_service


class RemoteServices:
    def __init__(self, settings: Settings) -> None:
        self._connections = ExitStack()

        def open_connection[Api](spec: ServiceSpec[Api]) -> Api:
            address = settings.server
            connection = connect_service(
                spec, address, settings, token=settings.token, peer=address
            )
            return self._connections.enter_context(connection)

        self.recommend = open_connection(RECOMMEND)
        self.catalog = open_connection(CATALOG)
        self.groups = open_connection(GROUPS)

    def close(self) -> None:
        self._connections.close()
