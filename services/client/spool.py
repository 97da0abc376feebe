"""Hold more records than fit in memory, in a temporary file."""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import BinaryIO

from google.protobuf.message import Message

from timbrel.common.core.errors import Reason, TimbrelError

MAX_BUFFER_BYTES = 64 << 20
RECORD_OVERHEAD_BYTES = 300
PARTITION_COUNT = 256


class GroupedSpool[Record]:
    """Groups records by key. Keys stay in insertion order unless the buffer overflows."""

    def __init__(self) -> None:
        self._buffer: dict[str, list[Record]] = defaultdict(list)
        self._buffer_bytes = 0
        self._file: BinaryIO | None = None
        self._offsets: list[list[int]] = [[] for _ in range(PARTITION_COUNT)]

    def add_record(self, key: str, record: Record, byte_count: int) -> None:
        self._buffer[key].append(record)
        self._buffer_bytes += byte_count + RECORD_OVERHEAD_BYTES
        if self._buffer_bytes > MAX_BUFFER_BYTES:
            self._flush_buffer()

    def iterate_groups(self) -> Iterator[list[Record]]:
        """Yield each key's records, in insertion order, holding one partition at a time."""
        if self._file is None:
            yield from self._buffer.values()
            return
        self._flush_buffer()
        for offsets in self._offsets:
            groups: dict[str, list[Record]] = defaultdict(list)
            for offset in offsets:
                self._file.seek(offset)
                for key, records in pickle.load(self._file):
                    groups[key] += records
            yield from groups.values()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _flush_buffer(self) -> None:
        self._file = self._file or TemporaryFile()  # noqa: SIM115
        partitions = defaultdict(list)
        for item in self._buffer.items():
            partitions[zlib.crc32(item[0].encode()) % PARTITION_COUNT].append(item)
        for partition, items in partitions.items():
            self._offsets[partition].append(self._file.tell())
            pickle.dump(items, self._file)
        self._buffer.clear()
        self._buffer_bytes = 0


@contextmanager
def convert_spool_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"A temporary file failed: {error.strerror}. TMPDIR sets its directory."
        raise TimbrelError(Reason.STORAGE_FAILED, message) from error


@contextmanager
def spool_messages[M: Message](
    messages: Iterable[M], message_type: type[M]
) -> Iterator[Iterator[M]]:
    """Consume `messages` on entry, so that their errors are raised before any is sent."""
    with SpooledTemporaryFile(MAX_BUFFER_BYTES) as file:
        sizes = [file.write(message.SerializeToString()) for message in messages]
        file.seek(0)
        yield (message_type.FromString(file.read(size)) for size in sizes)
