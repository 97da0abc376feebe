"""Write a playlist as extended M3U in UTF-8."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.search_pb2 import Playlist, SongHit

HEADER = "#EXTM3U\n#PLAYLIST:"
# Marks the files that this module wrote. Players ignore a comment.
SIGNATURE = "# Written by Timbrel"
# Whatever any reader may take for the end of a line, and bytes that are not text.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)


def list_entries(playlist: Playlist) -> list[tuple[SongHit, str]]:
    """Return the songs with their paths or URLs. A read token gets only the ids that are paths."""
    if not playlist.songs:
        raise TimbrelError(Reason.NO_MATCHES, "No song with an audio file matches the query.")
    entries = [
        (song, song.path or song.id)
        for song in playlist.songs
        if song.path or is_absolute_location(song.id)
    ]
    if not entries:
        raise TimbrelError(Reason.ADMIN_ONLY, "The songs' paths need the admin token.")
    return entries


def format_name(playlist: Playlist) -> str:
    return ", ".join(playlist.parsed_query.conditions) or "Timbrel"


def is_absolute_location(text: str) -> bool:
    """Return False for a name that locates no file, such as that of an upload from the page."""
    return os.path.isabs(text) or bool(_URL.match(text))


def format_playlist(
    name: str, entries: Iterable[tuple[SongHit, str]], directory: Path | None
) -> str:
    """`entries` are songs with their paths, which become relative to `directory` if it is set."""
    lines = [HEADER + _format_text(name), SIGNATURE]
    for song, path in entries:
        title = " - ".join(filter(None, (song.artist, song.title or Path(path).stem)))
        seconds = round(song.descriptors.duration_seconds) or -1
        lines += f"#EXTINF:{seconds},{_format_text(title)}", _format_location(path, directory)
    return "\n".join([*lines, ""])


def _format_text(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", text).split())


def _format_location(path: str, directory: Path | None) -> str:
    if _URL.match(path):
        return _CONTROLS.sub(lambda match: quote(os.fsencode(match[0])), path)
    location = os.path.relpath(path, directory) if directory else path
    if _CONTROLS.search(location) or location != location.rstrip() or "\\" in location:
        # Only a URL can escape these, which players split, trim or take for separators.
        return Path(path).as_uri()
    # A player would take these for a comment, indentation or a URL's scheme.
    is_ambiguous = re.match(r"[#\s\ufeff]|[^/]*:", location)
    return f"./{location}" if is_ambiguous else location
