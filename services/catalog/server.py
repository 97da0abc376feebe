"""The catalog service."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from timbrel.catalog import listings, song_files
from timbrel.catalog.db import models, songs, state
from timbrel.catalog.db.jobs import JobKind
from timbrel.catalog.models import prune_models, switch_model
from timbrel.catalog.removal import remove_songs
from timbrel.catalog.retag import reapply_rejections, retag_song
from timbrel.catalog.review import review_tags
from timbrel.catalog.song_changes import list_song_changes
from timbrel.catalog.store import CatalogStore
from timbrel.catalog.summary import Summariser
from timbrel.common.api.paging import parse_page_token
from timbrel.common.api.requests import validate_train_request
from timbrel.common.api.uploads import peek_stream, receive_file
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.common.core.validation import validate_count
from timbrel.common.runtime.call_context import current_call
from timbrel.common.storage.keys import format_upload_key, get_owner_prefix
from timbrel.v1 import backup_pb2, job_pb2, review_pb2
from timbrel.v1 import catalog_pb2 as pb
from timbrel.v1.audit_pb2 import AuditTagsRequest, AuditTagsResponse
from timbrel.v1.groups_pb2 import BuildGroupsRequest
from timbrel.v1.summary_pb2 import CatalogSummary, GetSummaryRequest
from timbrel.vocabulary.vocabulary import Vocabulary

TAGS_PER_PAGE = 10_000


class Scheduler(Protocol):
    """What the service needs of `jobs.scheduler`, which is in a higher layer."""

    def submit_job(
        self, kind: JobKind, inputs: Iterable[bytes], get_request_id: Callable[[], str]
    ) -> job_pb2.Job: ...
    def get_job(self, job_id: str) -> job_pb2.Job: ...
    def cancel_job(self, job_id: str) -> job_pb2.Job: ...
    def has_running_jobs(self) -> bool: ...


class CatalogService:
    def __init__(
        self,
        store: CatalogStore,
        scheduler: Scheduler,
        list_analysis_hashes: Callable[[], tuple[str, str]],
        settings: Settings,
        audit_tags: Callable[[AuditTagsRequest], AuditTagsResponse],
    ) -> None:
        self._store, self._scheduler, self._settings = store, scheduler, settings
        self._list_analysis_hashes, self._audit_tags = list_analysis_hashes, audit_tags
        self._tag_cache: tuple[tuple[str, int, str] | None, list[pb.CatalogTag]] = None, []
        self._summariser = Summariser()

    def add_songs(self, requests: Iterable[pb.AddSongsRequest]) -> job_pb2.Job:
        return self._submit_stream(JobKind.ADD, requests)

    def build_groups(self, requests: Iterable[BuildGroupsRequest]) -> job_pb2.Job:
        return self._submit_stream(JobKind.GROUPS, requests)

    def _submit_stream(
        self, kind: JobKind, requests: Iterable[pb.AddSongsRequest | BuildGroupsRequest]
    ) -> job_pb2.Job:
        last_request: pb.AddSongsRequest | BuildGroupsRequest = pb.AddSongsRequest()

        def serialise_requests() -> Iterator[bytes]:
            nonlocal last_request
            for last_request in requests:
                yield last_request.SerializeToString()
            if not last_request.last:
                message = "The stream ended without a message marked `last`. Nothing was stored."
                raise TimbrelError(Reason.UPLOAD_INCOMPLETE, message)

        self._store.validate_ownership()
        return self._scheduler.submit_job(
            kind, serialise_requests(), lambda: last_request.request_id
        )

    def upload_audio(self, requests: Iterable[pb.UploadAudioRequest]) -> pb.UploadAudioResponse:
        first, requests = peek_stream(requests)
        if not re.fullmatch("[0-9a-f]{64}", first.sha256):
            raise TimbrelError(
                Reason.BAD_REQUEST, "sha256 must be 64 lower-case hexadecimal digits."
            )
        blobs, key = self._store.blobs, format_upload_key(first.sha256)
        if not blobs.list_keys(get_owner_prefix(key)):
            self._store.validate_ownership()
            chunks = (request.chunk for request in requests)
            with receive_file(chunks) as path, path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != first.sha256:
                    raise TimbrelError(
                        Reason.UPLOAD_INCOMPLETE, "The upload does not match its sha256."
                    )
                blobs.put(key, path)
        return pb.UploadAudioResponse(address=os.fsencode(f"{blobs.address}/{key}"))

    def list_stamps(self, request: pb.ListStampsRequest) -> pb.ListStampsResponse:
        analysis_hashes = self._list_analysis_hashes()
        with self._store.database.read() as db:
            return listings.list_file_signatures(db, request.page_token, analysis_hashes)

    def get_song_files(self, request: pb.GetSongFilesRequest) -> pb.GetSongFilesResponse:
        with self._store.database.read() as db:
            return song_files.get_song_files(db, request)

    def get_song_audio(self, request: pb.GetSongRequest) -> pb.SongAudio:
        with self._store.database.read() as db:
            return song_files.get_song_audio(db, request.id)

    def update_stamps(self, request: pb.UpdateStampsRequest) -> pb.UpdateStampsResponse:
        with self._store.database.write() as db:  # Replicas do not use stamps.
            song_files.update_stamps(db, request)
        return pb.UpdateStampsResponse()

    def retag_song(self, request: pb.RetagSongRequest) -> pb.Song:
        with self._store.write_and_publish() as db:
            return listings.build_song_message(db, retag_song(db, request), include_users=True)

    def review_tags(self, request: review_pb2.ReviewTagsRequest) -> review_pb2.ReviewTagsResponse:
        with self._store.write_and_publish() as db:
            return review_tags(db, request)

    def list_song_changes(
        self, request: review_pb2.ListSongChangesRequest
    ) -> review_pb2.ListSongChangesResponse:
        with self._store.database.read() as db:
            return list_song_changes(db, request.cursor)

    def remove_songs(self, request: pb.RemoveSongsRequest) -> pb.RemoveSongsResponse:
        with self._store.write_and_publish() as db:
            for song_id in request.ids:
                remove_songs(db, song_id, is_file_gone=request.files_gone)
        return pb.RemoveSongsResponse()

    def get_song(self, request: pb.GetSongRequest) -> pb.Song:
        with self._store.database.read() as db:
            row = songs.require_song(db, request.id)
            return listings.build_song_message(db, row, include_users=current_call.get().is_admin)

    def list_songs(self, request: pb.ListSongsRequest) -> pb.ListSongsResponse:
        with self._store.database.read() as db:
            return listings.list_songs(db, request, include_users=current_call.get().is_admin)

    def list_tags(self, request: pb.ListTagsRequest) -> pb.ListTagsResponse:
        from timbrel.catalog.snapshot import read_tagged_songs
        from timbrel.catalog.tag_listing import build_tag_messages

        page_size = validate_count(
            "page_size", request.page_size, default=TAGS_PER_PAGE, maximum=TAGS_PER_PAGE
        )
        start = parse_page_token(request.page_token)
        cached_version, tags = self._tag_cache
        with self._store.database.read() as db:
            current = state.read_state(db)
            version = current.epoch, current.sequence, current.vocabulary_json
            # Only a first page refreshes the cache, so that later pages are consistent with it.
            is_stale = cached_version is None or (cached_version != version and not start)
            tagset = read_tagged_songs(db).tagset if is_stale else None
        # Outside the transaction, since it may download the text encoder.
        if tagset is not None:
            tags = build_tag_messages(tagset, self._settings)
            self._tag_cache = version, tags
        token = str(start + page_size) if start + page_size < len(tags) else ""
        return pb.ListTagsResponse(tags=tags[start : start + page_size], next_page_token=token)

    def get_summary(self, request: GetSummaryRequest) -> CatalogSummary:
        with self._store.database.read() as db:
            return self._summariser.build_summary(db)

    def audit_tags(self, request: AuditTagsRequest) -> AuditTagsResponse:
        return self._audit_tags(request)

    def get_vocabulary(self, request: pb.GetVocabularyRequest) -> pb.Vocabulary:
        return pb.Vocabulary(json=self._store.read_vocabulary().to_json())

    def set_vocabulary(self, request: pb.Vocabulary) -> pb.Vocabulary:
        vocabulary_json = (
            Vocabulary.parse_request_json(request.json).to_json() if request.json else ""
        )
        with self._store.write_and_publish() as db:
            state.set_vocabulary(db, vocabulary_json)
            reapply_rejections(db)
        return self.get_vocabulary(pb.GetVocabularyRequest())

    def train(self, request: pb.TrainRequest) -> job_pb2.Job:
        return self._submit_training(JobKind.TRAIN, request)

    def evaluate(self, request: pb.TrainRequest) -> job_pb2.Job:
        return self._submit_training(JobKind.EVALUATE, request)

    def _submit_training(self, kind: JobKind, request: pb.TrainRequest) -> job_pb2.Job:
        validate_train_request(request)
        return self._submit_request(kind, request)

    def _submit_request(
        self, kind: JobKind, request: pb.TrainRequest | backup_pb2.CreateBackupRequest
    ) -> job_pb2.Job:
        self._store.validate_ownership()
        return self._scheduler.submit_job(
            kind, [request.SerializeToString()], lambda: request.request_id
        )

    def list_models(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        with self._store.database.read() as db:
            return pb.ListModelsResponse(models=models.list_models(db))

    def switch_model(self, request: pb.SwitchModelRequest) -> pb.Model:
        return switch_model(self._store, request.version)

    def prune_models(self, request: pb.PruneModelsRequest) -> pb.ListModelsResponse:
        keep_count = validate_count("keep", request.keep, default=0, maximum=1_000_000)
        deleted_models = prune_models(self._store, keep_count, self._scheduler.has_running_jobs)
        return pb.ListModelsResponse(models=deleted_models)

    def create_backup(self, request: backup_pb2.CreateBackupRequest) -> job_pb2.Job:
        from timbrel.catalog.stored_backups import MAX_KEEP_COUNT

        validate_count("keep", request.keep, default=0, maximum=MAX_KEEP_COUNT)
        return self._submit_request(JobKind.BACKUP, request)

    def list_backups(
        self, request: backup_pb2.ListBackupsRequest
    ) -> backup_pb2.ListBackupsResponse:
        from timbrel.catalog.stored_backups import list_backup_page

        return list_backup_page(self._store.blobs, request)

    def get_job(self, request: job_pb2.JobRequest) -> job_pb2.Job:
        return self._scheduler.get_job(request.id)

    def cancel_job(self, request: job_pb2.JobRequest) -> job_pb2.Job:
        return self._scheduler.cancel_job(request.id)

    def list_jobs(self, request: job_pb2.ListJobsRequest) -> job_pb2.ListJobsResponse:
        with self._store.database.read() as db:
            job_ids, token = listings.list_job_ids(db, request)
        page = job_pb2.ListJobsResponse(
            jobs=map(self._scheduler.get_job, job_ids), next_page_token=token
        )
        for job in page.jobs:
            job.ClearField("result")
        return page

    def list_failures(self, request: job_pb2.ListFailuresRequest) -> job_pb2.ListFailuresResponse:
        if request.job_id:
            self._scheduler.get_job(request.job_id)
        with self._store.database.read() as db:
            return listings.list_failures(db, request)
