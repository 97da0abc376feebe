"""`client.groups`: build and explore tag-aware groups."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from timbrel.client.arguments import validate_collections
from timbrel.client.client import Client, StrPath
from timbrel.client.jobs import parse_job_result
from timbrel.client.spool import convert_spool_errors, spool_messages
from timbrel.common.api.requests import validate_groups_request
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.tables import make_table_error
from timbrel.tables.triplets import Triplet, read_triplets
from timbrel.v1 import groups_pb2 as pb

MAX_REQUEST_CHARACTERS = 1 << 20
TRIPLET_OVERHEAD_BYTES = 8  # The protobuf tags and lengths of a triplet's four strings.


class GroupsClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    def build(
        self,
        triplets: StrPath | None = None,
        *,
        sheet: str = "",
        rank: int = 0,
        preset: str = "",
        progress: ProgressCallback = ignore_progress,
    ) -> dict[str, Any]:
        """Make new groups current, from a table or else from the catalogue's taggings."""
        last_request = pb.BuildGroupsRequest(rank=rank, preset=preset, last=True)
        if sheet and triplets is None:
            raise TimbrelError(Reason.BAD_REQUEST, f"sheet={sheet!r} requires a triplets table.")
        validate_groups_request(last_request)
        # The whole table is validated before the RPC starts, and is buffered on disk.
        batches = () if triplets is None else _read_requests(Path(triplets), sheet, progress)
        with (
            convert_spool_errors(),
            spool_messages(chain(batches, [last_request]), pb.BuildGroupsRequest) as requests,
        ):
            job = self._client.services.catalog.build_groups(requests)
        return parse_job_result(self._client.follow(job.id, progress))

    def find(
        self, *, songs: Iterable[str] = (), tag: str = "", artist: str = "", user: str = ""
    ) -> list[pb.Membership]:
        """Return the memberships of songs, a tag, an artist or a user, by descending strength."""
        validate_collections({"songs": songs})
        request = pb.FindGroupsRequest(song_ids=songs, tag=tag, artist=artist, user=user)
        return list(self._client.services.groups.find_groups(request).groups)

    def get(self, group_id: int) -> pb.Group:
        return self._client.services.groups.get_group(pb.GetGroupRequest(id=group_id))

    def list(self, *, pseudonyms: bool = False) -> pb.ListGroupsResponse:
        """Return the groups and their graph. `pseudonyms` hides user names even from an admin."""
        return self._client.services.groups.list_groups(pb.ListGroupsRequest(pseudonyms=pseudonyms))


def _read_requests(
    path: Path, sheet: str, progress: ProgressCallback
) -> Iterator[pb.BuildGroupsRequest]:
    batch: list[Triplet] = []
    batch_size = 0
    for line, triplet in read_triplets(path, sheet):
        if batch_size > MAX_REQUEST_CHARACTERS:
            progress("read table", line, 0)
            yield _build_request(path, batch)
            batch, batch_size = [], 0
        batch.append(triplet)
        user, song, tag, artist = triplet
        batch_size += len(user) + len(song) + len(tag) + len(artist) + TRIPLET_OVERHEAD_BYTES
    yield _build_request(path, batch)


def _build_request(path: Path, batch: list[Triplet]) -> pb.BuildGroupsRequest:
    users, songs, tags, artists = zip(*batch, strict=True)
    try:
        return pb.BuildGroupsRequest(users=users, songs=songs, tags=tags, artists=artists)
    except UnicodeEncodeError as error:
        raise make_table_error(path, f"{error.object[:40]!r} is not valid Unicode") from error
