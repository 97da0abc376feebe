"""Make songs follow their audio when files have been moved, swapped or replaced."""

from collections import defaultdict
from collections.abc import Iterable

from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db import songs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import Removal, SongRow
from timbrel.jobs.matching import FileFacts, match_files
from timbrel.v1.catalog_pb2 import NewSong

type IdentifiedSong = tuple[NewSong, AudioMetadata]


class MoveResolver:
    """Defers each file that may have moved, since matching needs all files of the job.

    `vacated_paths` are those whose files the client reports as gone.
    """

    def __init__(self, db: Connection, vacated_paths: Iterable[str]) -> None:
        self._vacated_paths = set(vacated_paths)
        # Songs that this job adds cannot have moved.
        self._max_song_number = songs.read_max_song_number(db)
        self.deferred: dict[str, list[IdentifiedSong]] = {}  # By path.

    def defer_if_moved(self, db: Connection, new: NewSong, metadata: AudioMetadata) -> bool:
        """Return False if the song can be stored now."""
        if not new.path:
            return False
        if new.path in self.deferred or new.path in self._vacated_paths:
            is_deferred = True
        elif rows := songs.list_songs_at_path(db, new.path):
            is_deferred = any(
                row.audio_hash != metadata.audio_hash or row.inode not in ("", new.inode)
                for row in rows
            )
        else:
            is_deferred = self._is_known_audio(db, metadata.audio_hash)
        if is_deferred:
            self.deferred.setdefault(new.path, []).append((new, metadata))
        return is_deferred

    def move_songs(self, db: Connection) -> set[str]:
        """Give each deferred path the songs that have its audio.

        Return the paths to which a song that was not removed has moved.
        """
        matches = self._match_paths(db)
        new_paths = {row.number: path for path, rows in matches.items() for row in rows}
        for path in self.deferred:
            for row in songs.list_songs_at_path(db, path):
                if row.number not in new_paths and not self._is_remaster(db, row):
                    _update_song_file(db, row, row.path, has_file=False)
        moved_paths = set()
        for path, rows in matches.items():
            for row in rows:
                if row.path != path or not row.has_file:
                    _update_song_file(db, row, path, has_file=True)
                    if not row.removal:
                        moved_paths.add(path)
        return moved_paths

    def _match_paths(self, db: Connection) -> dict[str, list[SongRow]]:
        files_by_audio: dict[str, list[FileFacts]] = defaultdict(list)
        for path, items in sorted(self.deferred.items()):
            new, metadata = items[0]
            explicit_ids = [item.song.id for item, _ in items if item.song.id != path]
            facts = FileFacts(path, new.stamp, new.inode, min(explicit_ids, default=""))
            files_by_audio[metadata.audio_hash].append(facts)
        matches = {}
        for audio_hash, files in files_by_audio.items():
            groups = self._list_movable_songs(db, audio_hash)
            for new_index, old_index in match_files(files, list(map(_get_facts, groups))).items():
                matches[files[new_index].path] = groups[old_index]
        return matches

    def _list_movable_songs(self, db: Connection, audio_hash: str) -> list[list[SongRow]]:
        """Return the songs with this audio whose files are not accounted for, grouped by file."""
        groups = defaultdict(list)
        for row in songs.list_songs_with_audio(db, audio_hash):
            if not row.has_file or row.path in self._vacated_paths or row.path in self.deferred:
                # Songs that once had the same path need not have had the same file.
                groups[row.path, None if row.has_file else row.file_signature].append(row)
        return sorted(groups.values(), key=lambda rows: (not rows[0].has_file, rows[0].path))

    def _is_remaster(self, db: Connection, row: SongRow) -> bool:
        """An explicit id stays with its path if that has new audio, and no table says otherwise."""
        items = self.deferred[row.path]
        return (
            row.has_explicit_id
            and not row.removal
            and all(new.song.id == row.path for new, _ in items)
            and not self._is_known_audio(db, items[0][1].audio_hash)
        )

    def _is_known_audio(self, db: Connection, audio_hash: str) -> bool:
        return songs.has_song_with_audio(db, audio_hash, max_number=self._max_song_number)


def _get_facts(rows: list[SongRow]) -> FileFacts:
    explicit_id = min((row.id for row in rows if row.has_explicit_id), default="")
    return FileFacts(rows[0].path, rows[0].file_signature, rows[0].inode, explicit_id)


def _update_song_file(db: Connection, row: SongRow, path: str, *, has_file: bool) -> None:
    """A song whose id is its path is pruned, which frees that id until an upsert restores it."""
    moved_row = row._replace(path=path, has_file=has_file)
    if not row.has_explicit_id:
        moved_row = moved_row._replace(id=path, removal=row.removal or Removal.PRUNED)
    songs.save_song(db, moved_row, row)
