"""Write one export, in any of its layouts and formats."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, tee
from typing import BinaryIO

from timbrel.cli.export_files import HEADINGS, SUGGESTION_PREFIX, WIDE_HEADINGS
from timbrel.cli.export_layouts import (
    Page,
    format_suggestions,
    iterate_long_rows,
    iterate_wide_rows,
    write_long_csv,
)
from timbrel.cli.output import escape_control_characters
from timbrel.client.client import Client
from timbrel.client.export import Exporter, iterate_song_names
from timbrel.common.api.json_format import convert_recommendation_to_dict
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.tables.manifest import Manifest
from timbrel.tables.merging import write_merged_table
from timbrel.tables.writer import Cell, open_table_writer


@dataclass
class ExportWriter:
    """Writes one output. `total` is the expected `song_count`, or 0 if that is unknown."""

    client: Client
    exporter: Exporter
    output: BinaryIO
    progress: ProgressCallback
    is_workbook: bool
    has_byte_order_mark: bool
    total: int
    song_count: int = 0
    failed_count: int = 0

    def write_long_table(self) -> None:
        if self.is_workbook:
            self._write_table(HEADINGS, iterate_long_rows(self._iterate_pages()))
        else:
            self._write_table(HEADINGS, ())
            write_long_csv(self.output, self._iterate_pages())

    def write_wide_table(self) -> None:
        attributes = self.exporter.list_attributes()
        headings = *WIDE_HEADINGS, *(SUGGESTION_PREFIX + name for name in attributes)
        rows = iterate_wide_rows(self._iterate_pages(), attributes)
        if self.output.isatty():
            rows = (list(map(escape_control_characters, row)) for row in rows)
        self._write_table(headings, rows)

    def write_merged_table(self, manifest: Manifest) -> None:
        attributes = self.exporter.list_attributes()

        def iterate_new_cells() -> Iterator[tuple[int, list[str]]]:
            for line, tags in self.exporter.iterate_manifest(manifest.songs):
                self._count_songs(1, tags is None)
                yield line, format_suggestions(tags, attributes)

        write_merged_table(
            self.output,
            manifest.read_grid(),
            [SUGGESTION_PREFIX + name for name in attributes],
            iterate_new_cells(),
            is_workbook=self.is_workbook,
            has_byte_order_mark=self.has_byte_order_mark,
        )

    def write_json_lines(self) -> None:
        options = self.exporter.options
        songs, requested_songs = tee(
            chain.from_iterable(
                zip(names.ids, names.artists, names.titles, strict=True)
                for names in iterate_song_names(self.client.services)
            )
        )
        results = self.client.iterate_recommendations(
            ids=(song[0] for song in requested_songs),
            top_n=options.top_n,
            attributes=options.attributes[:],
            min_score=options.min_score,
        )
        for (song_id, artist, title), result in zip(songs, results, strict=True):
            self._count_songs(1, isinstance(result, TimbrelError))
            if not isinstance(result, TimbrelError):
                names = {"source": song_id, "id": song_id, "artist": artist, "title": title}
                line = json.dumps(names | convert_recommendation_to_dict(result))
                self.output.write(f"{line}\n".encode())
            elif result.reason not in (Reason.SONG_NOT_FOUND, Reason.NO_MODEL):
                raise result

    def _write_table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        with open_table_writer(
            self.output,
            headings,
            is_workbook=self.is_workbook,
            has_byte_order_mark=self.has_byte_order_mark,
        ) as write_row:
            for row in rows:
                write_row(row)

    def _iterate_pages(self) -> Iterator[Page]:
        for names, columns in self.exporter.iterate_catalogue():
            self._count_songs(columns.song_count, len(columns.failed_indices))
            yield names, columns

    def _count_songs(self, song_count: int, failed_count: int) -> None:
        self.song_count += song_count
        self.failed_count += failed_count
        self.progress("export", self.song_count, self.total and max(self.total, self.song_count))
