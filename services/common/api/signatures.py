"""A file's signature, which the protos call its stamp. It changes whenever the file does."""

import os

# In ListStampsResponse, the stamp of a song that a user removed.
REMOVED_SIGNATURE = "removed"


def format_file_signature(status: os.stat_result) -> str:
    # Tag editors can preserve a file's size and mtime, but not its ctime.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def strip_ctime(signature: str) -> str:
    """Return the part of a signature that renaming the file does not change."""
    return signature.rpartition(":")[0]
