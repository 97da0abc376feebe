"""Build a search's query, and join the pages of its results."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from timbrel.audio.file_range import open_audio_file
from timbrel.client.arguments import validate_collections
from timbrel.common.api.protocols import PublicServices
from timbrel.common.api.uploads import read_chunks
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_HITS
from timbrel.v1.search_pb2 import Range, SearchSongsRequest, SearchSongsResponse, SongQuery

# The least and the greatest value. None is no bound.
type Bounds = tuple[float | None, float | None]


class QueryOptions(TypedDict, total=False):
    """The fields of SongQuery, which search.proto explains. `like` is an audio file."""

    tags: Sequence[str]
    excluded_tags: Sequence[str]
    bpm: Bounds | None
    keys: Sequence[str]
    duration_seconds: Bounds | None
    like: str | os.PathLike[str]
    like_id: str


def build_query(services: PublicServices, text: str, options: QueryOptions) -> SongQuery:
    """Return the query, after sending the file `options["like"]` for analysis."""
    if unknown_names := options.keys() - QueryOptions.__optional_keys__:
        raise TypeError(f"Unexpected keyword arguments: {', '.join(sorted(unknown_names))}.")
    tags, excluded_tags = options.get("tags", ()), options.get("excluded_tags", ())
    keys, path, song_id = options.get("keys", ()), options.get("like"), options.get("like_id")
    validate_collections(options)
    if path and song_id:
        raise TimbrelError(Reason.BAD_REQUEST, "Give a reference file or an id, not both.")
    query = SongQuery(
        text=text,
        tags=tags,
        excluded_tags=excluded_tags,
        bpm=_convert_bounds(options.get("bpm")),
        keys=keys,
        duration_seconds=_convert_bounds(options.get("duration_seconds")),
        like_id=song_id or None,
    )
    if path:
        with open_audio_file(Path(path)) as file:
            query.like_reference.CopyFrom(services.recommend.analyse_reference(read_chunks(file)))
    return query


def fetch_results(
    services: PublicServices, request: SearchSongsRequest, limit: int | None
) -> SearchSongsResponse:
    """Return the first page, with the hits of later ones up to `limit`. None is no limit."""
    if limit is not None and limit < 1:
        raise TimbrelError(Reason.BAD_REQUEST, f"limit must be at least 1; got {limit}.")
    request.page_size = min(limit or MAX_HITS, MAX_HITS)
    response = services.recommend.search_songs(request)
    request.facets = False
    while response.next_page_token and len(response.hits) != limit:
        request.page_token = response.next_page_token
        request.page_size = min(limit - len(response.hits), MAX_HITS) if limit else MAX_HITS
        page = services.recommend.search_songs(request)
        response.hits.extend(page.hits)
        response.next_page_token = page.next_page_token
    return response


def _convert_bounds(bounds: Bounds | None) -> Range | None:
    return bounds and Range(min=bounds[0] or 0, max=bounds[1] or 0)
