"""Record the decisions of a review table, whatever a spreadsheet has done to its ids and tags."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.errors import Reason, TimbrelError, deserialise_error
from timbrel.common.core.limits import MAX_DECISIONS, MAX_MESSAGE_BYTES, MAX_TEXT_LENGTH
from timbrel.common.core.progress import ProgressCallback, track_items
from timbrel.tables import conversions
from timbrel.tables.formulas import unescape_formula
from timbrel.tables.review import ReviewRow, hash_song_id, hash_tag, read_review_rows
from timbrel.v1.review_pb2 import ListSongChangesRequest, ReviewTagsRequest, ReviewTagsResponse
from timbrel.vocabulary.spelling import compute_tag_key

# An upper bound on what a decision adds to a request, beyond its text.
DECISION_OVERHEAD_BYTES = 32


class RowFailure(NamedTuple):
    line: int
    error: TimbrelError


@dataclass
class ImportReport:
    changed: int = 0
    unchanged: int = 0
    undecided: int = 0  # Rows with an empty `decision`.
    restored: int = 0  # Rows whose id or tag a spreadsheet had converted.
    batch_ids: list[int] = field(default_factory=list)  # Several only beyond a request's limits.
    failures: list[RowFailure] = field(default_factory=list)


def import_review_table(
    catalog: CatalogApi, path: Path, sheet: str, author: str, progress: ProgressCallback
) -> ImportReport:
    """Record every valid row. Nothing is recorded if the file is not a well-formed table."""
    report, rows, song_ids = ImportReport(), [], _SongIds(catalog)
    progress("read table", 0, 0)
    for row in track_items(read_review_rows(path, sheet), progress, "read table"):
        if row.decision:
            rows.append(row)
        else:
            report.undecided += 1

    def submit_rows(*, checks_all_ids: bool) -> None:
        report.restored, report.failures = 0, []
        valid_rows = _restore_rows(rows, song_ids, report, checks_all_ids=checks_all_ids)
        chunks = list(_split_rows(_drop_contradictions(valid_rows, report)))
        if len(chunks) > 1 and not checks_all_ids:
            return submit_rows(checks_all_ids=True)
        for chunk in chunks:
            progress("record decisions", report.changed + report.unchanged, len(rows))
            request = ReviewTagsRequest(author=author, skip_invalid=checks_all_ids)
            for _, song_id, attribute, tag, decision, *_ in chunk:
                request.decisions.add(
                    song_id=song_id, attribute=attribute, tag=tag, decision=decision
                )
            _add_response(report, catalog.review_tags(request), chunk)
        return None

    # Most tables are valid, and then the catalogue's ids need not be listed.
    try:
        submit_rows(checks_all_ids=False)
    except TimbrelError as error:
        is_invalid = error.reason in (Reason.SONG_NOT_FOUND, Reason.BAD_REQUEST, Reason.BAD_SONG)
        if not is_invalid or report.batch_ids:
            raise
        submit_rows(checks_all_ids=True)
    report.failures.sort(key=lambda failure: failure.line)
    return report


class _SongIds:
    """Lists the catalogue's ids on first use."""

    def __init__(self, catalog: CatalogApi) -> None:
        self._catalog = catalog

    def restore_id(self, cell: str, id_hash: str) -> str:
        """Return the id that a spreadsheet turned into `cell`, or else `cell`."""
        if id_hash:
            for song_id in self._by_hash.get(id_hash, ()):
                if conversions.is_conversion(cell, song_id):
                    return song_id
            # The exported song is gone, so a number here may be another song's id.
            if id_hash not in self._by_hash and cell.isdigit():
                message = f"The song that was exported in this row ({cell!r}) no longer exists."
                raise TimbrelError(Reason.SONG_NOT_FOUND, message)
        if cell in self._ids:
            return cell
        keys = conversions.list_cell_keys(cell)
        # A date in the id's own format is another date, not a conversion.
        shape = re.sub(r"\d", "0", cell)
        matches = {
            song_id
            for key in keys
            for song_id in self._by_key.get(key, ())
            if re.sub(r"\d", "0", song_id) != shape or cell.isdigit()
        }
        if len(matches) > 1:
            names = " or ".join(map(repr, sorted(matches)[:3]))
            raise TimbrelError(Reason.BAD_TABLE, f"The id {cell!r} could stand for {names}.")
        return matches.pop() if matches else cell

    @cached_property
    def _ids(self) -> set[str]:
        ids, request = set[str](), ListSongChangesRequest()
        while True:
            page = self._catalog.list_song_changes(request)
            for song in page.songs:
                (ids.discard if song.removed else ids.add)(song.id)
            if not page.has_more:
                return ids
            request.cursor = page.cursor

    @cached_property
    def _by_hash(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for song_id in self._ids:
            index[hash_song_id(song_id)].append(song_id)
        return index

    @cached_property
    def _by_key(self) -> dict[Hashable, list[str]]:
        index: dict[Hashable, list[str]] = defaultdict(list)
        for song_id in self._ids:
            for key in conversions.list_original_keys(song_id):
                if len(index[key]) < 3:  # Enough to report an ambiguity.
                    index[key].append(song_id)
        return index


def _restore_rows(
    rows: Iterable[ReviewRow], song_ids: _SongIds, report: ImportReport, *, checks_all_ids: bool
) -> Iterator[ReviewRow]:
    restore_id, restore_tag = cache(song_ids.restore_id), cache(_restore_tag)
    for row in rows:
        song_id = row.song_id
        try:
            if max(map(len, row[1:5])) > MAX_TEXT_LENGTH:
                message = f"A cell may have {MAX_TEXT_LENGTH:,} characters."
                raise TimbrelError(Reason.BAD_TABLE, message)
            if hash_song_id(song_id) != row.id_hash if row.id_hash else checks_all_ids:
                song_id = restore_id(song_id, row.id_hash)
            tag = restore_tag(row.tag, row.tag_hash)
        except TimbrelError as error:
            report.failures.append(RowFailure(row.line, error.with_traceback(None)))
            continue
        if song_id == row.song_id and tag == row.tag:
            yield row
        else:
            report.restored += 1
            yield row._replace(song_id=song_id, tag=tag)


def _restore_tag(cell: str, tag_hash: str) -> str:
    """Return the exported tag if a spreadsheet converted it. A tag that a person edited stays."""
    if not tag_hash or hash_tag(cell) == tag_hash:
        return cell
    fractions = list(conversions.iterate_fraction_originals(cell))
    padded = [cell.zfill(width) for width in range(len(cell), 9)] if cell.isdigit() else []
    for text in (cell.lower(), unescape_formula(cell), *fractions, *padded):
        if hash_tag(text) == tag_hash:
            return text
    if fractions or "?" in cell:
        message = f"The tag {cell!r} was garbled when the sheet was saved. Type it again, as text."
        raise TimbrelError(Reason.BAD_TABLE, message)
    return cell


def _drop_contradictions(rows: Iterable[ReviewRow], report: ImportReport) -> list[ReviewRow]:
    """Report the rows that disagree on one tag of a song, since a sheet's order means nothing."""
    get_key = cache(compute_tag_key)
    keyed_rows = [((row.song_id, row.attribute, get_key(row.tag)), row) for row in rows]
    first_rows, conflicting_rows = dict[Hashable, ReviewRow](), dict[Hashable, ReviewRow]()
    for key, row in keyed_rows:
        if first_rows.setdefault(key, row).decision != row.decision:
            conflicting_rows[key] = row
    for key, row in keyed_rows if conflicting_rows else ():
        if key in conflicting_rows:
            other = (
                first_rows[key]
                if first_rows[key].decision != row.decision
                else conflicting_rows[key]
            )
            message = f"Line {other.line} has another decision on {row.tag!r} for this song."
            report.failures.append(RowFailure(row.line, TimbrelError(Reason.BAD_TABLE, message)))
    return [row for key, row in keyed_rows if key not in conflicting_rows]


def _split_rows(rows: list[ReviewRow]) -> Iterator[list[ReviewRow]]:
    """Yield runs of rows that fit in one request each."""
    start, size = 0, 0
    for index, row in enumerate(rows):
        row_size = len("".join(row[1:5]).encode()) + DECISION_OVERHEAD_BYTES
        if index - start == MAX_DECISIONS or size + row_size > MAX_MESSAGE_BYTES:
            yield rows[start:index]
            start, size = index, 0
        size += row_size
    if rows:
        yield rows[start:]


def _add_response(
    report: ImportReport, response: ReviewTagsResponse, rows: list[ReviewRow]
) -> None:
    report.changed += response.changed
    report.unchanged += response.unchanged
    if response.batch_id:
        report.batch_ids.append(response.batch_id)
    for failure in response.failures:
        error = deserialise_error(failure.reason, failure.message)
        report.failures.append(RowFailure(rows[failure.index].line, error))
