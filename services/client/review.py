"""The client's side of review: requests from plain values."""

import getpass
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypedDict

from timbrel.client.arguments import validate_collections
from timbrel.client.paging import iterate_pages
from timbrel.common.api.protocols import PublicServices
from timbrel.common.core.progress import ProgressCallback
from timbrel.v1.review_pb2 import (
    ListReviewQueueRequest,
    ListReviewQueueResponse,
    ReviewItem,
    TagDecision,
)

# A message, or (song_id, attribute, tag, decision).
type DecisionLike = TagDecision | tuple[str, str, str, str]


class QueueFilters(TypedDict, total=False):
    """The filters and the order of ListReviewQueueRequest, which review.proto explains."""

    attributes: Sequence[str]
    tags: Sequence[str]
    min_score: float
    max_score: float | None
    song_id: str
    order: str
    omit_evidence: bool


def build_queue_request(filters: QueueFilters, page_size: int = 0) -> ListReviewQueueRequest:
    validate_collections(filters)
    return ListReviewQueueRequest(page_size=page_size, **filters)


def fetch_queue_page(
    services: PublicServices, progress: ProgressCallback, request: ListReviewQueueRequest
) -> ListReviewQueueResponse:
    """Report the gateway's progress until it has scored every song."""
    request.allow_pending = True
    # In one process, each access to the service makes it load the latest changes.
    while (page := services.recommend.list_review_queue(request)).HasField("pending"):
        if page.pending.scored_count:
            progress("score songs", page.pending.scored_count, page.pending.song_count)
        else:
            progress("read songs", page.pending.song_count, 0)
    return page


def iterate_queue_items(
    services: PublicServices, progress: ProgressCallback, request: ListReviewQueueRequest
) -> Iterator[ReviewItem]:
    listed_count = total_count = 0
    for page in iterate_pages(partial(fetch_queue_page, services, progress), request):
        yield from page.items
        listed_count += len(page.items)
        total_count = max(total_count, page.summary.count, listed_count)
        progress("list suggestions", listed_count, total_count)


def resolve_author(author: str) -> str:
    """Return `author`, or else the login name if there is one."""
    with suppress(OSError):
        return author or getpass.getuser()
    return ""


def convert_decisions(decisions: Iterable[DecisionLike]) -> Iterable[TagDecision]:
    for item in decisions:
        if isinstance(item, TagDecision):
            yield item
        else:
            song_id, attribute, tag, decision = item
            yield TagDecision(song_id=song_id, attribute=attribute, tag=tag, decision=decision)
