"""The catalog's paginated lists. A page token is the key of the previous page's last item."""

from collections.abc import Sequence

from timbrel.catalog.db import decisions, features, jobs, songs, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.jobs import JobKind
from timbrel.catalog.db.songs import SongRow
from timbrel.catalog.decisions import list_rejected_tags
from timbrel.catalog.descriptors import read_descriptors
from timbrel.common.api.paging import parse_page_token
from timbrel.common.core.validation import validate_count
from timbrel.v1 import catalog_pb2, job_pb2
from timbrel.v1.song_pb2 import Tagging

SIGNATURES_PER_PAGE = 20_000
# Keeps a page within a gRPC client's default limit of 4 MiB.
PAGE_BYTES = 2 << 20


def build_song_message(db: Connection, row: SongRow, *, include_users: bool) -> catalog_pb2.Song:
    """`include_users` adds the taggings' users, and the decisions with their authors."""
    tagging_rows = taggings.read_taggings(db, row.number)
    vectors = features.read_song_vectors(db, row.number)
    song = catalog_pb2.Song(
        id=row.id,
        artist=row.artist,
        title=row.title,
        album=row.album,
        year=row.year,
        descriptors=read_descriptors(db, row, vectors),
        tags=taggings.convert_to_messages(tagging_rows, include_users=include_users),
        feature_ids=sorted(vectors),
    )
    if decision_rows := decisions.read_decisions(db, row.number):
        song.rejected_tags.extend(
            list_rejected_tags(tagging_rows, decision_rows, state.read_vocabulary(db))
        )
        for decision in decision_rows if include_users else ():
            song.decisions.add(
                tag=Tagging(text=decision.text, attribute=decision.attribute, user=decision.user),
                accepted=bool(decision.is_accepted),
                author=decision.author,
                created=decision.created,
                model=decision.model_version,
            )
    return song


def list_songs(
    db: Connection, request: catalog_pb2.ListSongsRequest, *, include_users: bool
) -> catalog_pb2.ListSongsResponse:
    page_size, remaining_bytes = _validate_page_size(request.page_size), PAGE_BYTES
    if request.names_only:
        return _list_song_names(db, request.page_token, page_size)
    page = catalog_pb2.ListSongsResponse()
    for row in songs.list_songs(db, after_id=request.page_token, limit=page_size + 1):
        if len(page.songs) == page_size or remaining_bytes < 0:
            page.next_page_token = page.songs[-1].id
            break
        song = build_song_message(db, row, include_users=include_users)
        page.songs.append(song)
        remaining_bytes -= song.ByteSize()
    return page


def _list_song_names(
    db: Connection, after_id: str, page_size: int
) -> catalog_pb2.ListSongsResponse:
    rows = songs.list_song_names(db, after_id=after_id, limit=page_size)
    if not rows:
        return catalog_pb2.ListSongsResponse()
    ids, artists, titles = zip(*rows, strict=True)
    page = catalog_pb2.ListSongsResponse(
        names=catalog_pb2.SongNames(ids=ids, artists=artists, titles=titles),
        next_page_token=_format_next_token(rows, page_size),
    )
    is_too_large = page.ByteSize() > PAGE_BYTES
    return _list_song_names(db, after_id, page_size // 2) if is_too_large else page


def list_file_signatures(
    db: Connection, page_token: str, analysis_hashes: tuple[str, str]
) -> catalog_pb2.ListStampsResponse:
    last_number, (paths, stamps, stored_stamps, volumes) = songs.list_file_signatures(
        db, analysis_hashes, after_number=parse_page_token(page_token), limit=SIGNATURES_PER_PAGE
    )
    return catalog_pb2.ListStampsResponse(
        ids=paths,
        stamps=stamps,
        stored_stamps=stored_stamps,
        volumes=volumes,
        next_page_token=str(last_number) if len(paths) == SIGNATURES_PER_PAGE else "",
    )


def list_job_ids(db: Connection, request: job_pb2.ListJobsRequest) -> tuple[list[str], str]:
    """Return `(job_ids, next_page_token)`."""
    page_size = _validate_page_size(request.page_size)
    before_number = parse_page_token(request.page_token, default=2**62)
    rows = jobs.list_job_ids(db, before_number=before_number, limit=page_size)
    return [job_id for _, job_id in rows], _format_next_token(rows, page_size)


def list_failures(
    db: Connection, request: job_pb2.ListFailuresRequest
) -> job_pb2.ListFailuresResponse:
    page_size = _validate_page_size(request.page_size)
    job_id = request.job_id or jobs.find_latest_job_id(db, JobKind.ADD)
    after_number = parse_page_token(request.page_token)
    rows = jobs.list_failures(db, job_id, after_number=after_number, limit=page_size)
    return job_pb2.ListFailuresResponse(
        failures=[failure for _, failure in rows],
        next_page_token=_format_next_token(rows, page_size),
    )


def _validate_page_size(page_size: int) -> int:
    return validate_count("page_size", page_size, default=100, maximum=1000)


def _format_next_token(rows: Sequence[tuple[object, ...]], page_size: int) -> str:
    return str(rows[-1][0]) if len(rows) == page_size else ""
