"""Songs' nearest neighbours, unpacked from the index service's response."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.v1.index_pb2 import Neighbourhood
from timbrel.v1.song_pb2 import Neighbour


def convert_distance_to_similarity(distance: float) -> float:
    return 1 / (1 + distance**2)


@dataclass(slots=True, eq=False)
class Neighbours:
    """Nearest first. `tags` concatenates their tag codes, and `tag_counts` delimits them."""

    tags: list[int]
    tag_counts: list[int]
    distances: Array
    songs: Sequence[Neighbour] = ()

    def select_songs(self, indices: Iterable[int]) -> list[Neighbour]:
        """Return the songs at `indices`, with their similarity set."""
        distances, songs = self.distances.tolist(), []
        for index in indices:
            song = self.songs[index]
            song.similarity = convert_distance_to_similarity(distances[index])
            songs.append(song)
        return songs


@dataclass(slots=True, eq=False)
class NeighbourLists:
    """The `Neighbours` of several songs, concatenated. `counts` has each song's number of them."""

    counts: Array
    tags: Array
    tag_counts: Array
    distances: Array
    songs: Sequence[Neighbour] = ()

    @classmethod
    def unpack_message(cls, message: Neighbourhood) -> Self:
        return cls(
            np.asarray(message.neighbour_counts or [len(message.songs)]),
            np.asarray(message.tags),
            np.asarray(message.tag_counts),
            decode_vector(message.distances),
            message.songs,
        )

    @classmethod
    def concatenate_songs(cls, lists: Sequence[Neighbours]) -> Self:
        return cls(
            np.array([len(item.distances) for item in lists]),
            np.fromiter(chain.from_iterable(item.tags for item in lists), int),
            np.fromiter(chain.from_iterable(item.tag_counts for item in lists), int),
            np.concatenate([item.distances for item in lists]),
        )

    def __iter__(self) -> Iterator[Neighbours]:
        tags, all_tag_counts = self.tags.tolist(), self.tag_counts.tolist()
        songs = self.songs[
            :
        ]  # Slicing a repeated field is the fastest way to convert it to a list.
        song_offset = tag_offset = 0
        for count in self.counts.tolist():
            span = slice(song_offset, song_offset := song_offset + count)
            tag_counts = all_tag_counts[span]
            tag_span = slice(tag_offset, tag_offset := tag_offset + sum(tag_counts))
            yield Neighbours(tags[tag_span], tag_counts, self.distances[span], songs[span])

    def list_query_indices(self) -> Array:
        """Return, for each neighbour, the index of the song that it belongs to."""
        return np.arange(len(self.counts)).repeat(self.counts)
