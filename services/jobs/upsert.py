"""Store one new song: find the songs that it refers to, merge duplicates, and update them."""

import re
from copy import copy
from enum import StrEnum
from typing import NamedTuple

from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db import decisions, descriptor_decisions, features, songs, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import Removal, SongRow
from timbrel.catalog.decisions import apply_decisions, merge_decisions
from timbrel.catalog.removal import delete_song_data
from timbrel.common.core.arrays import encode_vector
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.validation import validate_vector
from timbrel.jobs import merging
from timbrel.v1.catalog_pb2 import NewSong
from timbrel.v1.song_pb2 import Features

_FEATURE_ID_PATTERN = re.compile(r"[^+\s][^+]{0,99}")


class Outcome(StrEnum):
    """The values are the keys of an `add` job's result."""

    ADDED = "added"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    FAILED = "failed"


class _Selection(NamedTuple):
    targets: list[SongRow]  # Take the new song's fields and tags.
    duplicates: list[SongRow]  # Are merged into the first target.
    siblings: list[SongRow]  # Have other ids for the same file, and take only its changes.


class Upserter:
    """Valid for one transaction."""

    def __init__(self, db: Connection, audio_feature_ids: list[str]) -> None:
        self._db = db
        self._audio_feature_ids = audio_feature_ids
        self._tagging_writer = taggings.TaggingWriter(db)
        self._vocabulary = state.read_vocabulary(db)

    def upsert_song(self, new: NewSong, metadata: AudioMetadata | None) -> Outcome:
        """`metadata` is set if the file was read. Its path's songs must have been resolved."""
        targets, duplicates, siblings = self._select_songs(new, metadata)
        outcomes = set()
        for row in targets:
            outcomes.add(self._update_song(row, new, metadata, duplicates))
            duplicates = []
        for row in siblings:
            file_only = copy(new)
            for name in ("song", "clear", "clear_attributes"):
                file_only.ClearField(name)
            file_only.keep_removed = True
            self._update_song(row, file_only, metadata, [])
        return min(outcomes, key=list(Outcome).index, default=Outcome.UNCHANGED)

    def _select_songs(self, new: NewSong, metadata: AudioMetadata | None) -> _Selection:
        song_id = new.song.id
        by_id = songs.find_song(self._db, song_id)
        if not metadata or not new.path:
            is_path = song_id.startswith(("/", "s3://"))
            rows = songs.resolve_songs(self._db, song_id) if is_path else []
            return _Selection(rows or [by_id or SongRow(None, song_id)], [], [])

        at_path = songs.list_songs_at_path(self._db, new.path)
        path_songs = [row for row in at_path if not row.has_explicit_id]
        explicit_songs = [row for row in at_path if row.has_explicit_id and row != by_id]
        if song_id != new.path:
            if by_id is None and path_songs and path_songs[0].removal != Removal.BY_USER:
                by_id = path_songs.pop(0)
            return _Selection([by_id or SongRow(None, song_id)], path_songs, explicit_songs)

        if by_id and by_id not in at_path:
            if by_id.audio_hash and by_id.has_explicit_id and not by_id.removal:
                message = f"The path is the id of another song, whose file is {by_id.path!r}."
                raise TimbrelError(Reason.BAD_SONG, message)
            # A table that named the path, but had no audio read, made this song.
            path_songs += [] if by_id.removal else [by_id]
        candidates = sorted(
            explicit_songs + path_songs, key=lambda row: row.removal == Removal.BY_USER
        )
        if not candidates:
            return _Selection([SongRow(None, song_id)], [], [])
        first = candidates[0]
        if first not in explicit_songs:
            return _Selection([first], [row for row in path_songs if row != first], explicit_songs)
        is_removed = first.removal == Removal.BY_USER
        targets = [row for row in explicit_songs if is_removed or row.removal != Removal.BY_USER]
        return _Selection(
            targets, path_songs, [row for row in explicit_songs if row not in targets]
        )

    def _update_song(
        self,
        old_row: SongRow,
        new: NewSong,
        metadata: AudioMetadata | None,
        duplicates: list[SongRow],
    ) -> Outcome:
        """Raise TimbrelError only before anything is written."""
        db, is_stored = self._db, old_row.number is not None
        if old_row.removal == Removal.BY_USER and new.keep_removed:
            songs.update_file_columns(
                db, old_row._replace(file_signature=new.stamp, inode=new.inode)
            )
            return Outcome.UNCHANGED

        row = old_row._replace(removal=Removal.NONE)
        old_taggings = taggings.read_taggings(db, row.number) if is_stored else set()
        song_decisions = decisions.read_decisions(db, row.number) if is_stored else []
        new_taggings = merging.merge_table_taggings(old_taggings, new)
        for duplicate in duplicates:
            row = merging.merge_duplicate_fields(row, duplicate)
            new_taggings |= taggings.read_taggings(db, duplicate.number)
            other_decisions = decisions.read_decisions(db, duplicate.number)
            song_decisions = merge_decisions(song_decisions, other_decisions)
        if metadata:
            row = self._set_file_fields(row, new, metadata)
            if row.is_scanned:
                attributes = self._vocabulary.attributes
                new_taggings = merging.merge_file_taggings(new_taggings, metadata, attributes)
        row = merging.merge_table_fields(row, new.song)
        if song_decisions:
            new_taggings = apply_decisions(new_taggings, song_decisions, self._vocabulary)
        taggings.validate_taggings(new_taggings)
        feature_id = new.features.feature_id
        vector = self._encode_features(new.features) if new.HasField("features") else None

        if (
            is_stored
            and not duplicates
            and (_get_visible_fields(row), new_taggings)
            == (_get_visible_fields(old_row), old_taggings)
            and (not vector or vector == features.find_user_vector(db, row.number, feature_id))
        ):
            if (row.path, row.has_file) != (old_row.path, old_row.has_file):
                songs.save_song(db, row, old_row)  # Playlists need the new path.
            elif row != old_row:
                songs.update_file_columns(db, row)
            return Outcome.UNCHANGED

        for duplicate in duplicates:
            songs.delete_song(db, duplicate)
        song_number = songs.save_song(db, row, old_row if is_stored else None)
        self._tagging_writer.replace_taggings(song_number, old_taggings, new_taggings)
        if vector is not None:
            features.save_user_vector(db, song_number, feature_id, vector)
        for duplicate in duplicates:
            decisions.replace_decisions(db, song_number, song_decisions)
            descriptor_decisions.copy_values(db, duplicate.number, song_number)
            features.move_user_vectors(db, duplicate.number, song_number)
            delete_song_data(db, duplicate)
        return Outcome.UPDATED if is_stored and not old_row.removal else Outcome.ADDED

    def _set_file_fields(self, row: SongRow, new: NewSong, metadata: AudioMetadata) -> SongRow:
        return merging.merge_file_fields(row, metadata)._replace(
            id=row.id if new.song.id in ("", new.path) else new.song.id,
            path=new.path,
            has_file=bool(new.path),
            address=new.address,
            file_signature=new.stamp,
            inode=new.inode,
            volume=new.volume,
            is_scanned=row.is_scanned or new.scanned,
            audio_hash=metadata.audio_hash,
            analysis_hash=features.read_analysis_hash(
                self._db, metadata.audio_hash, self._audio_feature_ids
            ),
        )

    def _encode_features(self, user_features: Features) -> bytes:
        """Validate a user's vector and its feature id, and return the bytes to store."""
        feature_id = user_features.feature_id
        if not _FEATURE_ID_PATTERN.fullmatch(feature_id) or feature_id in self._audio_feature_ids:
            message = (
                f"The feature id {feature_id!r} is invalid. It must have 1 to 100 characters, "
                "contain no '+', and differ from the ids of the audio features."
            )
            raise TimbrelError(Reason.WRONG_FEATURE_ID, message)
        dimensions = features.find_user_dimensions(self._db, feature_id)
        return encode_vector(validate_vector(user_features, dimensions))


def _get_visible_fields(row: SongRow) -> tuple[object, ...]:
    """Return the fields whose change is an update, for users and for replicas."""
    return row.id, merging.get_fields(row), row.audio_hash, row.analysis_hash, row.removal
