"""Open a song's audio for the player, with a cache of transcoded and downloaded files."""

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from threading import BoundedSemaphore, Lock
from typing import BinaryIO
from weakref import WeakValueDictionary

from timbrel.audio.file_range import open_audio_file
from timbrel.audio.metadata import read_metadata
from timbrel.common.api.signatures import format_file_signature
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.runtime.process_pool import ProcessPool
from timbrel.common.storage.blobs import S3_SCHEME
from timbrel.common.storage.keys import is_upload_address
from timbrel.feature.isolation import open_audio_address, run_in_subprocess
from timbrel.v1.catalog_pb2 import SongAudio

# Transcodings and downloads. A further one waits SLOT_TIMEOUT_SECONDS, and is then refused.
MAX_CONCURRENT_CONVERSIONS = 2
SLOT_TIMEOUT_SECONDS = 3
MAX_CACHE_BYTES = 512 << 20


class AudioFiles:
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="timbrel-audio-")
        self._pool = ProcessPool(MAX_CONCURRENT_CONVERSIONS)
        self._slots = BoundedSemaphore(MAX_CONCURRENT_CONVERSIONS)
        self._lock = Lock()
        self._entry_locks = WeakValueDictionary[str, Lock]()
        self._entry_sizes: dict[str, int] = {}  # Least recently used first.
        self._read_hashes = lru_cache(256)(self._read_hashes_uncached)

    def close(self) -> None:
        self._pool.close()
        self._directory.cleanup()

    def validate_file(self, audio: SongAudio) -> None:
        """Raise AUDIO_UNREADABLE if a local file is absent, or no longer has the song's audio."""
        address = os.fsdecode(audio.address)
        if address.startswith(S3_SCHEME):
            return
        with open_audio_file(Path(address)) as file:
            signature = format_file_signature(os.fstat(file.fileno()))
        if (
            signature != audio.stamp
            and not is_upload_address(address)
            and audio.audio_hash not in self._read_hashes(Path(address), signature)
        ):
            message = "The song's file now has other audio. Run `timbrel add` to update it."
            raise TimbrelError(Reason.AUDIO_UNREADABLE, message)

    def open_original(self, audio: SongAudio) -> BinaryIO:
        if not (address := os.fsdecode(audio.address)).startswith(S3_SCHEME):
            return open_audio_file(Path(address))
        return self._open_entry(f"{hash(address):x}-{audio.audio_hash}", audio, shutil.move)

    def open_transcoded(self, audio: SongAudio) -> BinaryIO:
        transcode = partial(run_in_subprocess, self._pool, _transcode_file)
        return self._open_entry(f"{audio.audio_hash}.flac", audio, transcode)

    def _read_hashes_uncached(self, path: Path, signature: str) -> tuple[str, str]:
        """`signature` is part of the cache's key."""
        metadata = run_in_subprocess(self._pool, read_metadata, path)
        return metadata.audio_hash, metadata.legacy_audio_hash

    def _open_entry(
        self, name: str, audio: SongAudio, convert: Callable[[Path, Path], object]
    ) -> BinaryIO:
        """Open the cached file `name`. Concurrent requests for it share one conversion."""
        path = Path(self._directory.name, name)
        with self._lock:
            entry_lock = self._entry_locks.setdefault(name, Lock())
        with entry_lock:
            with self._lock:
                if name in self._entry_sizes:
                    self._entry_sizes[name] = self._entry_sizes.pop(name)
                    return path.open("rb")
            self._create_entry(path, audio, convert)
            with self._lock:
                size = path.stat().st_size
                self._evict_entries(MAX_CACHE_BYTES - size)
                self._entry_sizes[name] = size
                return path.open("rb")

    def _create_entry(
        self, path: Path, audio: SongAudio, convert: Callable[[Path, Path], object]
    ) -> None:
        if not self._slots.acquire(timeout=SLOT_TIMEOUT_SECONDS):
            message = f"{MAX_CONCURRENT_CONVERSIONS} songs are being converted already. Retry."
            raise TimbrelError(Reason.OVERLOADED, message)
        try:
            with open_audio_address(audio.address) as source:
                convert(source, path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        finally:
            self._slots.release()

    def _evict_entries(self, max_bytes: int) -> None:
        """An evicted file remains readable by the responses that have it open."""
        while self._entry_sizes and sum(self._entry_sizes.values()) > max_bytes:
            name = next(iter(self._entry_sizes))
            del self._entry_sizes[name]
            Path(self._directory.name, name).unlink()


def _transcode_file(source: Path, target: Path) -> None:
    """Import PyAV in the child process only."""
    from timbrel.audio.transcoding import transcode_to_flac

    transcode_to_flac(source, target)
