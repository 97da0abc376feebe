"""Files as streams of chunks."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_audio_size
from timbrel.v1.song_pb2 import FileChunk

CHUNK_BYTES = 1 << 20


def read_chunks(file: BinaryIO) -> Iterator[FileChunk]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    yield FileChunk(file_size=size, data=file.read(CHUNK_BYTES))
    while data := file.read(CHUNK_BYTES):
        yield FileChunk(data=data)


def peek_stream[Message](stream: Iterable[Message]) -> tuple[Message, Iterator[Message]]:
    """Return a stream's first message, and the whole stream."""
    messages = iter(stream)
    for first in messages:
        return first, chain([first], messages)
    raise TimbrelError(Reason.UPLOAD_INCOMPLETE, "The stream was empty.")


@contextmanager
def receive_file(chunks: Iterable[FileChunk]) -> Iterator[Path]:
    """Yield a temporary file. Its size is verified, since a cancelled stream can end normally."""
    first, chunks = peek_stream(chunks)
    validate_audio_size(first.file_size)
    with tempfile.NamedTemporaryFile() as file:
        for chunk in chunks:
            if file.tell() + len(chunk.data) > first.file_size:
                message = f"The upload is longer than its file_size, {first.file_size:,} bytes."
                raise TimbrelError(Reason.BAD_REQUEST, message)
            file.write(chunk.data)
        if file.tell() < first.file_size:
            message = f"The upload ended after {file.tell():,} of {first.file_size:,} bytes."
            raise TimbrelError(Reason.UPLOAD_INCOMPLETE, message)
        file.flush()
        yield Path(file.name)
