"""The page's HTTP API. A handler converts a request to an RPC, and the response to JSON."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from werkzeug.exceptions import ClientDisconnected
from werkzeug.wrappers import Request, Response

from timbrel.common.api.json_format import convert_message_to_dict, convert_recommendation_to_dict
from timbrel.common.api.methods import Method, list_methods
from timbrel.common.api.protocols import PublicServices
from timbrel.common.api.services import CATALOG, RECOMMEND
from timbrel.common.api.uploads import CHUNK_BYTES, read_chunks, receive_file
from timbrel.common.core.limits import MAX_AUDIO_BYTES
from timbrel.common.rpc.access import Permission
from timbrel.v1.catalog_pb2 import (
    GetSongRequest,
    ListModelsRequest,
    ListSongsRequest,
    Song,
    UploadAudioRequest,
)
from timbrel.v1.groups_pb2 import FindGroupsRequest, ListGroupsRequest
from timbrel.v1.recommend_pb2 import RecommendRequest, RecommendUploadRequest
from timbrel.v1.song_pb2 import FileChunk
from timbrel.web.downloads import download_playlist, download_table
from timbrel.web.messages import parse_message

Json = dict[str, Any]

EXAMPLE_SONG_COUNT = 6
# The page shows two decimals.
MIN_SCORE = 0.01
SIMILAR_SONG_COUNT = 8
# Each is served at POST /api/METHOD, with protobuf's JSON and the permission that gRPC requires.
FORWARDED_METHODS = {
    RECOMMEND: {
        "accept_suggestions",
        "get_server_info",
        "list_review_queue",
        "search_songs",
        "suggest_tags",
    },
    CATALOG: {
        "add_songs",
        "audit_tags",
        "build_groups",
        "cancel_job",
        "evaluate",
        "get_summary",
        "list_failures",
        "list_jobs",
        "list_models",
        "review_tags",
        "train",
    },
}


def get_overview(services: PublicServices, _: Request) -> Json:
    models = services.catalog.list_models(ListModelsRequest()).models
    songs = services.catalog.list_songs(ListSongsRequest()).songs
    analysed_songs = [song for song in songs if song.feature_ids]
    step = len(analysed_songs) // EXAMPLE_SONG_COUNT or 1
    examples = analysed_songs[::step][:EXAMPLE_SONG_COUNT]
    return {
        "model": next((convert_message_to_dict(model) for model in models if model.current), None),
        "examples": [_summarise_song(song) for song in examples],
        "max_audio_bytes": MAX_AUDIO_BYTES,
    }


def get_song(services: PublicServices, request: Request) -> Json:
    song = services.catalog.get_song(GetSongRequest(id=request.args.get("song")))
    return convert_message_to_dict(song)


def recommend_by_id(services: PublicServices, request: Request) -> Json:
    rpc_request = _build_recommend_request(request, song_id=request.args.get("song"))
    return convert_recommendation_to_dict(services.recommend.recommend(rpc_request))


def recommend_upload(services: PublicServices, request: Request) -> Json:
    return recommend_file(services, request, _read_body_chunks(request))


def recommend_file(services: PublicServices, request: Request, chunks: Iterable[FileChunk]) -> Json:
    def iterate_messages() -> Iterator[RecommendUploadRequest]:
        rpc_request: RecommendRequest | None = _build_recommend_request(request)
        for chunk in chunks:
            yield RecommendUploadRequest(request=rpc_request, chunk=chunk)
            rpc_request = None

    return convert_recommendation_to_dict(services.recommend.recommend_upload(iterate_messages()))


def upload_audio(services: PublicServices, request: Request) -> Json:
    """Store the body for AddSongs. A browser cannot hash a stream, so it is hashed here."""
    with receive_file(_read_body_chunks(request)) as path, path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        messages = (UploadAudioRequest(sha256=sha256, chunk=chunk) for chunk in read_chunks(file))
        return convert_message_to_dict(services.catalog.upload_audio(messages)) | {"sha256": sha256}


def list_groups(services: PublicServices, _: Request) -> Json:
    return convert_message_to_dict(services.groups.list_groups(ListGroupsRequest()))


def find_groups(services: PublicServices, request: Request) -> Json:
    query = request.args
    rpc_request = FindGroupsRequest(
        song_ids=query.getlist("song"),
        tag=query.get("tag"),
        artist=query.get("artist"),
        user=query.get("user"),
    )
    return convert_message_to_dict(services.groups.find_groups(rpc_request))


def _summarise_song(song: Song) -> Json:
    return {"id": song.id, "artist": song.artist, "title": song.title}


def _read_body_chunks(request: Request) -> Iterator[FileChunk]:
    # The first chunk has no data, so an oversized file is rejected before it is read.
    yield FileChunk(file_size=min(request.content_length or 0, MAX_AUDIO_BYTES + 1))
    # The receiver reports a truncated upload as UPLOAD_INCOMPLETE.
    with suppress(ClientDisconnected, OSError):
        while data := request.stream.read(CHUNK_BYTES):
            yield FileChunk(data=data)


def _build_recommend_request(request: Request, song_id: str | None = None) -> RecommendRequest:
    if segment_seconds := request.args.get("segment_seconds", 0.0, float):
        return RecommendRequest(song_id=song_id, top_n=1, segment_seconds=segment_seconds)
    return RecommendRequest(
        song_id=song_id,
        min_score=MIN_SCORE,
        groups="groups" in request.args,
        similar=SIMILAR_SONG_COUNT if "similar" in request.args else 0,
        descriptors="descriptors" in request.args,
    )


def _forward_call(
    service_name: str, method: Method, services: PublicServices, request: Request
) -> Json:
    message = parse_message(request, method.request())
    call = getattr(getattr(services, service_name), method.python_name)
    return convert_message_to_dict(call(iter([message]) if method.takes_stream else message))


class Route(NamedTuple):
    """`label` is public: it is the `method` of the route's metrics and log records."""

    label: str
    handler: Callable[[PublicServices, Request], Json | Response]
    permission: Permission = Permission.READ


ROUTES = {
    ("GET", "/api/overview"): Route("Page/overview", get_overview),
    ("GET", "/api/song"): Route("Page/get_song", get_song),
    ("GET", "/api/recommend"): Route("Page/recommend", recommend_by_id),
    ("POST", "/api/recommend"): Route("Page/recommend_upload", recommend_upload),
    ("GET", "/api/groups"): Route("Page/list_groups", list_groups),
    ("GET", "/api/memberships"): Route("Page/find_groups", find_groups),
    ("POST", "/api/audio"): Route("Page/upload_audio", upload_audio, Permission.ADMIN),
    ("POST", "/api/playlist"): Route("Page/download_playlist", download_playlist),
    ("POST", "/api/table"): Route("Page/download_table", download_table),
} | {
    ("POST", f"/api/{method.python_name}"): Route(
        f"Page/{method.python_name}",
        partial(_forward_call, spec.name, method),
        Permission.READ if method.is_read_only else Permission.ADMIN,
    )
    for spec, names in FORWARDED_METHODS.items()
    for method in list_methods(spec.descriptor)
    if method.python_name in names
}
