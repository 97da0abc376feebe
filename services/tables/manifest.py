"""A manifest: a table with a row for each song. docs/manifests.md describes it for users."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.tables.columns import FREE_TAGS, build_manifest_columns
from timbrel.tables.header import format_headings, is_player_export
from timbrel.tables.lists import is_placeholder
from timbrel.tables.locator import AudioLocator
from timbrel.tables.paths import is_path_like, join_path
from timbrel.tables.readers.protocol import Grid
from timbrel.tables.review import is_review_header
from timbrel.tables.source import make_table_error
from timbrel.tables.table import Row, read_table

_LOCATION_SAMPLE_SIZE = 100


class ManifestTag(NamedTuple):
    text: str
    attribute: str  # '' for a free tag
    user: str


@dataclass(frozen=True, slots=True)
class ManifestSong:
    """One row. Text is as written, and '' if the cell is empty or the column is absent."""

    line: int
    id: str  # '' only together with `error`
    address: str  # an absolute path, a remote address, or '' for a song without audio
    artist: str
    title: str
    tags: tuple[ManifestTag, ...]
    album: str = ""
    year: str = ""
    bpm: str = ""
    key: str = ""
    user: str = ""
    has_explicit_id: bool = False  # `id` is from an id or ISRC cell, not derived.
    error: TimbrelError | None = None  # A failure of this row alone.


class Manifest:
    """A column that is named after one of `attributes` holds that attribute's tags.

    `column_map` maps headings to fields, and `audio_root` is the directory to search for audio.
    `column_mapping` (heading -> field) and `ignored` (headings) report how the header was read.
    Each pass over `songs` streams from the start, and raises at the first malformed line.
    """

    def __init__(
        self,
        path: Path,
        attributes: Collection[str],
        *,
        sheet: str = "",
        column_map: Mapping[str, str] | None = None,
        audio_root: str | os.PathLike[str] | None = None,
    ) -> None:
        root = None if audio_root is None else os.path.abspath(os.path.expanduser(audio_root))
        if root and not os.path.isdir(root):
            raise TimbrelError(Reason.BAD_REQUEST, f"The audio root {root} is not a directory.")
        self._path, self._has_root = path, root is not None
        self._table = table = read_table(
            path, columns=build_manifest_columns(attributes), sheet=sheet, column_map=column_map
        )
        if is_review_header(table.headings):
            cause = "this is a review table; record its decisions with `timbrel review import`"
            raise make_table_error(path, cause)
        self._path_columns = self._select_path_columns()
        self._locator = AudioLocator(
            os.path.normpath(path.absolute().parent), root, lambda: map(self._get_path, table.rows)
        )
        # Rekordbox exports no path by default, and iTunes has none for a streamed track.
        self._derives_ids = "id" not in table.columns and is_player_export(table.headings)

        fields = {name: name for name in table.columns if not name.startswith("path:")}
        fields |= dict.fromkeys(self._path_columns, "path")
        if "isrc" in fields and not {"id", "path"} & set(fields.values()):
            fields["isrc"] = "id"
        self.column_mapping = {
            heading: fields[name]
            for heading, name in table.column_mapping.items()
            if name in fields
        }
        self.columns = list(dict.fromkeys(self.column_mapping.values()))
        self.ignored = [heading for heading in table.headings if heading not in self.column_mapping]
        tag_attributes = {name: name for name in attributes} | {FREE_TAGS: ""}
        self._tag_columns = {
            name: tag_attributes[name] for name in table.columns if name in tag_attributes
        }
        if not ({"id", "path"} & set(self.columns) or self._derives_ids):
            raise make_table_error(
                path,
                f"no column named id or path; found {format_headings(table.headings)}. "
                "Map one with --column HEADING=id or --column HEADING=path",
            )

    @property
    def songs(self) -> Iterator[ManifestSong]:
        return map(self._parse_song, self._table.rows)

    def read_grid(self) -> Grid:
        return self._table.read_grid()

    def _select_path_columns(self) -> list[str]:
        """Return the columns that form a row's path: a path or directory, and then a file name."""
        columns = self._table.columns
        name_columns = ["path:name"] if "path:name" in columns else []
        if "path" in columns:
            return ["path", *name_columns]
        if "path:location" in columns:
            # Outside iTunes and Rekordbox, a location may be a studio or a shelf.
            locations = filter(None, (row.get_text("path:location") for row in self._table.rows))
            if any(map(is_path_like, islice(locations, _LOCATION_SAMPLE_SIZE))):
                return ["path:location", *name_columns]
        if "path:directory" in columns and name_columns:
            return ["path:directory", *name_columns]
        return name_columns

    def _get_path(self, row: Row) -> str:
        path = ""
        for column in self._path_columns:
            path = join_path(path, row.get_text(column))
        return path

    def _parse_song(self, row: Row) -> ManifestSong:
        song_id, artist, title, user = map(row.get_text, ("id", "artist", "title", "user"))
        address, error = self._locator.locate_file(self._get_path(row))
        if not (song_id or address or is_placeholder(isrc := row.get_text("isrc"))):
            song_id = isrc
        has_explicit_id = bool(song_id)
        full_title = f"{artist} - {title}" if artist and title else title
        if self._has_root and not self._path_columns:
            address, error = self._locate_by_name(song_id, full_title)
        song_id = song_id or address or (full_title if self._derives_ids else "")
        if not song_id:
            error = make_table_error(self._path, "this row has neither an id nor a path", row.line)
        elif error:
            error = TimbrelError(error.reason, f"{self._path}, line {row.line}: {error}")
        tags = [
            ManifestTag(text, attribute, user)
            for column, attribute in self._tag_columns.items()
            for text in row.get_values(column, may_hold_names=not attribute)
            if not (attribute and is_placeholder(text))
        ]
        return ManifestSong(
            row.line,
            song_id,
            address,
            artist,
            title,
            tuple(tags),
            album=row.get_text("album"),
            year=row.get_text("year"),
            bpm=row.get_text("bpm"),
            key=row.get_text("key"),
            user=user,
            has_explicit_id=has_explicit_id,
            error=error,
        )

    def _locate_by_name(self, *names: str) -> tuple[str, TimbrelError | None]:
        """Return the file under the audio root for the first of `names` that matches, or ''."""
        for name in filter(None, names):
            address, error = self._locator.locate_file(re.sub(r"[/\\:]", "_", name))
            if error is None or error.reason is not Reason.AUDIO_UNREADABLE:
                return address, error
        return "", None
