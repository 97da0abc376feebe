"""Open an audio file, and read a byte range of it."""

import errno
import os
import stat
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_audio_size


def open_audio_file(path: Path) -> BufferedReader:
    """Open a regular file of an allowed size."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            file_type = "directory" if stat.S_ISDIR(status.st_mode) else "pipe, socket or device"
            message = f"The audio path must be a regular file; got a {file_type}."
            raise TimbrelError(Reason.AUDIO_UNREADABLE, message)
        validate_audio_size(status.st_size)
        return path.open("rb")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not a valid path"
        raise TimbrelError(Reason.AUDIO_UNREADABLE, f"The file cannot be read: {cause}.") from None


class FileRangeReader:
    """A byte range as a file object. It has no name, so libraries probe only the content."""

    def __init__(self, file: BinaryIO, byte_range: range) -> None:
        self._descriptor, self._start, self._size = file.fileno(), byte_range.start, len(byte_range)
        self._position = 0

    def read(self, size: int = -1) -> bytes:
        remaining = self._size - self._position
        if (size := remaining if size < 0 else min(size, remaining)) <= 0:
            return b""
        content = os.pread(self._descriptor, size, self._start + self._position)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if not 0 <= position < 2**63:
            return -errno.EINVAL  # PyAV would store an exception and raise it from a later call.
        self._position = position
        return position

    def tell(self) -> int:
        return self._position
