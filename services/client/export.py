"""Recommendations for a whole catalogue, or for the rows of a manifest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np

from timbrel.client.batches import run_calls
from timbrel.client.files import convert_path_to_id
from timbrel.client.paging import iterate_pages
from timbrel.common.api.protocols import PublicServices
from timbrel.common.core.arrays import decode_vector
from timbrel.common.core.limits import MAX_EXPORT_SONGS, MAX_TEXT_LENGTH
from timbrel.v1.catalog_pb2 import ListSongsRequest, SongNames
from timbrel.v1.export_pb2 import ExportRecommendationsRequest, ExportRecommendationsResponse

if TYPE_CHECKING:
    from timbrel.tables.manifest import ManifestSong

# The tag names of one song, by attribute and best first.
type SongTags = dict[str, list[str]]


class TagColumns:
    """The decoded response for `song_count` songs. export.proto explains the fields."""

    def __init__(self, response: ExportRecommendationsResponse, song_count: int) -> None:
        self.song_count, self.tags = song_count, response.tags[:]
        self.failed_indices = response.failed_indices[:]
        self.song_indices = np.frombuffer(response.song_indices, "<i4")
        self.tag_indices = np.frombuffer(response.tag_indices, "<i4")
        self.ranks = np.frombuffer(response.ranks, "<i4")
        self.scores = decode_vector(response.scores)

    def list_song_tags(self) -> list[SongTags | None]:
        """Return None for each song that failed."""
        songs: list[SongTags] = [{} for _ in range(self.song_count)]
        keys = [(tag.attribute, tag.name) for tag in self.tags]
        for row, index in zip(self.song_indices.tolist(), self.tag_indices.tolist(), strict=True):
            attribute, name = keys[index]
            songs[row].setdefault(attribute, []).append(name)
        failed_indices = set(self.failed_indices)
        return [None if index in failed_indices else song for index, song in enumerate(songs)]


@dataclass(frozen=True)
class Exporter:
    """`options` is a request without songs."""

    services: PublicServices
    options: ExportRecommendationsRequest

    def list_attributes(self) -> list[str]:
        return self.services.recommend.export_recommendations(self.options).attributes[:]

    def iterate_catalogue(self) -> Iterator[tuple[SongNames, TagColumns]]:
        def export_page(names: SongNames) -> tuple[SongNames, TagColumns]:
            return names, self._export_songs(names.ids[:])

        return run_calls(partial(export_page, names) for names in iterate_song_names(self.services))

    def iterate_manifest(
        self, rows: Iterable[ManifestSong]
    ) -> Iterator[tuple[int, SongTags | None]]:
        """Yield each row's line and tags. A row names its song by its id, or else by its file."""
        for page in batched(rows, MAX_EXPORT_SONGS, strict=False):
            ids = [row.id if row.has_explicit_id or not row.error else "" for row in page]
            results = self._export_songs(list(map(_convert_name, ids))).list_song_tags()
            paths = {
                index: _convert_name(row.address)
                for index, row in enumerate(page)
                if results[index] is None and row.address not in ("", row.id) and not row.error
            }
            retried = self._export_songs(list(paths.values())).list_song_tags()
            for index, result in zip(paths, retried, strict=True):
                results[index] = result
            yield from zip((row.line for row in page), results, strict=True)

    def _export_songs(self, song_ids: list[str]) -> TagColumns:
        request = ExportRecommendationsRequest(song_ids=song_ids)
        request.MergeFrom(self.options)
        return TagColumns(self.services.recommend.export_recommendations(request), len(song_ids))


def iterate_song_names(services: PublicServices) -> Iterator[SongNames]:
    request = ListSongsRequest(page_size=MAX_EXPORT_SONGS, names_only=True)
    return (page.names for page in iterate_pages(services.catalog.list_songs, request))


def _convert_name(id_or_path: str) -> str:
    """A cell that is too long to name a song is dropped, so that the request stays small."""
    return convert_path_to_id(id_or_path) if len(id_or_path) <= MAX_TEXT_LENGTH else ""
