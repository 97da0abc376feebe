"""Resolve a song's path to its id, through the catalog."""

from collections.abc import Callable, Iterable, Iterator

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.runtime.call_context import limit_call_duration
from timbrel.v1.catalog_pb2 import GetSongRequest, Song

# Bounds the delay that an unreachable catalog adds to a SONG_NOT_FOUND.
CATALOG_TIMEOUT_SECONDS = 1

type GetSong = Callable[[GetSongRequest], Song]


def resolve_song_ids(get_song: GetSong, paths: Iterable[str]) -> Iterator[str | TimbrelError]:
    """Yield each song's current id, "" if it is unknown, or BAD_REQUEST if several have the path.

    The first failure of the catalog ends the iteration.
    """
    for path in paths:
        try:
            with limit_call_duration(CATALOG_TIMEOUT_SECONDS):
                song_id = get_song(GetSongRequest(id=path)).id
            yield song_id
        except TimbrelError as error:
            if error.reason not in (Reason.BAD_REQUEST, Reason.SONG_NOT_FOUND):
                return
            yield error if error.reason == Reason.BAD_REQUEST else ""
