"""Recognise the files and directories that are not part of a music library."""

import re

# Recycle bins, snapshots and thumbnail stores. Windows' RECYCLER is upper case; the album is not.
_SYSTEM_DIRECTORY = re.compile(
    r"RECYCLE[RD]|FOUND\.\d{3}|@GMT-[\d.-]+|(?i:"
    r"[$#@]?recycle[. _]?bin|[#@]recycle|[#@~]snapsho?ts?|@recently-snapshot|@sharesnap|@sharebin"
    r"|@eadir|@tmp|@transcode|@__thumb|trashbox|network trash folder|temporary items|lost\+found"
    r"|system volume information|__macosx|backups\.backupdb)"
)
# A leading dot hides a name, except in an ellipsis.
_HIDDEN_NAME = re.compile(r"\.(?! ?\.)")
_NUMERIC_TITLE = re.compile(r"\.\d+[ :_-]")  # Such as the directory `.38 Special`.


def is_hidden_name(name: str) -> bool:
    return _HIDDEN_NAME.match(name) is not None


def is_skipped_directory(name: str) -> bool:
    if _SYSTEM_DIRECTORY.fullmatch(name):
        return True
    return is_hidden_name(name) and not _NUMERIC_TITLE.match(name)
