"""Describe songs' files for write-back and the player, and record their new stamps."""

from timbrel.catalog import listings
from timbrel.catalog.db import songs, state
from timbrel.catalog.db.database import Connection
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_count
from timbrel.v1 import catalog_pb2 as pb

MAX_FILES_PER_REQUEST = 1000


def get_song_files(db: Connection, request: pb.GetSongFilesRequest) -> pb.GetSongFilesResponse:
    key_count = len(request.paths) + len(request.ids) + len(request.audio_hashes)
    _validate_size("paths, ids and audio_hashes", key_count)
    rows = [row for path in request.paths for row in songs.list_songs_at_path(db, path)]
    rows += [row for song_id in request.ids for row in songs.list_songs_with_id(db, song_id)]
    rows += [row for key in request.audio_hashes for row in songs.list_songs_with_audio(db, key)]
    response = pb.GetSongFilesResponse(catalogue_id=state.read_state(db).catalogue_id)
    for row in dict.fromkeys(rows):
        if row.has_file and not row.removal:
            response.files.add(
                path=row.path,
                stamp=row.file_signature,
                audio_hash=row.audio_hash,
                song=listings.build_song_message(db, row, include_users=False),
            )
    return response


def get_song_audio(db: Connection, song_id: str) -> pb.SongAudio:
    row = songs.require_song(db, song_id)
    if not (row.audio_hash and row.address):
        raise TimbrelError(Reason.AUDIO_UNREADABLE, f"The song {song_id!r} has no audio.")
    return pb.SongAudio(
        address=row.address, path=row.path, stamp=row.file_signature, audio_hash=row.audio_hash
    )


def update_stamps(db: Connection, request: pb.UpdateStampsRequest) -> None:
    _validate_size("updates", len(request.updates))
    for update in request.updates:
        for row in songs.list_songs_at_path(db, update.path):
            if row.file_signature == update.old_stamp:
                new_row = row._replace(file_signature=update.new_stamp, inode=update.inode)
                songs.update_file_columns(db, new_row)


def _validate_size(fields: str, count: int) -> None:
    validate_count(f"The number of {fields}", count, default=0, maximum=MAX_FILES_PER_REQUEST)
