"""Build what the catalog publishes about songs: the change log's entries, and the rejections."""

import heapq
from collections.abc import Iterator

from timbrel.catalog.db import decisions, features, song_states, songs, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.decisions import list_rejected_tags
from timbrel.catalog.descriptors import read_descriptors
from timbrel.common.api.m3u import is_absolute_location
from timbrel.model.rejections import build_song_rejections
from timbrel.v1.model_pb2 import Change, SongRejections
from timbrel.v1.song_pb2 import Neighbour, Tagging
from timbrel.vocabulary.vocabulary import Vocabulary


def iterate_changes(db: Connection, *, after_sequence: int) -> Iterator[Change]:
    """Yield each changed song's whole state, and each former id, in sequence order."""
    rejecting_numbers = songs.list_changed_numbers_with_rejections(
        db, after_sequence=after_sequence
    )
    vocabulary = state.read_vocabulary(db) if rejecting_numbers else Vocabulary()
    updates = (
        Change(
            sequence=sequence,
            song=Neighbour(id=row.id, artist=row.artist, title=row.title),
            tags=taggings.convert_to_messages(
                taggings.read_taggings(db, row.number), include_users=False
            ),
            rejected_tags=(
                _list_rejected_tags(db, row.number, vocabulary)
                if row.number in rejecting_numbers
                else ()
            ),
            path=row.path if row.has_file and is_absolute_location(row.path) else "",
            audio_hash=row.audio_hash,
            year=row.year,
            vectors=(vectors := features.read_song_vectors(db, row.number)),
            descriptors=read_descriptors(db, row, vectors),
        )
        for sequence, row in songs.iterate_changed_songs(db, after_sequence=after_sequence)
    )
    removals = (
        Change(sequence=sequence, song=Neighbour(id=song_id), removed=True)
        for sequence, song_id in songs.iterate_former_ids(db, after_sequence=after_sequence)
    )
    return heapq.merge(updates, removals, key=lambda change: change.sequence)


def iterate_rejections(db: Connection, *, after_sequence: int = 0) -> Iterator[SongRejections]:
    """Yield an entry for each current song that has rejected tags."""
    vocabulary = state.read_vocabulary(db)
    for number, song_id in song_states.list_rejecting_songs(db, after_sequence=after_sequence):
        if tags := _list_rejected_tags(db, number, vocabulary):
            yield build_song_rejections(song_id, tags, features.read_song_vectors(db, number))


def _list_rejected_tags(
    db: Connection, song_number: int | None, vocabulary: Vocabulary
) -> list[Tagging]:
    song_decisions = decisions.read_decisions(db, song_number)
    # Only an acceptance can override a rejection, so most songs' taggings need not be read.
    has_acceptance = any(row.is_accepted for row in song_decisions)
    rows = taggings.read_taggings(db, song_number) if has_acceptance else ()
    return list_rejected_tags(rows, song_decisions, vocabulary)
