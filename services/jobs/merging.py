"""Combine a song's stored fields and taggings with those of a table's row or of its file."""

from collections.abc import Iterable

from timbrel.audio.field_names import get_attribute_field
from timbrel.audio.metadata import AudioMetadata
from timbrel.catalog.db.songs import TABLE_FIELDS, SongRow
from timbrel.catalog.db.taggings import Origin, TaggingRow, convert_to_rows
from timbrel.common.core.musical_keys import parse_key
from timbrel.v1.catalog_pb2 import NewSong, Song


def get_fields(row: SongRow) -> tuple[object, ...]:
    return row.artist, row.title, row.album, row.year, row.bpm, row.key


def merge_table_fields(row: SongRow, song: Song) -> SongRow:
    """Return `row` with each field that `song` sets."""
    bpm, key = song.descriptors.bpm, song.descriptors.key
    if key and parse_key(key) is None:  # It must not hide the file's key.
        key = ""
    values = song.artist, song.title, song.album, song.year, bpm, key
    return _merge_fields(row, values, protected_bits=0, table_bits=~0)


def merge_file_fields(row: SongRow, file: AudioMetadata) -> SongRow:
    """Return `row` with each field that the file sets and that no table gave.

    A tempo or key that the file no longer has is cleared, so that the estimate applies again.
    """
    row = row._replace(
        bpm=row.bpm if row.is_from_table("bpm") else 0,
        key=row.key if row.is_from_table("key") else "",
    )
    values = file.artist, file.title, file.album, file.year, file.bpm, file.key
    return _merge_fields(row, values, protected_bits=row.table_fields, table_bits=0)


def merge_duplicate_fields(row: SongRow, duplicate: SongRow) -> SongRow:
    row = row._replace(is_scanned=row.is_scanned or duplicate.is_scanned)
    values, table_bits = get_fields(duplicate), duplicate.table_fields
    return _merge_fields(row, values, protected_bits=row.table_fields, table_bits=table_bits)


def _merge_fields(
    row: SongRow, values: tuple[object, ...], *, protected_bits: int, table_bits: int
) -> SongRow:
    fields: list[object] = list(row)
    table_fields = row.table_fields
    for index, value in enumerate(values):
        if value and not protected_bits >> index & 1:
            fields[TABLE_FIELDS.start + index] = value
            table_fields |= table_bits & 1 << index
    fields[TABLE_FIELDS.stop] = table_fields
    return SongRow._make(fields)


def merge_table_taggings(taggings: set[TaggingRow], new: NewSong) -> set[TaggingRow]:
    """Replace what tables said before, for each pair of attribute and user that `new` has."""
    additions = convert_to_rows(new.song.tags, Origin.MANIFEST)
    if not taggings:
        return additions
    users = {tagging.user for tagging in additions} or {""}
    replaced = {(tagging.attribute, tagging.user) for tagging in additions}
    replaced.update((tagging.attribute, tagging.user) for tagging in new.clear)
    replaced.update((attribute, user) for attribute in new.clear_attributes for user in users)
    return additions | {
        old
        for old in taggings
        if old.origin != Origin.MANIFEST or (old.attribute, old.user) not in replaced
    }


def merge_file_taggings(
    taggings: set[TaggingRow], metadata: AudioMetadata, attributes: Iterable[str]
) -> set[TaggingRow]:
    """Replace the taggings that came from the file. Custom fields count only for `attributes`."""
    texts = {"genre": metadata.genres, "mood": metadata.moods}
    for name in attributes if metadata.custom_tags else ():
        texts.setdefault(name, tuple(metadata.custom_tags.get(get_attribute_field(name), ())))
    additions = {TaggingRow(text, name, "", Origin.FILE) for name in texts for text in texts[name]}
    return additions | {old for old in taggings if old.origin != Origin.FILE}
