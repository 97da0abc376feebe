"""What the local file system says about a song's file: its id, signature and volume."""

import os
import re
from functools import lru_cache

_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def convert_path_to_id(path: str) -> str:
    """Escape the bytes that are not UTF-8, since an id is text."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def convert_id_to_path(song_id: str) -> str:
    if "\\" not in song_id or os.path.lexists(song_id):
        return song_id
    return os.fsdecode(
        _ESCAPED_BYTE.sub(lambda match: bytes.fromhex(match[1].decode()), song_id.encode())
    )


def find_volume(path: str) -> str:
    """Return the mount point of the file system that holds the file, or "" for the root."""
    mount_point = _find_mount_point(os.path.dirname(path))
    return "" if mount_point == os.sep else convert_path_to_id(mount_point)


@lru_cache(maxsize=1)  # Consecutive files usually share their directory.
def _find_mount_point(directory: str) -> str:
    directory = os.path.realpath(directory)
    while not os.path.ismount(directory):
        directory = os.path.dirname(directory)
    return directory


def is_known_deleted(path: str, volume: str) -> bool:
    """Return False if the missing file may be on an absent drive or behind a broken link."""
    if volume and not os.path.ismount(convert_id_to_path(volume)):
        return False
    while True:
        try:
            os.lstat(path)
            break
        except FileNotFoundError:
            path = os.path.dirname(path)
        except OSError:
            return False
    # `path` is now the nearest existing ancestor. A mount point without its drive looks empty.
    try:
        return any(not name.startswith(".") for name in os.listdir(path))
    except OSError:
        return False
