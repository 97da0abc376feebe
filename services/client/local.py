"""The public services, in the client's own process."""

from threading import RLock

from timbrel.app.container import ServiceContainer
from timbrel.common.api.protocols import CatalogApi, GroupsApi, RecommendApi
from timbrel.common.api.services import SERVICES
from timbrel.common.core.settings import Settings


class LocalServices:
    """No thread watches the head, so each access to a reading service refreshes it."""

    def __init__(self, settings: Settings) -> None:
        self._container = ServiceContainer(settings, SERVICES, is_server=False)
        self._lock = RLock()

    @property
    def recommend(self) -> RecommendApi:
        with self._lock:
            return self._refresh_service(self._container.recommend)

    @property
    def groups(self) -> GroupsApi:
        with self._lock:
            return self._refresh_service(self._container.groups)

    @property
    def catalog(self) -> CatalogApi:
        with self._lock:
            return self._container.catalog

    def close(self) -> None:
        self._container.close()

    def _refresh_service[Api](self, service: Api) -> Api:
        self._container.head_watcher.refresh()
        return service
