"""Merge the rows that have one id into one song, unless they describe different songs."""

import re
from typing import NamedTuple

from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.v1.catalog_pb2 import NewSong, Song
from timbrel.v1.job_pb2 import Error
from timbrel.vocabulary.spelling import compute_tag_key, split_tag_words

_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d+)?E\+?\d+", re.IGNORECASE)
# A spreadsheet keeps 15 digits of a number, and writes the rest as zeros.
_TRUNCATED_NUMBER = re.compile(r"\d{15}0+")


class SourceRow(NamedTuple):
    table: str  # '' for a file that no table lists.
    line: int
    serialised_song: bytes


def build_failed_song(song_id: str, error: TimbrelError) -> NewSong:
    return NewSong(song=Song(id=song_id), error=Error(reason=error.reason, message=error.message))


def merge_rows(rows: list[SourceRow]) -> NewSong:
    """Return a song with the tags of all `rows`, or a failed song if two of them conflict."""
    merged = NewSong.FromString(rows[0].serialised_song)
    for row in rows[1:]:
        new = NewSong.FromString(row.serialised_song)
        if _find_difference(merged, new):
            return build_failed_song(new.song.id, _make_conflict_error(rows, row))
        if new.HasField("features"):
            merged.ClearField("features")  # Merging would concatenate the vectors.
        merged.MergeFrom(new)
    return merged


def _find_difference(first: NewSong, second: NewSong) -> str:
    """Return the name of what shows that the two are different songs, or ''."""
    if first.address and second.address and first.address != second.address:
        return "files"
    if first.features.values and second.features.values and first.features != second.features:
        return "vectors"
    if first.song.id == first.path:
        return ""
    if _is_different_name(first.song.title, second.song.title):
        return "titles"
    return "artists" if _is_different_name(first.song.artist, second.song.artist) else ""


def _is_different_name(first: str, second: str) -> bool:
    """A blank, another spelling, or a longer form such as `So What (Live)` is no difference."""
    if first == second:
        return False
    shorter, longer = sorted(
        (f" {' '.join(split_tag_words(name))} " for name in (first, second)), key=len
    )
    is_same_key = compute_tag_key(first) == compute_tag_key(second)
    return not (is_same_key or shorter.isspace() or shorter in longer)


def _make_conflict_error(rows: list[SourceRow], row: SourceRow) -> TimbrelError:
    new = NewSong.FromString(row.serialised_song)
    earlier, difference = next(
        (earlier, difference)
        for earlier in rows
        if (difference := _find_difference(NewSong.FromString(earlier.serialised_song), new))
    )
    if _SCIENTIFIC_NOTATION.fullmatch(new.song.id) or _TRUNCATED_NUMBER.fullmatch(new.song.id):
        cause = "A spreadsheet has probably rounded a long id: format the column as text."
    elif new.song.id.isdigit() and len(new.song.id) <= 2:
        cause = "The id column may hold track numbers: give each song its own id."
    else:
        cause = "Give each song its own id."
    first, second = (
        f"{table}, line {line}" if table else "the command line"
        for table, line, _ in (earlier, row)
    )
    message = f"The id is listed twice, with different {difference}: {first}, and {second}. {cause}"
    return TimbrelError(Reason.BAD_SONG, message)
