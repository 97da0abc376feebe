"""ReviewTags: many decisions in one transaction, which a retry does not repeat."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from functools import cache, partial

from timbrel.catalog.db import review, song_states, songs
from timbrel.catalog.db.database import Connection
from timbrel.catalog.decision_batch import DecisionBatch, SongDecisions, TagKey
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_DECISIONS, MAX_TEXT_LENGTH
from timbrel.common.core.request_ids import validate_retry
from timbrel.common.core.validation import validate_attribute, validate_tags
from timbrel.v1.review_pb2 import ReviewTagsRequest, ReviewTagsResponse

# In the order of SongDecisions' fields.
DECISIONS = ("clear", "reject", "accept")

type Failures = dict[int, TimbrelError]  # By index in the request.


def review_tags(db: Connection, request: ReviewTagsRequest) -> ReviewTagsResponse:
    _validate_request(request)
    if not request.request_id:
        return _apply_request(db, request)
    identity = request.selection if request.HasField("selection") else request
    request_hash = hashlib.sha256(identity.SerializeToString(deterministic=True)).digest()
    if stored := review.find_response(db, request.request_id):
        validate_retry(request.request_id, request_hash, stored[0])
        return ReviewTagsResponse.FromString(stored[1])
    response = _apply_request(db, request)
    review.insert_response(db, request.request_id, request_hash, response.SerializeToString())
    return response


def _validate_request(request: ReviewTagsRequest) -> None:
    if (count := len(request.decisions)) > MAX_DECISIONS:
        message = f"A batch may have {MAX_DECISIONS:,} decisions; got {count:,}."
        raise TimbrelError(Reason.BATCH_TOO_LARGE, message)
    if (length := len(request.request_id)) > MAX_TEXT_LENGTH:
        message = f"request_id may have {MAX_TEXT_LENGTH:,} characters; got {length:,}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    if request.decisions if request.undo else request.batch_id:
        message = "Set either decisions, or undo with an optional batch_id."
        raise TimbrelError(Reason.BAD_REQUEST, message)


def _apply_request(db: Connection, request: ReviewTagsRequest) -> ReviewTagsResponse:
    return _undo_batch(db, request) if request.undo else _record_batch(db, request)


def _undo_batch(db: Connection, request: ReviewTagsRequest) -> ReviewTagsResponse:
    number, batch = request.batch_id, DecisionBatch(db, request.author)
    row = review.find_batch(db, number) if number else review.find_last_batch(db, request.author)
    if row is None or row.is_undone:
        cause = "is undone already" if row else "does not exist"
        message = f"Batch {number} {cause}." if number else "No batch of decisions is left to undo."
        raise TimbrelError(Reason.NOTHING_TO_UNDO, message)
    batch.undo_batch(row)
    batch.finish()
    count = batch.changed_count
    return ReviewTagsResponse(
        batch_id=row.number, changed=count, unchanged=max(row.size - count, 0)
    )


def _record_batch(db: Connection, request: ReviewTagsRequest) -> ReviewTagsResponse:
    is_selection, count = request.HasField("selection"), len(request.decisions)
    if is_selection and count != request.selection.expected_count:
        message = (
            f"{count:,} suggestions match now, and expected_count is "
            f"{request.selection.expected_count:,}. Nothing was accepted."
        )
        raise TimbrelError(Reason.QUEUE_CHANGED, message)
    batch = DecisionBatch(db, request.author)
    by_song, failures = _group_decisions(db, request, batch)
    _raise_first_failure(request, failures)
    for song_number, entries in by_song.items():
        # Of the decisions on one tag, the last counts.
        latest = {(batch.identify_tag(tag[0]), tag[1]): (kind, tag) for _, kind, tag in entries}
        lists: tuple[list[TagKey], ...] = [], [], []
        for kind, tag in latest.values():
            lists[kind].append(tag)
        try:
            batch.record_decisions(song_number, SongDecisions(*lists), keeps_existing=is_selection)
        except TimbrelError as error:
            failures |= {index: error for index, _, _ in entries}
    _raise_first_failure(request, failures)
    response = ReviewTagsResponse(batch_id=batch.finish(), changed=batch.changed_count)
    response.unchanged = count - response.changed - len(failures)
    for index, failure in sorted(failures.items()):
        response.failures.add(index=index, reason=failure.reason, message=failure.message)
    return response


def _raise_first_failure(request: ReviewTagsRequest, failures: Failures) -> None:
    if failures and not request.skip_invalid:
        index = min(failures)
        message = f"decisions[{index}]: {failures[index]} Nothing was recorded."
        raise TimbrelError(failures[index].reason, message)


def _group_decisions(
    db: Connection, request: ReviewTagsRequest, batch: DecisionBatch
) -> tuple[dict[int, list[tuple[int, int, TagKey]]], Failures]:
    """Return `(index in the request, index in DECISIONS, tag)` by song number, and the failures."""
    parse_decision = cache(partial(_parse_decision, batch.vocabulary.attributes))
    find_number = cache(partial(_find_song_number, db))
    by_song, failures = defaultdict(list), {}
    for index, item in enumerate(request.decisions):
        try:
            kind, tag = parse_decision(item.decision, item.attribute, item.tag)
            by_song[find_number(item.song_id)].append((index, kind, tag))
        except TimbrelError as error:
            failures[index] = error.with_traceback(None)
    return by_song, failures


def _parse_decision(
    attributes: Collection[str], decision: str, attribute: str, text: str
) -> tuple[int, TagKey]:
    if decision not in DECISIONS:
        message = f"The decision must be accept, reject or clear; got {decision[:40]!r}."
        raise TimbrelError(Reason.BAD_REQUEST, message)
    if not (text := text.strip()):
        raise TimbrelError(Reason.BAD_REQUEST, "The tag is empty.")
    validate_tags([text], Reason.BAD_REQUEST)
    # A decision may outlast its attribute.
    if decision != "clear":
        validate_attribute(attribute, attributes, Reason.BAD_REQUEST)
    return DECISIONS.index(decision), (text, attribute, "")


def _find_song_number(db: Connection, id_or_path: str) -> int:
    number = song_states.find_song_number(db, id_or_path)
    return number or songs.require_song(db, id_or_path[: MAX_TEXT_LENGTH + 1]).number or 0
