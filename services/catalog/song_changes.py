"""ListSongChanges. A cursor is the catalogue's id and epoch, and a sequence number."""

from functools import cache

import xxhash

from timbrel.catalog.db import decisions, song_states, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.decisions import list_rejected_tags
from timbrel.catalog.listings import PAGE_BYTES
from timbrel.common.api.paging import parse_page_token
from timbrel.v1.review_pb2 import ListSongChangesResponse, SongState
from timbrel.v1.song_pb2 import Tagging

SONGS_PER_PAGE = 5000


def list_song_changes(db: Connection, cursor: str) -> ListSongChangesResponse:
    current, vocabulary = state.read_state(db), state.read_vocabulary(db)
    prefix = f"{current.catalogue_id}{current.epoch}:"
    page = ListSongChangesResponse(is_reset=not cursor.startswith(prefix))
    sequence = 0 if page.is_reset else parse_page_token(cursor.removeprefix(prefix))
    rows = song_states.list_changed_songs(db, after_sequence=sequence, limit=SONGS_PER_PAGE)
    vectors = song_states.read_user_vectors(db, sequence, rows[-1].sequence) if rows else {}

    @cache
    def serialise_tag(code: str) -> bytes:
        """Merging serialised messages is several times as fast as adding each `Tagging`."""
        attribute, text = song_states.read_spelling(db, int(code))
        return SongState(tags=[Tagging(text=text, attribute=attribute)]).SerializeToString()

    remaining_bytes = PAGE_BYTES
    for row in rows:
        song, sequence = page.songs.add(id=row.id, artist=row.artist, title=row.title), row.sequence
        if row.number is None:
            song.removed = True
        else:
            if key := row.feature_key.encode() + vectors.get(row.number, b""):
                song.features_hash = xxhash.xxh3_64_intdigest(key)
            codes = dict.fromkeys(row.spelling_codes.split())
            song.MergeFromString(b"".join(map(serialise_tag, codes)))
            if row.has_decisions:
                tagging_rows = taggings.read_taggings(db, row.number)
                decision_rows = decisions.read_decisions(db, row.number)
                song.rejected_tags.extend(
                    list_rejected_tags(tagging_rows, decision_rows, vocabulary)
                )
        if (remaining_bytes := remaining_bytes - song.ByteSize()) < 0:
            break
    page.cursor = f"{prefix}{sequence}"
    page.has_more = remaining_bytes < 0 or len(page.songs) == SONGS_PER_PAGE
    return page
