"""A stored song's tempo, key and duration, and a person's decisions on the first two."""

import time
from collections.abc import Mapping

from timbrel.catalog.db import descriptor_decisions, songs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import SongRow
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_BPM
from timbrel.common.core.musical_keys import format_key, validate_key
from timbrel.model.descriptors import Source, estimate_descriptors, set_bpm, set_key
from timbrel.v1.catalog_pb2 import RetagSongRequest
from timbrel.v1.song_pb2 import Descriptors


def read_descriptors(
    db: Connection, row: SongRow, vectors: Mapping[str, bytes]
) -> Descriptors | None:
    """Return the values in effect, or None if there are none. `vectors` are the song's."""
    descriptors = estimate_descriptors(vectors)
    set_bpm(descriptors, row.bpm, Source.TABLE if row.is_from_table("bpm") else Source.FILE)
    set_key(descriptors, row.key, Source.TABLE if row.is_from_table("key") else Source.FILE)
    if values := descriptor_decisions.read_values(db, row.number):
        set_bpm(descriptors, float(values.get("bpm", 0)), Source.PERSON)
        set_key(descriptors, values.get("key", ""), Source.PERSON)
    return descriptors if descriptors.ByteSize() else None


def save_descriptor_decisions(db: Connection, row: SongRow, request: RetagSongRequest) -> None:
    """Store or withdraw the request's `bpm` and `key`."""
    values = {}
    if request.HasField("bpm"):
        if request.bpm and not 1 <= request.bpm <= MAX_BPM:
            message = f"bpm must be from 1 to {MAX_BPM:,}, or 0 to withdraw; got {request.bpm:g}."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        values["bpm"] = repr(request.bpm) if request.bpm else ""
    if request.HasField("key"):
        values["key"] = request.key and format_key(validate_key(request.key))
    for name, value in values.items():
        descriptor_decisions.save_value(
            db, row.number, name, value, author=request.author, created=int(time.time())
        )
    songs.save_song(db, row, row)
