"""The base class of the services that serve a component of a model."""

from abc import ABC, abstractmethod
from threading import Lock

from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head
from timbrel.model.manifest import Model
from timbrel.v1.model_pb2 import LoadRequest, LoadResponse


class ModelServiceBase[Component](ABC):
    """Caches the version last requested and the version last loaded, to serve both in a switch."""

    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._components: dict[str, Component] = {}
        self._load_lock = Lock()
        self._last_requested_version = ""

    @abstractmethod
    def _read_component(self, model: Model) -> Component:
        """Read this service's component of `model`."""

    def refresh(self, head: Head) -> None:
        if head.model and head.model not in self._components:
            self._load_component(head.model)

    def load(self, request: LoadRequest) -> LoadResponse:
        self._load_component(request.model)
        return LoadResponse()

    def _get_component(self, version: str) -> Component:
        self._last_requested_version = version
        return self._components.get(version) or self._load_component(version)

    def _reload_component(self, version: str) -> None:
        """Replace the cache with `version`, if it is set. Requests use the old cache until then."""
        with self._load_lock:
            self._components = (
                {version: self._read_component(Model(self._blobs, version))} if version else {}
            )

    def _load_component(self, version: str) -> Component:
        with self._load_lock:
            if version not in self._components:
                components = {version: self._read_component(Model(self._blobs, version))}
                if (active_version := self._last_requested_version) in self._components:
                    components[active_version] = self._components[active_version]
                self._components = components
            return self._components[version]
