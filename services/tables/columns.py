"""The columns of each type of table, and the headings that are accepted for them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple


class Column(NamedTuple):
    """A heading that equals the column's name beats its aliases, which beat its fallbacks."""

    aliases: tuple[str, ...] = ()  # Of equal precedence: two in one header are an error.
    fallbacks: tuple[str, ...] = ()  # In descending precedence.
    is_list: bool = False  # Every matching heading is read, regardless of precedence.
    is_key: bool = False  # It identifies a row, so a sheet that has it is preferred.


# A name of the form `field:part` is an input to `field`, and cannot be mapped to explicitly.
type Columns = Mapping[str, Column]

FREE_TAGS = "tags"
RESERVED_COLUMNS = ("id", "path", "artist", "title", "user", FREE_TAGS)  # Never attributes.

_ID_ALIASES = ("song id", "track id")
_USER = Column(("user id", "user name"))
# Here and below, the last fallbacks are from the German, French and Spanish exports of iTunes.
_ARTIST = Column(
    fallbacks=(
        *("artists", "artist name", "primary artist", "album artist"),
        *("interpret", "künstler", "artiste", "artista"),
    )
)
_MANIFEST_COLUMNS = {
    "id": Column(_ID_ALIASES, is_key=True),
    "path": Column(("file path", "audio path", "full path"), is_key=True),
    "path:name": Column(
        fallbacks=("audio file name", "file name", "audio file", "file"), is_key=True
    ),
    "path:directory": Column(fallbacks=("directory", "folder path", "folder")),
    "path:location": Column(
        fallbacks=("location", "speicherort", "ort", "emplacement", "ubicación"), is_key=True
    ),
    "isrc": Column(("isrc code",), is_key=True),
    "artist": _ARTIST,
    "title": Column(
        fallbacks=(
            *("track title", "song title", "track name", "song name", "display title", "name"),
            *("titelname", "titel", "nom", "nombre"),
        )
    ),
    "album": Column(fallbacks=("album title", "album name", "cd title")),
    "year": Column(fallbacks=("release year", "release date", "album release date")),
    "bpm": Column(fallbacks=("beats per minute", "tempo bpm")),
    "key": Column(fallbacks=("initial key", "musical key")),
    "user": _USER,
    FREE_TAGS: Column(("tag", "keywords", "keyword"), is_list=True),
}
_ATTRIBUTE_ALIASES = {
    "genre": (
        *("sub genre", "sub genres", "style", "styles", "género"),
        *("main genre", "primary genre", "secondary genre"),
    ),
    "instrument": ("instrumentation", "featured instrument", "featured instruments"),
    "vocal": ("vocal type",),
    "usage": ("music for",),
}

TRIPLET_COLUMNS: Columns = {
    "user": _USER,
    "song": Column(("id", "track", *_ID_ALIASES), is_key=True),
    "tag": Column(("tags",), is_key=True),
    "artist": _ARTIST,
}
VOCABULARY_COLUMNS: Columns = {
    "tag": Column(("tags",), is_key=True),
    "attribute": Column(("attributes",), is_key=True),
    "aliases": Column(("alias",)),
    "role": Column(("roles",)),
}

# Normalised headings that identify the text exports of iTunes and Music, Rekordbox, and Mp3tag.
EXPORT_SIGNATURES = ({"name", "location"}, {"#", "tracktitle"}, {"title", "path", "filename"})


def build_manifest_columns(attributes: Collection[str]) -> Columns:
    """Return a manifest's columns. An attribute takes over a column such as `key` or `year`."""
    return _MANIFEST_COLUMNS | {
        name: Column((f"{name}s", *_ATTRIBUTE_ALIASES.get(name, ())), is_list=True)
        for name in attributes
        if name not in RESERVED_COLUMNS
    }
