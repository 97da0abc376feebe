"""Construct the services. Each is an instance in this process, or a gRPC client."""

from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from timbrel.app.upgrade import publish_missing_song_log
from timbrel.common.api import protocols, services
from timbrel.common.api.services import ServiceSpec
from timbrel.common.core.settings import Settings
from timbrel.common.storage.audio_allowlist import AudioAllowlist
from timbrel.common.storage.blobs import open_blob_store
from timbrel.model.head_watcher import HeadListener, HeadWatcher

if TYPE_CHECKING:
    from timbrel.v1.groups_pb2 import FindGroupsRequest, FindGroupsResponse

# The files that one batch sends to a remote feature service at a time. The smallest queue has 8.
REMOTE_FILE_COUNT = 3


class ServiceContainer:
    """Imports and constructs each service on first use, so a command loads only what it needs.

    `local_services` names those in this process. With `is_server`, callers are untrusted and
    concurrent: audio addresses are restricted, excess load is rejected, and jobs are durable.
    """

    def __init__(
        self, settings: Settings, local_services: Collection[str], *, is_server: bool
    ) -> None:
        self._settings, self._local_services, self._is_server = settings, local_services, is_server
        self._resources = ExitStack()
        self._blobs = open_blob_store(settings.blob_address)
        self._allowlist = (
            AudioAllowlist.read_settings(settings) if is_server else AudioAllowlist(None)
        )
        self.head_watcher = HeadWatcher(self._blobs, exports_metrics=is_server)

    def close(self) -> None:
        self._resources.close()

    @cached_property
    def recommend(self) -> protocols.RecommendApi:
        from timbrel.recommend.scoring import Backends
        from timbrel.recommend.server import RecommendService
        from timbrel.recommend.suggestions.source import SuggesterSource

        if not self._is_server:
            publish_missing_song_log(Path(self._settings.home), self._blobs)
        backends = Backends(index=self.index, concept=self.concept, cooccur=self.cooccur)
        return self._subscribe_to_head(
            RecommendService(
                self._settings,
                self._blobs,
                self.feature,
                backends,
                self._find_groups,
                lambda: self.catalog,
                self._settings.workers if "feature" in self._local_services else REMOTE_FILE_COUNT,
                SuggesterSource(self._blobs, self._settings, self._publish_song_log),
            )
        )

    @cached_property
    def feature(self) -> protocols.FeatureApi:
        if remote := self._connect_if_remote(services.FEATURE):
            return remote
        from timbrel.feature.server import FeatureService

        service = FeatureService(self._settings, self._allowlist, sheds_load=self._is_server)
        return self._resources.enter_context(closing(service))

    @cached_property
    def concept(self) -> protocols.ConceptApi:
        if remote := self._connect_if_remote(services.CONCEPT):
            return remote
        from timbrel.concept.server import ConceptService

        return self._subscribe_to_head(ConceptService(self._blobs))

    @cached_property
    def index(self) -> protocols.IndexApi:
        if remote := self._connect_if_remote(services.INDEX):
            return remote
        from timbrel.concept.detector import load_detector
        from timbrel.index.search.service import SearchService
        from timbrel.index.server import IndexService
        from timbrel.recommend.bulk_scorers import load_bulk_scorer

        search = SearchService(
            self._blobs, self._settings, load_bulk_scorer, self._publish_song_log
        )
        return self._subscribe_to_head(IndexService(self._blobs, load_detector, song_search=search))

    @cached_property
    def cooccur(self) -> protocols.CooccurApi:
        if remote := self._connect_if_remote(services.COOCCUR):
            return remote
        from timbrel.cooccur.server import CooccurService

        return self._subscribe_to_head(CooccurService(self._blobs))

    @cached_property
    def catalog(self) -> protocols.CatalogApi:
        if remote := self._connect_if_remote(services.CATALOG):
            return remote
        from timbrel.catalog.ownership import ConflictMonitor, lock_home_for_service
        from timbrel.catalog.server import CatalogService
        from timbrel.catalog.store import CatalogStore
        from timbrel.jobs.analysis import list_current_analysis_hashes
        from timbrel.jobs.audit import Auditor
        from timbrel.jobs.handlers import create_scheduler

        settings = self._settings
        # A server's next request then sees the change, without waiting for the watcher's poll.
        on_publish = self.head_watcher.try_refresh if self._is_server else lambda: None
        if self._is_server:
            self._resources.enter_context(lock_home_for_service(Path(settings.home)))
        store = CatalogStore(Path(settings.home), self._blobs, on_publish)
        self._resources.callback(store.close)
        scheduler = create_scheduler(store, settings, self._allowlist, is_durable=self._is_server)
        self._resources.callback(scheduler.close)
        if self._is_server:
            from timbrel.catalog.stored_backups import export_backup_time

            export_backup_time(self._blobs)
            monitor = ConflictMonitor(store.database, self._blobs)
            self._subscribe_to_head(self._resources.enter_context(closing(monitor)))
            # In a conflict the service still starts, to report it and to be restored.
            if not monitor.report_conflict():
                store.publish()
                scheduler.resume_jobs()
        list_analysis_hashes = partial(list_current_analysis_hashes, settings)
        auditor = self._resources.enter_context(closing(Auditor(store.database, settings)))
        return CatalogService(store, scheduler, list_analysis_hashes, settings, auditor.audit_tags)

    @cached_property
    def groups(self) -> protocols.GroupsApi:
        if remote := self._connect_if_remote(services.GROUPS):
            return remote
        from timbrel.groups.server import GroupsService

        return self._subscribe_to_head(GroupsService(self._blobs))

    def _publish_song_log(self) -> None:
        if not self._is_server:
            publish_missing_song_log(Path(self._settings.home), self._blobs, is_search=True)

    def _find_groups(self, request: FindGroupsRequest) -> FindGroupsResponse:
        groups = self.groups
        if not self._is_server:
            self.head_watcher.refresh()
        return groups.find_groups(request)

    def _subscribe_to_head[Service: HeadListener](self, service: Service) -> Service:
        self.head_watcher.listeners.append(service)
        return service

    def _connect_if_remote[Api](self, spec: ServiceSpec[Api]) -> Api | None:
        if spec.name in self._local_services:
            return None
        from timbrel.common.rpc.remote import connect_service

        settings = self._settings
        # A public service authorises the original caller, whose token is forwarded.
        token = None if spec.is_public else settings.service_token
        address, peer = getattr(settings, f"{spec.name}_server"), f"the {spec.name} service"
        connection = connect_service(
            spec, address, settings, token=token, peer=peer, is_dependency=True
        )
        return self._resources.enter_context(connection)
