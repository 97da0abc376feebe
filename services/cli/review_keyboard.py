"""Work through the review queue in a terminal, with one key for each decision."""

import os
import sys
import termios
import tty
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from timbrel.cli.output import (
    format_count,
    format_score_bar,
    format_song_name,
    print_diagnostic,
    print_result,
    show_terminal_progress,
)
from timbrel.common.core.errors import TimbrelError

if TYPE_CHECKING:
    from timbrel.client.client import Client
    from timbrel.client.review import QueueFilters
    from timbrel.v1.review_pb2 import ReviewItem
    from timbrel.v1.song_pb2 import Neighbour

HELP = "a accept, r reject, s skip, u undo, q quit. Each decision is saved at once."
ACTIONS_BY_KEY = {
    **dict.fromkeys((b"a", b"y"), "accept"),
    **dict.fromkeys((b"r", b"n"), "reject"),
    **dict.fromkeys((b"s", b" "), "skip"),
    b"u": "undo",
    b"?": "help",
    **dict.fromkeys((b"q", b"\x04", b""), "quit"),  # With Ctrl-D, and the end of the input.
}


class _Step(NamedTuple):
    item: ReviewItem
    action: str
    batch_id: int  # 0 if nothing was recorded.


def review_from_keyboard(client: Client, filters: QueueFilters) -> None:
    session = _Session(client, client.list_review_queue(**filters))
    with _enter_cbreak_mode(), suppress(KeyboardInterrupt):
        with show_terminal_progress() as progress:
            count = client.summarise_review_queue(progress=progress, **filters).count
        print_result(f"{format_count(count, 'undecided suggestion')}.")
        if not count:
            return
        print_result(HELP)
        session.process_keys()
    actions = [step.action for step in session.steps]
    print_result(
        f"Accepted {actions.count('accept'):,}, rejected {actions.count('reject'):,}, "
        f"skipped {actions.count('skip'):,}. `timbrel train` learns from the decisions."
    )


def describe_evidence(item: ReviewItem) -> str:
    return "; ".join(_describe_song(song) or song.id for song in item.evidence)


class _Session:
    def __init__(self, client: Client, items: Iterator[ReviewItem]) -> None:
        self.steps: list[_Step] = []
        self._client, self._items = client, items
        self._revisited_items: list[ReviewItem] = []  # A stack, which undo pushes to.
        self._request_prefix = uuid.uuid4().hex

    def process_keys(self) -> None:
        while True:
            item = self._revisited_items.pop() if self._revisited_items else next(self._items, None)
            print()
            if item:
                _print_item(item)
            else:
                print_result("That was the last suggestion. u undo, q quit.")
            if not self._handle_item(item):
                return
            self._request_prefix = uuid.uuid4().hex

    def _handle_item(self, item: ReviewItem | None) -> bool:
        """Read keys until one changes the current item. Return False to quit."""
        while (action := ACTIONS_BY_KEY.get(os.read(sys.stdin.fileno(), 1))) != "quit":
            try:
                if action == "help":
                    print_result(HELP)
                elif action == "undo" and not self.steps:
                    print_result("  Nothing to undo.")
                elif action == "undo":
                    self._undo_step(item)
                    return True
                elif action and item:
                    self._record_step(item, action)
                    return True
            except TimbrelError as error:
                print_diagnostic(f"  Not saved: {error} [{error.reason}] Press the key to retry.")
        return False

    def _record_step(self, item: ReviewItem, action: str) -> None:
        batch_id = 0
        if action != "skip":
            batch_id = self._client.review_tags(
                [(item.song_id, item.attribute, item.tag, action)],
                request_id=self._request_prefix + action,
            ).batch_id
        self.steps.append(_Step(item, action, batch_id))
        print_result("  Skipped." if action == "skip" else f"  {action.title()}ed.")

    def _undo_step(self, current_item: ReviewItem | None) -> None:
        if batch_id := self.steps[-1].batch_id:
            self._client.undo_review(batch_id, request_id=f"{self._request_prefix}undo")
        if current_item:
            self._revisited_items.append(current_item)
        self._revisited_items.append(self.steps.pop().item)
        print_result("  Undone.")


def _print_item(item: ReviewItem) -> None:
    name = _describe_song(item)
    print_result(f"{name}  ({item.song_id})" if name else item.song_id)
    source = "  (pretrained)" if item.source == "pretrained" else ""
    print_result(f"  {format_score_bar(item.score)}  {item.attribute}: {item.tag}{source}")
    if item.evidence:
        print_result(f"  Like: {describe_evidence(item)}")


def _describe_song(song: ReviewItem | Neighbour) -> str:
    return format_song_name(song.artist, song.title) if song.title else ""


@contextmanager
def _enter_cbreak_mode() -> Iterator[None]:
    """Read keys unbuffered and without echo. Unlike click's `getchar`, this keeps type-ahead."""
    attributes = tty.setcbreak(sys.stdin, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, attributes)
