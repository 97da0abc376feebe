"""Record people's decisions as one batch, and undo a batch. RetagSong and ReviewTags use this."""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from timbrel.catalog.db import decisions, review, song_states, state, taggings
from timbrel.catalog.db.database import Connection
from timbrel.catalog.db.decisions import DecisionRow
from timbrel.catalog.db.review import BatchRow, DecisionChange
from timbrel.catalog.decisions import apply_decisions
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.limits import MAX_TEXT_LENGTH
from timbrel.common.core.validation import validate_tags

type TagKey = tuple[str, str, str]  # (text, attribute, user)


class SongDecisions(NamedTuple):
    """Applied in the order of the fields."""

    cleared: Sequence[TagKey]
    rejected: Sequence[TagKey]
    accepted: Sequence[TagKey]


class DecisionBatch:
    """Valid for one transaction, which must end with `finish`."""

    def __init__(self, db: Connection, author: str = "") -> None:
        if len(author) > MAX_TEXT_LENGTH:
            message = f"author may have {MAX_TEXT_LENGTH:,} characters; got {len(author):,}."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        self.vocabulary = state.read_vocabulary(db)
        self.identify_tag = cache(self.vocabulary.identify_tag)
        self.changed_count = 0
        self._db, self._author, self._writer = db, author, taggings.TaggingWriter(db)
        self._context = author, int(time.time()), state.read_state(db).model_version
        self._changes: list[DecisionChange] = []
        self._song_numbers: list[int] = []

    def record_decisions(
        self, song_number: int, requested: SongDecisions, *, keeps_existing: bool = False
    ) -> None:
        """Call once for a song. An error leaves the song unchanged, and the batch usable.

        With `keeps_existing`, a tag that has a decision is not accepted.
        """
        old_rows = decisions.read_decisions(self._db, song_number)
        if keeps_existing and old_rows:
            accepted = [tag for tag in requested.accepted if not self._is_decided(tag, old_rows)]
            requested = requested._replace(accepted=accepted)
        new_rows = self._apply_requested(old_rows, requested)
        if not old_rows:
            change, changed_count = DecisionChange(song_number, [], new_rows), len(new_rows)
        else:
            new_rows, change = self._keep_equivalent_rows(song_number, old_rows, new_rows)
            changed_count = self._count_changes(change, requested)
        if changed_count:
            self.write_decisions(song_number, new_rows)
            self._changes.append(change)
            self.changed_count += changed_count

    def undo_batch(self, batch: BatchRow) -> None:
        """Restore the decisions from before `batch`, on each tag that has not changed since."""
        db = self._db
        for change in review.read_batch_changes(db, batch.number):
            current_rows = decisions.read_decisions(db, change.song_number)
            current, new = self._group_rows(current_rows), self._group_rows(change.new_rows)
            identities = self._list_identities(change)
            for later in review.read_later_changes(db, change.song_number, batch.number):
                identities -= self._list_identities(later)
            # Merging two songs changes decisions without a batch.
            identities = {key for key in identities if current.get(key) == new.get(key)}
            if identities:
                kept = [row for row in current_rows if self._identify_row(row) not in identities]
                old = [row for row in change.old_rows if self._identify_row(row) in identities]
                # Unlike sorting, merging keeps the order of one tag's rows if a clock was set back.
                rows = list(heapq.merge(kept, old, key=lambda row: row.created))
                self.write_decisions(change.song_number, rows)
                self.changed_count += len(identities)
        review.mark_batch_undone(db, batch.number)

    def write_decisions(self, song_number: int, rows: Sequence[DecisionRow]) -> None:
        """Replace the song's decisions, and update its taggings to match."""
        old_taggings = taggings.read_taggings(self._db, song_number)
        new_taggings = apply_decisions(old_taggings, rows, self.vocabulary)
        validate_tags({row.text for row in rows if not row.is_accepted}, Reason.BAD_REQUEST)
        taggings.validate_taggings(new_taggings)
        decisions.replace_decisions(self._db, song_number, rows)
        self._writer.replace_taggings(song_number, old_taggings, new_taggings)
        self._song_numbers.append(song_number)

    def finish(self) -> int:
        """Return the batch's number, or 0 if `record_decisions` changed nothing."""
        song_states.mark_songs_changed(self._db, self._song_numbers)
        if not self._changes:
            return 0
        return review.insert_batch(self._db, self._author, self.changed_count, self._changes)

    def _apply_requested(
        self, old_rows: list[DecisionRow], requested: SongDecisions
    ) -> list[DecisionRow]:
        # Accepting a tag again in another case repeats the decision.
        spellings = {
            (row.text.casefold(), *row[1:3]): row[:3] for row in old_rows if row.is_accepted
        }
        accepted = dict.fromkeys(
            spellings.get((tag[0].casefold(), *tag[1:]), tag) for tag in requested.accepted
        )
        withdrawn = {
            (self.identify_tag(text), attribute, user)
            for text, attribute, user in (*requested.cleared, *requested.rejected)
        }
        rows = [
            row
            for row in old_rows
            if withdrawn.isdisjoint(
                (self._identify_row(row), name, row.user) for name in ("", row.attribute)
            )
        ]
        rows += [
            DecisionRow(*tag, False, *self._context) for tag in dict.fromkeys(requested.rejected)
        ]
        rows = [row for row in rows if row[:3] not in accepted]
        return rows + [DecisionRow(*tag, True, *self._context) for tag in accepted]

    def _keep_equivalent_rows(
        self, song_number: int, old_rows: list[DecisionRow], new_rows: list[DecisionRow]
    ) -> tuple[list[DecisionRow], DecisionChange]:
        """Return the rows to store, and the change. A repeated decision keeps author and time."""
        old, new = self._group_rows(old_rows), self._group_rows(new_rows)
        changed = {
            key
            for key in old.keys() | new.keys()
            if not self._has_same_effect(old.get(key, []), new.get(key, []))
        }
        change = DecisionChange(
            song_number,
            [row for row in old_rows if self._identify_row(row) in changed],
            [row for row in new_rows if self._identify_row(row) in changed],
        )
        kept_rows = [row for row in old_rows if self._identify_row(row) not in changed]
        return kept_rows + change.new_rows, change

    def _has_same_effect(self, first: list[DecisionRow], second: list[DecisionRow]) -> bool:
        """Order matters only where a rejection overrides an earlier acceptance."""
        return first == second or (
            {row[:4] for row in first} == {row[:4] for row in second}
            and apply_decisions((), first, self.vocabulary)
            == apply_decisions((), second, self.vocabulary)
        )

    def _count_changes(self, change: DecisionChange, requested: SongDecisions) -> int:
        identities = self._list_identities(change)
        return sum(self.identify_tag(tag[0]) in identities for tags in requested for tag in tags)

    def _is_decided(self, tag: TagKey, rows: list[DecisionRow]) -> bool:
        identity = self.identify_tag(tag[0])
        return any(
            self._identify_row(row) == identity and row.attribute in ("", tag[1]) and not row.user
            for row in rows
        )

    def _identify_row(self, row: DecisionRow) -> str:
        return self.identify_tag(row.text)

    def _list_identities(self, change: DecisionChange) -> set[str]:
        return set(map(self._identify_row, change.old_rows + change.new_rows))

    def _group_rows(self, rows: Iterable[DecisionRow]) -> dict[str, list[DecisionRow]]:
        groups = defaultdict(list)
        for row in rows:
            groups[self._identify_row(row)].append(row)
        return groups
