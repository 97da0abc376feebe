"""RetagSong: a person's decisions on one song's tags, tempo and key."""

from collections.abc import Iterable

from timbrel.catalog.db import decisions, songs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.songs import SongRow
from timbrel.catalog.decision_batch import DecisionBatch, SongDecisions, TagKey
from timbrel.catalog.descriptors import save_descriptor_decisions
from timbrel.common.core.errors import Reason
from timbrel.common.core.validation import validate_song, validate_tags
from timbrel.v1.catalog_pb2 import RetagSongRequest, Song
from timbrel.v1.song_pb2 import Tagging


def retag_song(db: Connection, request: RetagSongRequest) -> SongRow:
    row, batch = songs.require_song(db, request.id), DecisionBatch(db, request.author)
    song = Song(id=request.id, tags=[*request.add, *request.remove])
    validate_song(song, batch.vocabulary.attributes)
    for tags in (request.remove, request.clear):
        validate_tags([tag.text for tag in tags], Reason.BAD_REQUEST)
    requested = SongDecisions(*map(_list_keys, (request.clear, request.remove, request.add)))
    batch.record_decisions(row.number or 0, requested)
    if request.HasField("bpm") or request.HasField("key"):
        save_descriptor_decisions(db, row, request)
    batch.finish()
    return row


def reapply_rejections(db: Connection) -> None:
    """Match the rejections again, after a change to the vocabulary's aliases."""
    batch = DecisionBatch(db)
    for row in songs.list_songs_with_rejections(db):
        batch.write_decisions(row.number or 0, decisions.read_decisions(db, row.number))
    batch.finish()


def _list_keys(tags: Iterable[Tagging]) -> list[TagKey]:
    return [(text, tag.attribute, tag.user) for tag in tags if (text := tag.text.strip())]
