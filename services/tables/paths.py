"""Parse a path that was written on any operating system."""

import os
import re
import unicodedata
from typing import NamedTuple
from urllib.parse import unquote

_AUDIO_SUFFIX = re.compile(
    r"\.(?:aac|ac3|aif[cf]?|alac|ape|au|bwf|caf|dff|dsf|flac|m4[abp]|mka|mp[234c]|og[ag]|opus"
    r"|tak|tta|w64|wave?|webm|wma|wv)\Z",
    re.I,
)
_FILE_URL = re.compile(r"file:(?://localhost(?=/)|//(?=/|[a-z]:)|(?=/))(.*)", re.I | re.S)
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.I)
# A drive letter, a UNC share, or a macOS home or volume.
_FOREIGN_ROOT = re.compile(r"/?[A-Za-z]:[\\/]|[\\/]{2}|\\|/(?:Users|Volumes)/")
_HFS_PATH = re.compile(r"[^/\\:]+(?::[^:]+)+")
# Windows forbids these characters in names. Programs substitute `_`, and SMB private code points.
_FORBIDDEN = dict.fromkeys([*map(ord, '"*:<>?|'), *range(0xF020, 0xF028)], "_")


class ParsedPath(NamedTuple):
    text: str  # With `/` as the separator.
    is_foreign: bool  # Absolute, but perhaps on another machine.

    @property
    def parts(self) -> list[str]:
        return [part for part in os.path.normpath(self.text).split("/") if part not in ("", "..")]


def is_remote_address(text: str) -> bool:
    return "://" in text and bool(_URL.match(text))


def has_audio_suffix(name: str) -> bool:
    return bool(_AUDIO_SUFFIX.search(name))


def remove_audio_suffix(name: str) -> str:
    return _AUDIO_SUFFIX.sub("", name)


def is_path_like(text: str) -> bool:
    """Return whether `text` looks like a path or address, unlike `London` or `Shelf 3/4`."""
    return (
        has_audio_suffix(text)
        or "://" in text
        or text.startswith(("/", "~/"))
        or bool(_FOREIGN_ROOT.match(text))
    )


def fold_name(name: str) -> str:
    """Return a key that is equal for the forms in which different systems store `name`."""
    return (
        unicodedata.normalize("NFD", name).casefold().translate(_FORBIDDEN).rstrip(". \uf028\uf029")
    )


def expand_path(text: str) -> str:
    """Decode a `file:` URL, expand `~`, and remove the quotes that Windows' "Copy as path" adds."""
    if text.startswith('"') and text.endswith('"'):
        text = text[1:-1]
    if match := _FILE_URL.match(text):
        return unquote(match[1], errors="surrogateescape")
    return os.path.expanduser("~") + "/" + text[2:] if text.startswith(("~/", "~\\")) else text


def parse_path(text: str) -> list[ParsedPath]:
    """Return the interpretations of an expanded path, the most literal first."""
    paths = [ParsedPath(text.replace("\\", "/"), bool(_FOREIGN_ROOT.match(text)))]
    if ":" in text and not paths[0].is_foreign and _HFS_PATH.fullmatch(text):
        # `Macintosh HD:Music:AC/DC:a.mp3` is stored as `/Music/AC:DC/a.mp3`.
        paths.append(ParsedPath(text.translate({ord(":"): "/", ord("/"): ":"}), True))
    return paths


def join_path(directory: str, name: str) -> str:
    """Combine a row's path and file name. `directory` may already be the file's whole path."""
    if not (directory and name):
        return directory or name
    if directory.endswith(("/", "\\", ":")):
        return directory + name
    last_part = re.split(r"[\\/:]", directory)[-1]
    if has_audio_suffix(directory) or os.path.splitext(last_part)[0] == name or last_part == name:
        return directory
    return f"{directory}/{name}"
