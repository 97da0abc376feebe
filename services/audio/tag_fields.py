"""Clean the values of a file's tag sets, and select the richest for each field."""

import re
from collections.abc import Callable, Iterable
from typing import TypedDict

from mutagen.id3 import TCON

from timbrel.audio.field_names import PROVENANCE_FIELD, USER_FIELD_PREFIX
from timbrel.audio.provenance import Provenance, parse_provenance
from timbrel.audio.tags import TagSet
from timbrel.common.core import limits
from timbrel.tables.descriptors import parse_bpm, parse_year
from timbrel.tables.lists import is_placeholder
from timbrel.vocabulary.splitting import split_tags
from timbrel.vocabulary.terms import DEFAULT_ATTRIBUTES

# Genres and moods share one song's limit. The custom fields share what those two leave.
MAX_TAGS_PER_FIELD = limits.MAX_TAGS_PER_SONG // 2
# A longer raw value is truncated before it is cleaned.
MAX_RAW_LENGTH = 1 << 16

# Bytes that are not UTF-8 arrive as lone surrogates. This maps them to Latin-1, for ftfy.
_SURROGATES_TO_LATIN1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
# What a lossy conversion between encodings leaves.
_LOST_TEXT = re.compile(r"\ufffd|^[? ]+$")
_GENRE_REFERENCE = re.compile(r"\((?:[0-9]{1,3}|RX|CR)\)")

# Takes one cleaned text and whether it is from ID3, and returns the valid values in it.
type Parser = Callable[[str, bool], list[str]]


class Fields(TypedDict):
    artist: str
    title: str
    album: str
    genres: tuple[str, ...]
    moods: tuple[str, ...]
    custom_tags: dict[str, list[str]]
    year: int
    bpm: float
    key: str


def merge_fields(tag_sets: list[TagSet]) -> Fields:
    """Return the tag fields of `AudioMetadata`, without the suggestions that Timbrel wrote."""
    provenance = read_provenance(tag_sets)

    def select_values(field: str) -> list[str]:
        return select_richest(tag_sets, field, provenance)

    def select_first(field: str) -> str:
        return "".join(select_values(field)[:1])[: limits.MAX_TEXT_LENGTH]

    genres = _deduplicate_values(select_values("genre") + select_values("style"))
    genres, moods = genres[:MAX_TAGS_PER_FIELD], select_values("mood")[:MAX_TAGS_PER_FIELD]
    custom_tags, remaining_count = {}, limits.MAX_TAGS_PER_SONG - len(genres) - len(moods)
    for field in sorted({field for tag_set in tag_sets for field in tag_set.fields}):
        if _is_custom_field(field) and (values := select_values(field)[:remaining_count]):
            custom_tags[field] = values
            remaining_count -= len(values)
    return Fields(
        artist="; ".join(select_values("artist"))[: limits.MAX_TEXT_LENGTH],
        title=select_first("title"),
        album=select_first("album"),
        genres=tuple(genres),
        moods=tuple(moods),
        custom_tags=custom_tags,
        year=int(select_first("year") or 0),
        bpm=float(select_first("bpm") or 0),
        key=select_first("key"),
    )


def read_provenance(tag_sets: Iterable[TagSet]) -> Provenance:
    return parse_provenance(
        text for tag_set in tag_sets for text in tag_set.fields.get(PROVENANCE_FIELD, ())
    )


def parse_values(field: str, raw_texts: Iterable[str], *, is_id3: bool = False) -> list[str]:
    """Return the distinct valid values in the raw texts of a field."""
    parse = _PARSERS.get(field, _parse_tags)
    texts = (text for raw_text in raw_texts for text in _clean_text(raw_text))
    return _deduplicate_values(value for text in texts for value in parse(text, is_id3))


def select_richest(tag_sets: list[TagSet], field: str, provenance: Provenance) -> list[str]:
    """Rank by intact text, priority and value count. The earlier wins a tie, unless truncated."""
    best_rank, best_values = (False, -1, 0), list[str]()
    for tag_set in tag_sets:
        if field not in tag_set.fields:
            continue
        values = parse_values(field, tag_set.fields[field], is_id3=tag_set.is_id3)
        values = provenance.remove_suggestions(field, values)
        if values:
            rank = not any(map(_LOST_TEXT.search, values)), tag_set.priority, len(values)
            if rank > best_rank or (
                rank == best_rank and all(map(str.startswith, values, best_values, strict=False))
            ):
                best_rank, best_values = rank, values
    return best_values


def _is_custom_field(field: str) -> bool:
    is_attribute = field in DEFAULT_ATTRIBUTES or field.startswith(USER_FIELD_PREFIX)
    return is_attribute and field not in ("genre", "mood")


def _clean_text(raw_text: str) -> list[str]:
    """Return the NUL-separated values, with their encoding repaired and no byte-order marks."""
    texts = raw_text[:MAX_RAW_LENGTH].split("\0")
    if not raw_text.isascii():
        from ftfy import fix_encoding

        texts = [fix_encoding(text.translate(_SURROGATES_TO_LATIN1)) for text in texts]
    return [value for text in texts if (value := text.replace("\ufeff", "").strip())]


def _deduplicate_values(values: Iterable[str]) -> list[str]:
    """Return the first spelling of each value, ignoring case."""
    spellings: dict[str, str] = {}
    for value in values:
        spellings.setdefault(value.casefold(), value)
    return list(spellings.values())


def _keep_text(text: str, _is_id3: bool) -> list[str]:
    return [text]


def _parse_tags(text: str, _is_id3: bool) -> list[str]:
    return [tag for tag in split_tags(text) if len(tag) <= limits.MAX_TAG_LENGTH]


def _parse_genres(text: str, is_id3: bool) -> list[str]:
    """Resolve ID3 genre numbers. Converters copy `(17)` into other formats, where `17` is text."""
    genres: list[str] = []
    for tag in _parse_tags(text, is_id3):
        genres += TCON(text=[tag]).genres if is_id3 or _GENRE_REFERENCE.match(tag) else [tag]
    return [genre.strip() for genre in genres if not is_placeholder(genre)]


def _parse_year(text: str, _is_id3: bool) -> list[str]:
    return [str(year)] if (year := parse_year(text)) else []


def _parse_bpm(text: str, _is_id3: bool) -> list[str]:
    return [str(bpm)] if (bpm := parse_bpm(text)) else []


def _parse_key(text: str, _is_id3: bool) -> list[str]:
    return [] if is_placeholder(text) else [text]


# Every other field holds tags.
_PARSERS: dict[str, Parser] = {
    "artist": _keep_text,
    "title": _keep_text,
    "album": _keep_text,
    "genre": _parse_genres,
    "year": _parse_year,
    "bpm": _parse_bpm,
    "key": _parse_key,
}
