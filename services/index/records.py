"""The song record, a stored format: a serialised `Neighbourhood` of one song, with no distance.

Protobuf parses concatenated messages as their merge, which appends repeated fields. A search
therefore builds its response by concatenating records, with no Python object for each neighbour.
"""

from collections.abc import Iterable, Sequence

from timbrel.v1.index_pb2 import Neighbourhood
from timbrel.v1.song_pb2 import Neighbour

type SongRecord = bytes | memoryview


def serialise_song_record(song: Neighbour, tags: Sequence[int]) -> bytes:
    return Neighbourhood(songs=[song], tags=tags, tag_counts=[len(tags)]).SerializeToString()


def parse_song_id(record: SongRecord) -> str:
    return Neighbourhood.FromString(bytes(record)).songs[0].id


def parse_song_ids(records: Iterable[SongRecord]) -> list[str]:
    return [song.id for song in Neighbourhood.FromString(b"".join(records)).songs]


def append_song_records(neighbourhood: Neighbourhood, records: Iterable[SongRecord]) -> None:
    neighbourhood.MergeFromString(b"".join(records))
