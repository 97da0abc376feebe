"""Upload the audio that a remote catalog cannot read."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path

from timbrel.audio.file_range import open_audio_file
from timbrel.client.rows import build_failed_song
from timbrel.common.api.protocols import CatalogApi
from timbrel.common.api.uploads import read_chunks
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.common.storage.blobs import S3_SCHEME
from timbrel.v1.catalog_pb2 import NewSong, UploadAudioRequest

CONCURRENT_UPLOADS = 4
BATCH_SONGS = 256
# These fail one song. Any other error fails the command.
SONG_ERRORS = {
    Reason.AUDIO_EMPTY,
    Reason.AUDIO_TOO_LARGE,
    Reason.AUDIO_UNREADABLE,
    Reason.UPLOAD_INCOMPLETE,
}


def upload_local_audio(
    catalog: CatalogApi, songs: Iterable[NewSong], file_count: int, progress: ProgressCallback
) -> Iterator[NewSong]:
    """Yield the songs, each local path replaced by the address of the server's copy."""
    uploaded_count = 0
    with ThreadPoolExecutor(CONCURRENT_UPLOADS) as threads:
        for batch in batched(songs, BATCH_SONGS, strict=False):
            local_songs = []
            for new in batch:
                if _has_local_audio(new):
                    local_songs.append(new)
                else:
                    yield new
            for new in threads.map(partial(_upload_song, catalog), local_songs):
                uploaded_count += 1
                progress("upload", uploaded_count, max(file_count, uploaded_count))
                yield new


def _has_local_audio(new: NewSong) -> bool:
    needs_audio = new.address and not new.HasField("features") and not new.HasField("error")
    return bool(needs_audio) and not new.address.startswith(S3_SCHEME.encode())


def _upload_song(catalog: CatalogApi, new: NewSong) -> NewSong:
    try:
        with open_audio_file(Path(os.fsdecode(new.address))) as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            stream = (UploadAudioRequest(sha256=sha256, chunk=chunk) for chunk in read_chunks(file))
            new.address = catalog.upload_audio(stream).address
    except TimbrelError as error:
        if error.reason not in SONG_ERRORS:
            raise
        return build_failed_song(new.song.id, error)
    return new
