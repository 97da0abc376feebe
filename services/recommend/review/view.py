"""The suggestions that match a request's filters, in the request's order."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.options import ReviewOrder, parse_option
from timbrel.common.core.validation import validate_tags
from timbrel.recommend.options import DEFAULT_TOP_N
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.review.table import SuggestionTable
from timbrel.v1.recommend_pb2 import RecommendRequest
from timbrel.v1.review_pb2 import ListReviewQueueRequest, ReviewSummary

MAX_SUMMARY_TAGS = 1000
SCAN_CELLS = 65_536
# A plan is an array of the low bits of songs' id hashes.
PLAN_DTYPE = np.dtype("<u4")

# (-priority, the hash of the song's id, column). It does not depend on a song's row, which differs
# between replicas.
type SortKey = tuple[float, int, int]


@dataclass(frozen=True)
class Query:
    attributes: tuple[str, ...]
    tags: tuple[str, ...]
    min_score: float
    max_score: float
    song_id: str
    order: ReviewOrder


def parse_query(request: ListReviewQueueRequest, recommender: Recommender) -> Query:
    options = recommender.parse_options(
        RecommendRequest(attributes=request.attributes, min_score=request.min_score)
    )
    max_score = request.max_score if request.HasField("max_score") else 1
    if not options.min_score <= max_score <= 1:
        message = f"max_score must be from min_score={options.min_score:g} to 1; got {max_score:g}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    validate_tags(request.tags, Reason.BAD_REQUEST)
    return Query(
        tuple(options.attributes),
        tuple(request.tags),
        options.min_score,
        max_score,
        request.song_id,
        parse_option("order", request.order, ReviewOrder.CONFIDENCE),
    )


def match_cells(table: SuggestionTable, query: Query) -> tuple[slice, Array]:
    """Return a range of rows, and a mask of its matching suggestions, decided or not."""
    span = slice(0, len(table.names))
    if query.song_id:
        row = table.rows.get(query.song_id)
        span = slice(0, 0) if row is None else slice(row, row + 1)
    scores = table.scores[span]
    is_match = (scores > 0) & (scores >= query.min_score) & (scores <= query.max_score)
    is_match &= np.isin(table.attributes, query.attributes).repeat(DEFAULT_TOP_N)
    if query.tags:
        codes = [code for text in query.tags for code in table.find_codes(text.strip(), "")]
        is_match &= np.isin(table.codes[span], codes)
    return span, is_match


class View:
    """Holds decided suggestions too, so it is valid until the table's `revision` changes.

    A cell is an index in the table's flattened matrices. In the teaching order, the songs of
    `plan` come first, and then the others by uncertainty.
    """

    def __init__(self, table: SuggestionTable, query: Query, plan: bytes = b"") -> None:
        self._table, self._width = table, table.scores.shape[1]
        span, is_match = match_cells(table, query)
        scores = table.scores[span]
        song_order = table.id_hashes[span].argsort()
        ranks, columns = is_match[song_order].nonzero()
        rows = song_order[ranks]
        match query.order:
            case ReviewOrder.CONFIDENCE:
                priorities = scores[rows, columns]
            case ReviewOrder.SONG:
                priorities = scores.max(axis=1, where=is_match, initial=0)[rows]
            case ReviewOrder.TEACHING:
                values = table.uncertainties[span].sum(axis=1, where=is_match)
                hashes, planned = (
                    table.id_hashes[span].astype(PLAN_DTYPE),
                    np.frombuffer(plan, PLAN_DTYPE),
                )
                for row in np.flatnonzero(np.isin(hashes, planned)):
                    # An uncertainty is below 1, so their sum is below the number of columns.
                    values[row] = self._width + len(planned) - (planned == hashes[row]).argmax()
                priorities = values[rows]
        order = (-priorities).argsort(kind="stable")
        self._cells = ((rows + span.start) * self._width + columns)[order]
        self._priorities = priorities[order]

    def get_sort_key(self, position: int) -> SortKey:
        row, column = self.locate_cell(position)
        return -float(self._priorities[position]), int(self._table.id_hashes[row]), column

    def locate_cell(self, position: int) -> tuple[int, int]:
        """Return the row and the column in the table."""
        return divmod(int(self._cells[position]), self._width)

    def list_open_positions(self, after: SortKey | None, limit: int) -> list[int]:
        """Return the positions of the first `limit` undecided suggestions that follow `after`."""
        cell_count, is_open = len(self._cells), self._table.is_open.ravel()
        first = bisect_right(range(cell_count), after, key=self.get_sort_key) if after else 0
        positions: list[int] = []
        for start in range(first, cell_count, SCAN_CELLS):
            offsets = np.flatnonzero(is_open[self._cells[start : start + SCAN_CELLS]])
            positions += (start + offsets[: limit - len(positions)]).tolist()
            if len(positions) == limit:
                break
        return positions

    def build_summary(self, *, has_probabilities: bool) -> ReviewSummary:
        table = self._table
        cells: Array = self._cells[table.is_open.ravel()[self._cells]]
        if not len(cells):
            return ReviewSummary()
        counts = np.bincount(table.codes.ravel()[cells])
        summary = ReviewSummary(
            count=len(cells),
            song_count=int(np.count_nonzero(np.bincount(cells // self._width))),
            pretrained_count=int(counts[table.candidates.model_tag_count :].sum()),
        )
        if has_probabilities:
            summary.expected_precision = table.scores.ravel()[cells].mean(dtype=float)
        for code in (-counts).argsort(kind="stable")[:MAX_SUMMARY_TAGS].tolist():
            if count := counts[code]:
                attribute, text = table.get_tag(code)
                summary.tags.add(attribute=attribute, tag=text, count=count)
        return summary
