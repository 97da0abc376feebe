"""One client, for a catalogue on this machine and for a server alike."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from timbrel.client.arguments import validate_collections
from timbrel.client.batches import BatchSender, BatchSong, is_audio_address, upload_file
from timbrel.client.jobs import follow_job, parse_job_result
from timbrel.client.paging import iterate_pages
from timbrel.client.review import (
    DecisionLike,
    QueueFilters,
    build_queue_request,
    convert_decisions,
    fetch_queue_page,
    iterate_queue_items,
    resolve_author,
)
from timbrel.client.search import QueryOptions, build_query, fetch_results
from timbrel.common.api.protocols import PublicServices
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.common.core.settings import Settings
from timbrel.v1 import catalog_pb2 as pb
from timbrel.v1 import review_pb2, search_pb2
from timbrel.v1.audit_pb2 import AuditTagsRequest, SuspectTag
from timbrel.v1.backup_pb2 import Backup, CreateBackupRequest, ListBackupsRequest
from timbrel.v1.job_pb2 import Failure, Job, JobRequest, ListFailuresRequest, ListJobsRequest
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendResponse
from timbrel.v1.server_info_pb2 import GetServerInfoRequest, ServerInfo
from timbrel.v1.song_pb2 import Features, Tagging
from timbrel.v1.suggest_pb2 import SuggestTagsRequest, SuggestTagsResponse
from timbrel.v1.summary_pb2 import CatalogSummary, GetSummaryRequest

if TYPE_CHECKING:
    from timbrel.client.groups import GroupsClient
    from timbrel.client.ingest import AddReport
    from timbrel.client.review_import import ImportReport
    from timbrel.client.scan import CompletedScan
    from timbrel.client.write_back.report import ResultCallback, WriteReport

StrPath = str | os.PathLike[str]


class RecommendOptions(TypedDict, total=False):
    """The fields of RecommendRequest, which recommend.proto explains."""

    top_n: int
    neighbours: int
    attributes: Sequence[str]
    min_score: float
    known_tags: Sequence[str]
    all: bool
    similar: int
    segment_seconds: float
    groups: bool
    descriptors: bool


class Client:
    """Talks to `server`, by default TIMBREL_SERVER; without either, works in this process.

    Every failure is a TimbrelError. A client may be shared between threads.
    """

    def __init__(self, server: str = "", *, settings: Settings | None = None) -> None:
        settings = settings or Settings.read_environment()
        self.settings = replace(settings, server=server or settings.server)
        if self.settings.server:
            from timbrel.client.remote import RemoteServices

            services: RemoteServices | LocalServices = RemoteServices(self.settings)
        else:
            from timbrel.client.local import LocalServices

            services = LocalServices(self.settings)
        # The methods of each service take and return the messages of its proto.
        self.services: PublicServices = services
        self._close_services = services.close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._close_services()

    @property
    def groups(self) -> GroupsClient:
        from timbrel.client.groups import GroupsClient

        return GroupsClient(self)

    def recommend(self, audio: StrPath, **options: Unpack[RecommendOptions]) -> RecommendResponse:
        """Recommend tags for an audio file, or for an s3:// address."""
        validate_collections(options)
        name = os.fspath(audio)
        if is_audio_address(name, self.settings):
            request = RecommendRequest(audio_address=name, **options)
            return self.services.recommend.recommend(request)
        return upload_file(self.services, name, RecommendRequest(**options))

    def recommend_batch(
        self,
        songs: Iterable[BatchSong] = (),
        *,
        ids: Iterable[str] = (),
        **options: Unpack[RecommendOptions],
    ) -> list[RecommendResponse | TimbrelError]:
        """Return a response or an error for each of `songs` and then each of `ids`, in order.

        A song is an audio file, an s3:// address, or a RecommendRequest with its own options.
        There may be any number. A failure of a whole batch, such as UNAVAILABLE, is raised.
        """
        return list(self.iterate_recommendations(songs, ids=ids, **options))

    def iterate_recommendations(
        self,
        songs: Iterable[BatchSong] = (),
        *,
        ids: Iterable[str] = (),
        **options: Unpack[RecommendOptions],
    ) -> Iterator[RecommendResponse | TimbrelError]:
        """As `recommend_batch`, but read the input and yield the results a batch at a time."""
        validate_collections({"songs": songs, "ids": ids, **options})
        requests = (RecommendRequest(song_id=song_id, **options) for song_id in ids)
        sender = BatchSender(self.services, self.settings, RecommendRequest(**options))
        return sender.iterate_results(chain(songs, requests))

    def recommend_by_id(
        self, song_id: str, **options: Unpack[RecommendOptions]
    ) -> RecommendResponse:
        validate_collections(options)
        return self.services.recommend.recommend(RecommendRequest(song_id=song_id, **options))

    def recommend_by_vector(
        self, values: Iterable[float], feature_id: str, **options: Unpack[RecommendOptions]
    ) -> RecommendResponse:
        validate_collections(options)
        features = Features(feature_id=feature_id, values=values)
        return self.services.recommend.recommend(RecommendRequest(features=features, **options))

    def suggest_tags(
        self,
        known_tags: Sequence[str] = (),
        *,
        prefix: str = "",
        top_n: int = 0,
        attributes: Sequence[str] = (),
    ) -> SuggestTagsResponse:
        """Rank the tags to add to `known_tags`, without audio. See suggest.proto."""
        validate_collections({"known_tags": known_tags, "attributes": attributes})
        request = SuggestTagsRequest(
            known_tags=known_tags, prefix=prefix, top_n=top_n, attributes=attributes
        )
        return self.services.recommend.suggest_tags(request)

    def search_songs(
        self,
        text: str = "",
        *,
        limit: int | None = 20,
        order: str = "",
        facets: bool = False,
        top_n: int = 0,
        strict: bool = False,
        **options: Unpack[QueryOptions],
    ) -> search_pb2.SearchSongsResponse:
        """Return up to `limit` hits, or with None all. search.proto explains the arguments."""
        query = build_query(self.services, text, options)
        request = search_pb2.SearchSongsRequest(
            query=query, order=order, facets=facets, top_n=top_n, strict=strict
        )
        return fetch_results(self.services, request, limit)

    def build_playlist(
        self,
        text: str = "",
        *,
        limit: int = 25,
        strict: bool = False,
        files_only: bool = False,
        **options: Unpack[QueryOptions],
    ) -> search_pb2.Playlist:
        """Return a search's best matches in playing order."""
        query = build_query(self.services, text, options)
        request = search_pb2.BuildPlaylistRequest(
            query=query, limit=limit, strict=strict, files_only=files_only
        )
        return self.services.recommend.build_playlist(request)

    def add(
        self,
        *sources: StrPath,
        vectors: StrPath | None = None,
        feature_id: str = "",
        prune: bool = False,
        sheet: str = "",
        columns: Mapping[str, str] | None = None,
        audio_root: StrPath | None = None,
        scan: CompletedScan | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> AddReport:
        """Add directories, files and manifests. Failed songs are counted; `failures` lists them.

        `columns` maps headings to fields, and `audio_root` is searched for the manifests' files.
        `scan` is internal: `timbrel watch` passes its own walk, and the files that have settled.
        """
        from timbrel.client.ingest import ManifestOptions, add_sources

        options = ManifestOptions(
            Path(vectors) if vectors else None,
            feature_id,
            sheet,
            columns or {},
            Path(audio_root) if audio_root else None,
        )
        return add_sources(
            self.services.catalog,
            [os.fspath(source) for source in sources],
            options,
            is_remote=bool(self.settings.server),
            prune=prune,
            scan=scan,
            progress=progress,
        )

    def retag(
        self,
        song_id: str,
        *,
        add: Iterable[Tagging] = (),
        remove: Iterable[Tagging] = (),
        clear: Iterable[Tagging] = (),
        bpm: float | None = None,
        key: str | None = None,
        author: str = "",
    ) -> pb.Song:
        """Accept, reject or withdraw decisions on tags. `author` defaults to the login name.

        `bpm` and `key` outrank the file, tables and estimates. 0 and "" withdraw them.
        """
        author = resolve_author(author)
        request = pb.RetagSongRequest(
            id=song_id, add=add, remove=remove, clear=clear, bpm=bpm, key=key, author=author
        )
        return self.services.catalog.retag_song(request)

    def write_tags(
        self,
        *paths: StrPath,
        query: str | None = None,
        attributes: Sequence[str] = (),
        min_score: float | None = None,
        join: bool = False,
        apply: bool = False,
        undo: bool = False,
        on_result: ResultCallback | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> WriteReport:
        """Preview the catalogue's tags for the files on this machine, or with `apply` write them.

        `min_score` adds undecided suggestions, and `undo` restores the files of the latest write.
        A file that is skipped is in the report, and `on_result` gets each file when it is done.
        """
        from timbrel.client.write_back.commands import WriteCommand, WriteOptions
        from timbrel.client.write_back.selection import PathFilter

        validate_collections({"attributes": attributes})
        options = WriteOptions(query, tuple(attributes), min_score, join)
        path_filter = PathFilter([os.fspath(path) for path in paths])
        command = WriteCommand(self, path_filter, on_result, progress)
        if undo:
            command.undo_last_write(options)
        elif apply:
            command.apply_changes(options)
        else:
            command.preview_changes(options)
        return command.report

    def list_review_queue(
        self,
        *,
        page_size: int = 0,
        progress: ProgressCallback = ignore_progress,
        **filters: Unpack[QueueFilters],
    ) -> Iterator[review_pb2.ReviewItem]:
        """Yield the undecided suggestions. Decisions may be made during the iteration."""
        return iterate_queue_items(self.services, progress, build_queue_request(filters, page_size))

    def summarise_review_queue(
        self, *, progress: ProgressCallback = ignore_progress, **filters: Unpack[QueueFilters]
    ) -> review_pb2.ReviewSummary:
        request = build_queue_request(filters, page_size=1)
        return fetch_queue_page(self.services, progress, request).summary

    def review_tags(
        self,
        decisions: Iterable[DecisionLike],
        *,
        author: str = "",
        request_id: str = "",
        skip_invalid: bool = False,
    ) -> review_pb2.ReviewTagsResponse:
        """Record `(song_id, attribute, tag, "accept" | "reject" | "clear")`s as one batch."""
        request = review_pb2.ReviewTagsRequest(
            decisions=convert_decisions(decisions),
            author=resolve_author(author),
            request_id=request_id,
            skip_invalid=skip_invalid,
        )
        return self.services.catalog.review_tags(request)

    def accept_suggestions(
        self,
        expected_count: int,
        *,
        author: str = "",
        request_id: str = "",
        **filters: Unpack[QueueFilters],
    ) -> review_pb2.ReviewTagsResponse:
        """Accept all that match as one batch. `expected_count` is from `summarise_review_queue`."""
        request = review_pb2.AcceptSuggestionsRequest(
            queue=build_queue_request(filters),
            expected_count=expected_count,
            author=resolve_author(author),
            request_id=request_id,
        )
        return self.services.recommend.accept_suggestions(request)

    def undo_review(
        self, batch_id: int = 0, *, request_id: str = ""
    ) -> review_pb2.ReviewTagsResponse:
        """Undo a batch of decisions, by default the last."""
        request = review_pb2.ReviewTagsRequest(undo=True, batch_id=batch_id, request_id=request_id)
        return self.services.catalog.review_tags(request)

    def import_review(
        self,
        path: StrPath,
        *,
        sheet: str = "",
        author: str = "",
        progress: ProgressCallback = ignore_progress,
    ) -> ImportReport:
        from timbrel.client.review_import import import_review_table

        author = resolve_author(author)
        return import_review_table(self.services.catalog, Path(path), sheet, author, progress)

    def remove(self, *song_ids: str) -> None:
        self.services.catalog.remove_songs(pb.RemoveSongsRequest(ids=song_ids))

    def song(self, song_id: str) -> pb.Song:
        return self.services.catalog.get_song(pb.GetSongRequest(id=song_id))

    def songs(self) -> Iterator[pb.Song]:
        for page in iterate_pages(
            self.services.catalog.list_songs, pb.ListSongsRequest(page_size=1000)
        ):
            yield from page.songs

    def tags(self) -> Iterator[pb.CatalogTag]:
        for page in iterate_pages(self.services.catalog.list_tags, pb.ListTagsRequest()):
            yield from page.tags

    def get_summary(self) -> CatalogSummary:
        """Count the songs that have each attribute. See summary.proto."""
        return self.services.catalog.get_summary(GetSummaryRequest())

    def audit_tags(
        self,
        *,
        attributes: Sequence[str] = (),
        missing: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> Iterator[SuspectTag]:
        """Yield the given tags that are probably wrong, worst first, or the `missing` ones."""
        validate_collections({"attributes": attributes})
        request = AuditTagsRequest(attributes=attributes, missing=missing, page_size=1000)
        for page in iterate_pages(self.services.catalog.audit_tags, request):
            if page.pending:
                progress("audit", round(100 * page.progress), 100)
            yield from page.tags

    def set_vocabulary(
        self, path: StrPath | None, *, closed: bool = False, sheet: str = ""
    ) -> list[str]:
        """Apply a vocabulary file or, with None, go back to the default.

        With `closed`, only the file's tags are recommended. Return those that have no attribute.
        """
        from timbrel.model.vocabulary_tags import assign_tag_attributes
        from timbrel.vocabulary.file import read_vocabulary

        if not path:
            self.services.catalog.set_vocabulary(pb.Vocabulary())
            return []
        vocabulary = read_vocabulary(Path(path), sheet=sheet, is_closed=closed)
        self.services.catalog.set_vocabulary(pb.Vocabulary(json=vocabulary.to_json()))
        return [name for name, value in assign_tag_attributes(vocabulary).items() if not value]

    def train(
        self,
        preset: str = "",
        *,
        feature_id: str = "",
        index: str = "",
        progress: ProgressCallback = ignore_progress,
    ) -> dict[str, Any]:
        request = pb.TrainRequest(preset=preset, feature_id=feature_id, index=index)
        job = self.services.catalog.train(request)
        return parse_job_result(self.follow(job.id, progress))

    def evaluate(
        self,
        preset: str = "",
        *,
        feature_id: str = "",
        progress: ProgressCallback = ignore_progress,
    ) -> dict[str, Any]:
        job = self.services.catalog.evaluate(pb.TrainRequest(preset=preset, feature_id=feature_id))
        return parse_job_result(self.follow(job.id, progress))

    def get_server_info(self) -> ServerInfo:
        """Return the version, model, attributes, encoders and limits."""
        return self.services.recommend.get_server_info(GetServerInfoRequest())

    def models(self) -> list[pb.Model]:
        return list(self.services.catalog.list_models(pb.ListModelsRequest()).models)

    def switch_model(self, version: str) -> pb.Model:
        return self.services.catalog.switch_model(pb.SwitchModelRequest(version=version))

    def prune_models(self, *, keep: int) -> list[pb.Model]:
        return list(self.services.catalog.prune_models(pb.PruneModelsRequest(keep=keep)).models)

    def create_backup(
        self, *, keep: int = 0, progress: ProgressCallback = ignore_progress
    ) -> dict[str, Any]:
        """Store a backup in the blob store. With `keep`, then delete all but that many."""
        job = self.services.catalog.create_backup(CreateBackupRequest(keep=keep))
        return parse_job_result(self.follow(job.id, progress))

    def list_backups(self) -> Iterator[Backup]:
        for page in iterate_pages(self.services.catalog.list_backups, ListBackupsRequest()):
            yield from page.backups

    def jobs(self) -> Iterator[Job]:
        for page in iterate_pages(self.services.catalog.list_jobs, ListJobsRequest()):
            yield from page.jobs

    def cancel(self, job_id: str) -> Job:
        return self.services.catalog.cancel_job(JobRequest(id=job_id))

    def failures(self, job_id: str = "") -> Iterator[Failure]:
        """List the songs that a job, by default the latest, could not add."""
        request = ListFailuresRequest(job_id=job_id, page_size=1000)
        for page in iterate_pages(self.services.catalog.list_failures, request):
            yield from page.failures

    def follow(self, job_id: str, progress: ProgressCallback = ignore_progress) -> Job:
        """Wait for a job to end, in whatever state."""
        return follow_job(self.services.catalog, job_id, progress)
