"""ListReviewQueue and AcceptSuggestions, under one model and one vocabulary."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from threading import Lock
from time import monotonic

import msgspec
import xxhash

from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_DECISIONS, MAX_MESSAGE_BYTES
from timbrel.common.core.options import Preset, ReviewOrder
from timbrel.common.core.validation import validate_count
from timbrel.common.runtime.call_context import current_call
from timbrel.recommend.recommender import Recommender
from timbrel.recommend.review.evidence import EvidenceFinder
from timbrel.recommend.review.table import SuggestionTable
from timbrel.recommend.review.view import PLAN_DTYPE, Query, SortKey, View, parse_query
from timbrel.recommend.scoring import Scorer
from timbrel.v1 import review_pb2 as pb

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1000
# With each item's evidence, a page stays within a gRPC client's default limit of 4 MiB.
PAGE_BYTES = 2 << 20
CACHED_VIEWS = 4
LOCK_POLL_SECONDS = 0.25
# How long a request with `allow_pending` reads and scores songs before it returns a pending page.
PENDING_SECONDS = 0.5


class ReviewQueue:
    """The first call scores every song. Later calls fetch only the songs that have changed."""

    def __init__(self, recommender: Recommender, catalog: CatalogApi) -> None:
        self.recommender, self._catalog = recommender, catalog
        self._table, self._lock = SuggestionTable(recommender), Lock()
        self._get_view = lru_cache(CACHED_VIEWS)(partial(View, self._table))
        self._views_revision = self._table.revision
        self._evidence, self._evidence_cursor = EvidenceFinder(recommender, self._table), ""
        self._version = _hash_text(recommender.version + recommender.vocabulary.to_json())
        scorer = recommender.scorer
        self._has_probabilities = not (
            isinstance(scorer, Scorer) and scorer.manifest.preset == Preset.PAPER
        )

    def list_items(self, request: pb.ListReviewQueueRequest) -> pb.ListReviewQueueResponse:
        query = parse_query(request, self.recommender)
        page_size = validate_count(
            "page_size", request.page_size, default=DEFAULT_PAGE_SIZE, maximum=MAX_PAGE_SIZE
        )
        after, plan = self._parse_page_token(request.page_token, query)
        page, table = pb.ListReviewQueueResponse(model=self.recommender.version), self._table
        deadline = monotonic() + PENDING_SECONDS if request.allow_pending else math.inf
        with self._lock_table(deadline) as is_current:
            if not is_current:
                page.pending.song_count = len(table.names)
                page.pending.scored_count = table.scored_count
                return page
            if after is None and query.order == ReviewOrder.TEACHING:
                from timbrel.recommend.review.plan import plan_teaching_songs

                plan = plan_teaching_songs(table, query)
            view = View(table, query, plan) if query.song_id else self._get_view(query, plan)
            if after is None:
                summary = view.build_summary(has_probabilities=self._has_probabilities)
                page.summary.CopyFrom(summary)
            positions = view.list_open_positions(after, page_size + 1)
            keys = list(map(view.get_sort_key, positions))
            cells = list(map(view.locate_cell, positions[:page_size]))
            codes = [int(table.codes[cell]) for cell in cells]
            items = list(map(self._build_item, cells))
            # The index may have lagged behind the catalog, so each listing searches it again.
            if after is None or self._evidence_cursor != table.cursor:
                self._evidence = EvidenceFinder(self.recommender, table)
                self._evidence_cursor = table.cursor
            evidence = self._evidence
        if not request.omit_evidence:
            evidence.add_evidence(items, codes)
        remaining_bytes = PAGE_BYTES
        for item in items:
            page.items.append(item)
            if (remaining_bytes := remaining_bytes - item.ByteSize()) < 0:
                break
        if len(page.items) < len(keys):
            token = self._version, _hash_text(repr(query)), keys[len(page.items) - 1], plan
            page.next_page_token = msgspec.msgpack.encode(token).hex()
        return page

    def accept_suggestions(self, request: pb.AcceptSuggestionsRequest) -> pb.ReviewTagsResponse:
        query = parse_query(request.queue, self.recommender)
        if not query.min_score:
            message = "Accepting in bulk needs a min_score above 0."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        batch = pb.ReviewTagsRequest(
            author=request.author, request_id=request.request_id, selection=request
        )
        with self._lock_table():
            view = self._get_view(query, b"")
            for cell in map(view.locate_cell, view.list_open_positions(None, MAX_DECISIONS + 1)):
                attribute, text = self._table.get_tag(self._table.codes[cell])
                song_id = self._table.names[cell[0]][0]
                batch.decisions.add(
                    song_id=song_id, attribute=attribute, tag=text, decision="accept"
                )
        if len(batch.decisions) > MAX_DECISIONS or batch.ByteSize() > MAX_MESSAGE_BYTES:
            message = (
                f"A batch may have {MAX_DECISIONS:,} decisions and {MAX_MESSAGE_BYTES >> 20} MiB. "
                "Raise min_score, or accept one attribute at a time."
            )
            raise TimbrelError(Reason.BATCH_TOO_LARGE, message)
        return self._catalog.review_tags(batch)

    @contextmanager
    def _lock_table(self, deadline: float = math.inf) -> Iterator[bool]:
        """Lock the table, and yield whether it reached the catalogue's state by `deadline`."""
        while not self._lock.acquire(timeout=LOCK_POLL_SECONDS):
            current_call.get().raise_if_abandoned()
        try:
            is_current = self._table.update_songs(self._catalog, deadline)
            if self._views_revision != self._table.revision:
                self._get_view.cache_clear()
                self._views_revision = self._table.revision
            yield is_current
        finally:
            self._lock.release()

    def _build_item(self, cell: tuple[int, int]) -> pb.ReviewItem:
        table = self._table
        song_id, artist, title = table.names[cell[0]]
        attribute, text = table.get_tag(code := table.codes[cell])
        return pb.ReviewItem(
            song_id=song_id,
            artist=artist,
            title=title,
            attribute=attribute,
            tag=text,
            score=table.scores[cell],
            source=table.candidates.get_source(code),
        )

    def _parse_page_token(self, token: str, query: Query) -> tuple[SortKey | None, bytes]:
        """Return the key of the previous page's last item, and the teaching plan."""
        if not token:
            return None, b""
        try:
            version, query_hash, key, plan = msgspec.msgpack.decode(
                bytes.fromhex(token), type=tuple[int, int, tuple[float, int, int], bytes]
            )
        except ValueError:
            version, query_hash, key, plan = self._version, None, None, b""
        if version != self._version:
            message = "The model or the vocabulary has changed. List the queue from its start."
            raise TimbrelError(Reason.QUEUE_CHANGED, message)
        if query_hash != _hash_text(repr(query)) or len(plan) % PLAN_DTYPE.itemsize:
            message = "page_token must be empty, or a next_page_token with the same filters."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        return key, plan


def _hash_text(text: str) -> int:
    return xxhash.xxh32_intdigest(text.encode())
