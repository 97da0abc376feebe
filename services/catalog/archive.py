"""A backup's file format: a tar archive of the database, then blobs, then an end marker."""

import re
import shutil
import tarfile
from pathlib import Path
from typing import IO

from timbrel.catalog.db.database import DATABASE_FILE
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.storage.keys import CHANGES, GROUPS, MODELS

# The archive's last member. A backup without it is truncated.
END_MARKER = "complete"
_MEMBER_PATTERN = re.compile(
    rf"{re.escape(DATABASE_FILE)}|{END_MARKER}|({MODELS}|{GROUPS}|{CHANGES})(/\w[\w.-]*)+", re.ASCII
)


def is_backup_file(path: Path) -> bool:
    """Return whether `path` is an uncompressed backup, whole or truncated."""
    names: list[str] = []
    try:
        with tarfile.open(path, "r:") as archive:
            while member := archive.next():
                names.append(member.name)
    except tarfile.TarError:
        pass
    return names[:1] == [DATABASE_FILE] and all(map(_MEMBER_PATTERN.fullmatch, names))


def unpack_archive(source: IO[bytes], output_directory: Path) -> None:
    """Extract the database, and the blobs under their keys."""
    names = []
    try:
        with tarfile.open(fileobj=source, mode="r|*") as archive:
            for member in archive:
                is_valid = member.isfile() and _MEMBER_PATTERN.fullmatch(member.name)
                if is_valid and (content := archive.extractfile(member)):
                    path = output_directory / member.name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    names.append(member.name)
    except tarfile.TarError:
        names = []
    if names[:1] != [DATABASE_FILE] or names[-1:] != [END_MARKER]:
        raise TimbrelError(Reason.CORRUPT_DATA, "The file is truncated, or not a Timbrel backup.")
    # `kubectl exec` hangs if the archive's padding is left unread.
    source.read(tarfile.RECORDSIZE)
