"""Remove songs: at a user's request, or because their files are gone."""

from timbrel.catalog.db import decisions, descriptor_decisions, features, review, songs, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import Removal, SongRow
from timbrel.common.core.errors import Reason, TimbrelError


def remove_songs(db: Connection, id_or_path: str, *, is_file_gone: bool) -> None:
    """Remove the song with this id, or all songs at this path. Removing twice is no error."""
    rows = songs.resolve_songs(db, id_or_path)
    if not is_file_gone:
        rows = rows or songs.list_songs_with_id(db, id_or_path)
    if not (rows or songs.is_former_id(db, id_or_path) or songs.list_songs_at_path(db, id_or_path)):
        raise TimbrelError(Reason.SONG_NOT_FOUND, f"No song has the id {id_or_path!r}.")
    for row in rows:
        if is_file_gone:
            songs.save_song(db, row._replace(removal=Removal.PRUNED, has_file=False), row)
            continue
        delete_song_data(db, row)
        tombstone = SongRow(
            row.number,
            row.id,
            path=row.path,
            has_file=row.has_file,
            file_signature=row.file_signature,
            inode=row.inode,
            audio_hash=row.audio_hash,
            removal=Removal.BY_USER,
        )
        songs.save_song(db, tombstone, row)


def delete_song_data(db: Connection, row: SongRow) -> None:
    taggings.delete_taggings(db, row.number)
    decisions.replace_decisions(db, row.number, [])
    review.delete_song_changes(db, row.number)
    descriptor_decisions.delete_values(db, row.number)
    features.delete_user_vectors(db, row.number)
