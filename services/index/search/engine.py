"""Serve SearchSongs and BuildPlaylist from one snapshot of the library."""

from collections.abc import Callable, Iterator

from timbrel.common.api.paging import parse_page_token
from timbrel.common.core import limits
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_count
from timbrel.index.search.copies import RecordingSet
from timbrel.index.search.facets import count_facets
from timbrel.index.search.library import LibrarySnapshot, SongLibrary
from timbrel.index.search.matching import Matches, find_matches
from timbrel.index.search.ordering import Order, Result, parse_order, select_page
from timbrel.index.search.parser import LibraryLexicon, parse_query
from timbrel.index.search.playlist import order_songs, select_songs
from timbrel.index.search.reference import find_reference
from timbrel.index.search.similarity import SoundSpace
from timbrel.v1 import search_pb2 as pb
from timbrel.v1.song_pb2 import Descriptors

DEFAULT_PAGE_SIZE = 20
DEFAULT_PLAYLIST_SIZE = 25
MAX_TAGS_PER_HIT = 50
# Keeps a page within a gRPC client's default limit of 4 MiB, with its recommended tags.
PAGE_BYTES = 1 << 20
# A playlist is chosen among the first results, this many for each of its songs.
PLAYLIST_POOL_FACTOR = 5
MIN_PLAYLIST_POOL_SIZE = 500


class SearchEngine:
    def __init__(
        self, library: SongLibrary, snapshot: LibrarySnapshot, load_space: Callable[[], SoundSpace]
    ) -> None:
        self._library, self._snapshot, self._load_space = library, snapshot, load_space

    def search_songs(self, request: pb.SearchSongsRequest) -> pb.SearchSongsResponse:
        page_size = validate_count(
            "page_size", request.page_size, default=DEFAULT_PAGE_SIZE, maximum=limits.MAX_HITS
        )
        if request.offset < 0:
            raise TimbrelError(
                Reason.BAD_REQUEST, f"offset must be at least 0; got {request.offset}."
            )
        order, offset = (
            parse_order(request.order),
            parse_page_token(request.page_token, request.offset),
        )
        parsed_query, results = self._find_matches(request.query, is_strict=request.strict)
        total_count, remaining_bytes = sum(matches.count for matches in results), PAGE_BYTES
        response = pb.SearchSongsResponse(parsed_query=parsed_query, total_count=total_count)
        for result in select_page(results, order, min(offset, total_count), page_size):
            response.hits.append(hit := _build_hit(result))
            if (remaining_bytes := remaining_bytes - hit.ByteSize()) < 0:
                break
        if (next_offset := offset + len(response.hits)) < total_count:
            response.next_page_token = str(next_offset)
        if request.facets:
            response.facets.CopyFrom(count_facets(self._snapshot, results))
        return response

    def build_playlist(self, request: pb.BuildPlaylistRequest) -> pb.Playlist:
        limit = validate_count(
            "limit", request.limit, default=DEFAULT_PLAYLIST_SIZE, maximum=limits.MAX_HITS
        )
        parsed_query, results = self._find_matches(
            request.query, is_strict=request.strict, needs_files=request.files_only
        )
        pool_size = max(PLAYLIST_POOL_FACTOR * limit, MIN_PLAYLIST_POOL_SIZE)
        songs = select_songs(_iterate_recordings(results, pool_size), limit)
        points = self._load_space().find_points([song.id for song in songs])
        ordered_songs = [songs[index] for index in order_songs(songs, points)]
        return pb.Playlist(parsed_query=parsed_query, songs=ordered_songs)

    def _find_matches(
        self, message: pb.SongQuery, *, is_strict: bool, needs_files: bool = False
    ) -> tuple[pb.ParsedQuery, list[Matches]]:
        snapshot, reference = self._snapshot, None
        if message.HasField("like"):
            reference = find_reference(message, self._library, snapshot, self._load_space())
        descriptors = reference.song.read_descriptors() if reference else Descriptors()
        query = parse_query(message, LibraryLexicon(snapshot), descriptors)
        query.needs_files = needs_files
        for condition in query.tags:
            condition.is_comparative &= reference is not None
        matches = find_matches(snapshot, query, reference, is_strict=is_strict)
        return query.convert_to_message(), matches


def _iterate_recordings(results: list[Matches], max_count: int) -> Iterator[pb.SongHit]:
    """Yield the best match of each recording, among the first `max_count` results."""
    recordings = RecordingSet()
    for result in select_page(results, Order(), 0, max_count):
        if recordings.add_song(hit := _build_hit(result), result.matches.table.columns, result.row):
            yield hit


def _build_hit(result: Result) -> pb.SongHit:
    columns = result.matches.table.columns
    hit = columns.read_song(result.row)
    hit.score, hit.partial = result.score, result.row in result.matches.partial_rows
    hit.tags.extend(columns.list_given_tags(result.row)[:MAX_TAGS_PER_HIT])
    return hit
