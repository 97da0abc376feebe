"""The groups service."""

import logging

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_NEIGHBOURS, MAX_TEXT_LENGTH
from timbrel.common.runtime import metrics
from timbrel.common.runtime.call_context import current_call
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_changes
from timbrel.groups.artifact import GroupsArtifact
from timbrel.groups.group_index import GroupIndex
from timbrel.v1 import groups_pb2 as pb

log = logging.getLogger(__name__)

NO_GROUPS = Reason.NO_GROUPS, "There are no groups yet. Build them with `timbrel groups build`."


class GroupsService:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs
        self._index: GroupIndex | None = None
        self._version, self._sequence, self._epoch = "", 0, ""
        self._load_error = NO_GROUPS

    def refresh(self, head: Head) -> None:
        if head.epoch != self._epoch:  # A restore has replaced the change log.
            self._version, self._epoch = "", head.epoch
            if not head.groups:
                self._index, self._load_error = None, NO_GROUPS
        if head.groups and head.groups != self._version:
            try:
                self._load_version(head.groups)
            except TimbrelError as error:
                if error.reason not in (Reason.CORRUPT_DATA, Reason.FORMAT_TOO_NEW):
                    raise
                # The error is permanent, and must not block the refresh of co-located services.
                metrics.REFRESH_FAILURES.inc()
                log.warning("Cannot load the new groups: %s", error)
                self._load_error = error.reason, error.message
        if self._index and head.sequence > self._sequence:
            self._sequence = self._apply_changes(self._index, self._sequence)

    def list_groups(self, request: pb.ListGroupsRequest) -> pb.ListGroupsResponse:
        listing = pb.ListGroupsResponse()
        listing.CopyFrom(self._get_listing(pseudonyms=request.pseudonyms))
        return listing

    def get_group(self, request: pb.GetGroupRequest) -> pb.Group:
        groups = self._get_listing(pseudonyms=False).groups
        if not 1 <= request.id <= len(groups):
            message = f"There is no group {request.id}: id must be from 1 to {len(groups)}."
            raise TimbrelError(Reason.GROUP_NOT_FOUND, message)
        group = pb.Group()
        group.CopyFrom(groups[request.id - 1])
        return group

    def find_groups(self, request: pb.FindGroupsRequest) -> pb.FindGroupsResponse:
        _validate_find_request(request)
        index = self._get_index()
        if request.song_ids:
            memberships = index.find_by_songs(request.song_ids)
        elif request.tag:
            memberships = index.find_by_tag(request.tag)
        elif request.artist:
            memberships = index.find_by_artist(request.artist)
        else:
            memberships = index.find_by_user(request.user, allow_name=current_call.get().is_admin)
        return pb.FindGroupsResponse(groups=memberships)

    def _load_version(self, version: str) -> None:
        artifact = GroupsArtifact(self._blobs, version)
        index = GroupIndex(artifact)
        sequence = self._apply_changes(index, artifact.manifest.sequence)
        self._index, self._version, self._sequence = index, version, sequence

    def _apply_changes(self, index: GroupIndex, sequence: int) -> int:
        """Apply the change log after `sequence` to `index`, and return the last sequence number."""
        is_removed = {}
        for changes in read_changes(self._blobs, after=sequence):
            is_removed.update({change.song.id: change.removed for change in changes})
            sequence = changes[-1].sequence
        index.mark_removed(is_removed)
        return sequence

    def _get_index(self) -> GroupIndex:
        if self._index is None:
            raise TimbrelError(*self._load_error)
        return self._index

    def _get_listing(self, *, pseudonyms: bool) -> pb.ListGroupsResponse:
        snapshot = self._get_index().snapshot
        show_names = current_call.get().is_admin and not pseudonyms
        return snapshot.named_listing if show_names else snapshot.pseudonymous_listing


def _validate_find_request(request: pb.FindGroupsRequest) -> None:
    fields = [field.name for field, _ in request.ListFields()]
    if len(fields) != 1:
        actual = ", ".join(fields) or "none"
        message = f"Set exactly one of song_ids, tag, artist and user; got {actual}."
    elif (count := len(request.song_ids)) > MAX_NEIGHBOURS:
        message = f"song_ids may have {MAX_NEIGHBOURS} entries; got {count:,}."
    elif (length := len(request.tag + request.artist + request.user)) > MAX_TEXT_LENGTH:
        message = f"{fields[0]} may have {MAX_TEXT_LENGTH:,} characters; got {length:,}."
    else:
        return
    raise TimbrelError(Reason.BAD_REQUEST, message)
