"""A suggestion's evidence: the song's neighbours that have the tag."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from operator import attrgetter

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.model.search import ALL_SONGS
from timbrel.recommend.neighbours import convert_distance_to_similarity
from timbrel.recommend.options import DEFAULT_NEIGHBOURS, Options
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.response import MAX_EVIDENCE_SONGS
from timbrel.recommend.review.table import SuggestionTable
from timbrel.recommend.scoring import Scorer
from timbrel.v1.review_pb2 import ReviewItem

CHUNK_SONGS = 256

# `row` is a row of the table plus 1, and 0 for no neighbour, so that a new array is all zeros.
_NEIGHBOURS_DTYPE = np.dtype(
    [
        ("is_known", bool),
        ("row", np.int32, DEFAULT_NEIGHBOURS),
        ("distance", np.float32, DEFAULT_NEIGHBOURS),
    ]
)


class EvidenceFinder:
    """Valid until the table's songs change.

    A song's suggestions are spread over many pages, so its neighbours are cached. They are those
    that the ranker consults or, for a tag that the model lacks, the most similar of all songs.
    """

    def __init__(self, recommender: Recommender, table: SuggestionTable) -> None:
        self._scorer, self._used_codes = recommender.scorer, table.used_codes
        self._rows, self._names, self._tag_codes = table.rows, table.names, table.tag_codes
        song_count = len(table.names)
        self._neighbours_by_space = defaultdict[str, Array](
            lambda: np.zeros(song_count, _NEIGHBOURS_DTYPE)
        )

    def add_evidence(self, items: Sequence[ReviewItem], codes: Sequence[int]) -> None:
        """`codes` has each item's tag."""
        groups = defaultdict(list)  # By attribute, or by '' for the tags that the model lacks.
        for item, code in zip(items, codes, strict=True):
            if code in self._used_codes:
                groups[item.attribute if item.source == "catalogue" else ""].append((item, code))
        for attribute, group in groups.items():
            neighbours = self._load_neighbours(attribute, [self._rows[i.song_id] for i, _ in group])
            columns = neighbours["row"].tolist(), neighbours["distance"].tolist()
            for (item, code), rows, distances in zip(group, *columns, strict=True):
                self._add_tagged_songs(item, code, rows, distances)

    def _add_tagged_songs(
        self, item: ReviewItem, code: int, rows: list[int], distances: list[float]
    ) -> None:
        tag_codes = self._tag_codes
        indices = [index for index, row in enumerate(rows) if row and code in tag_codes[row - 1]]
        for index in indices[:MAX_EVIDENCE_SONGS]:
            song_id, artist, title = self._names[rows[index] - 1]
            similarity = convert_distance_to_similarity(distances[index])
            item.evidence.add(id=song_id, artist=artist, title=title, similarity=similarity)

    def _load_neighbours(self, attribute: str, rows: list[int]) -> Array:
        """Return the neighbours of each of `rows`, as _NEIGHBOURS_DTYPE."""
        if attribute and isinstance(self._scorer, Scorer):
            space, options = self._scorer.ranker.get_space_name(attribute), Options([attribute])
        else:
            space, options = ALL_SONGS, Options([], similar_count=DEFAULT_NEIGHBOURS)
        cache = self._neighbours_by_space[space]
        unknown_rows = np.unique(np.array(rows)[~cache["is_known"][rows]]).tolist()
        for chunk in batched(unknown_rows, CHUNK_SONGS, strict=False):
            songs = self._scorer.score_ids([self._names[row][0] for row in chunk], options)
            if not (lists := songs.neighbours.get(attribute, songs.similar)):
                continue
            found_rows = np.array(chunk)[songs.list_found_indices()]
            positions, columns = (np.arange(DEFAULT_NEIGHBOURS) < lists.counts[:, None]).nonzero()
            cells = found_rows[positions], columns
            song_ids = map(attrgetter("id"), lists.songs[:])
            cache["row"][cells] = [self._rows.get(song_id, -1) + 1 for song_id in song_ids]
            cache["distance"][cells] = lists.distances
            cache["is_known"][found_rows] = True
        neighbours: Array = cache[rows]
        return neighbours
