"""The job that builds tag-aware groups, from a request's triplets or the catalogue's taggings."""

from contextlib import suppress
from itertools import batched, repeat

from timbrel.catalog.db import songs, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.store import CatalogStore
from timbrel.common.api.requests import validate_groups_request
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import Preset
from timbrel.groups.artifact import GroupsArtifact, GroupsManifest, save_groups
from timbrel.groups.discovery import discover_groups
from timbrel.groups.pseudonyms import generate_pseudonym_key
from timbrel.groups.triplets import SongMetadata, TripletCollector, Triplets
from timbrel.jobs.context import JobContext, JobResult
from timbrel.v1.groups_pb2 import BuildGroupsRequest

BATCH_ROWS = 50_000


def build_groups(store: CatalogStore, context: JobContext, thread_count: int) -> JobResult:
    """Return a summary of the new groups, whose version is the job's id."""
    # A resumed job must not overwrite groups that it has saved, which may be in use.
    manifest = _find_manifest(store, context.job_id) or _build_artifact(
        store, context, thread_count
    )
    with store.write_and_publish() as db:
        context.raise_if_cancelled(db)
        state.set_current_groups(db, context.job_id, manifest.sequence)
    return {"version": context.job_id, **manifest.summary, "note": manifest.note}


def _build_artifact(store: CatalogStore, context: JobContext, thread_count: int) -> GroupsManifest:
    triplets, preset, rank, sequence = _read_triplets(store, context)
    tensor, names = triplets.tensor, triplets.names
    discovery = discover_groups(
        tensor,
        preset=preset,
        rank=rank,
        thread_count=thread_count,
        progress=context.report_progress,
    )
    summary: dict[str, int | str] = {
        "preset": preset,
        "groups": len(discovery.scores.strength),
        "triplets": tensor.triplet_count,
        "malformed": triplets.malformed_count,
        "users": sum(map(bool, names.users)),
        "songs": len(names.songs),
        "tags": len(names.tags),
    }
    context.report_progress("save", 0, 1)
    manifest = GroupsManifest(
        sequence, _resolve_pseudonym_key(store), " ".join(discovery.notes), summary
    )
    save_groups(store.blobs, context.job_id, manifest, names, discovery.scores)
    return manifest


def _read_triplets(store: CatalogStore, context: JobContext) -> tuple[Triplets, Preset, int, int]:
    """Return `(triplets, preset, rank, sequence)`, with the sequence of the catalogue snapshot."""
    collector, request = TripletCollector(), BuildGroupsRequest()
    for request in map(BuildGroupsRequest.FromString, context.iterate_inputs()):
        context.report_progress("read", collector.triplet_count, 0)
        _add_request(collector, request)
    preset, rank = validate_groups_request(request)
    with store.open_snapshot() as db:
        if not collector.triplet_count:
            _add_taggings(collector, db, context)
        removed_ids = {song_id for _, song_id in songs.iterate_former_ids(db)}
        metadata = {
            song_id: SongMetadata(artist, title)
            for song_id, artist, title in songs.iterate_song_metadata(db)
            if song_id in collector.songs
        }
        vocabulary, sequence = state.read_vocabulary(db), state.read_state(db).sequence
    triplets = collector.build_triplets(vocabulary, metadata, removed_ids)
    if not triplets.tensor.triplet_count:
        message = (
            "No triplet remains after excluding junk, blocked tags, blank cells and removed songs."
            if collector.triplet_count
            else "No song in the catalogue has a tag. Add some, or give a table of triplets."
        )
        raise TimbrelError(Reason.NOT_ENOUGH_DATA, message)
    return triplets, preset, rank, sequence


def _add_request(collector: TripletCollector, request: BuildGroupsRequest) -> None:
    song_ids = list(request.songs)
    count = len(song_ids)
    if len(request.tags) != count or {len(request.users), len(request.artists)} - {0, count}:
        message = (
            f"A message with {count} songs needs {count} tags, and 0 or {count} users and artists; "
            f"got {len(request.tags)}, {len(request.users)} and {len(request.artists)}."
        )
        raise TimbrelError(Reason.BAD_REQUEST, message)
    collector.add_triplets(request.users or [""] * count, song_ids, zip(request.tags, repeat("")))
    collector.add_artists(song_ids, request.artists)


def _add_taggings(collector: TripletCollector, db: Connection, context: JobContext) -> None:
    for rows in batched(taggings.iterate_taggings(db), BATCH_ROWS, strict=False):
        context.report_progress("read", collector.triplet_count, 0)
        users, song_ids, texts, attributes = zip(*rows, strict=True)
        collector.add_triplets(users, song_ids, zip(texts, attributes, strict=True))


def _resolve_pseudonym_key(store: CatalogStore) -> str:
    """Return the current groups' key, so that pseudonyms are stable, or else a new key."""
    with store.database.read() as db:
        version = state.read_state(db).groups_version
    manifest = _find_manifest(store, version) if version else None
    return manifest.pseudonym_key if manifest else generate_pseudonym_key()


def _find_manifest(store: CatalogStore, version: str) -> GroupsManifest | None:
    with suppress(TimbrelError):
        return GroupsArtifact(store.blobs, version).manifest
    return None
