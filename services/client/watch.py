"""Keep the catalogue current with directories, adding each file once it has stopped changing."""

import os
from collections.abc import Iterator, Sequence
from time import monotonic, sleep
from typing import TYPE_CHECKING

import watchfiles

from timbrel.client.scan import CompletedScan, DirectoryWalker
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from timbrel.client.client import Client
    from timbrel.client.ingest import AddReport

POLL_SECONDS = 0.25
RETRY_SECONDS = 5
# Network file systems send no events for other machines' changes.
RESCAN_SECONDS = 60
# A scan is followed by a pause this many times as long, which bounds the load of a large library.
SCAN_PAUSE_FACTOR = 3
TRANSIENT_REASONS = {Reason.UNAVAILABLE, Reason.OVERLOADED, Reason.DEADLINE_EXCEEDED}


class DirectoryState:
    """The files below some directories, and the changes to them that are not added yet."""

    def __init__(self, directories: Sequence[str], home: str) -> None:
        self._directories = directories
        self._home_prefix = os.path.join(os.path.abspath(home), "")  # Each `add` changes it.
        self.change_times: dict[str, float] = {}  # When a scan last saw a path change or vanish.
        self.walker = DirectoryWalker()
        # By directory. `add` reports one without audio as a failure, but an empty inbox is normal.
        self.signatures: dict[str, dict[str, str | OSError]] = {}

    def scan_directories(self) -> None:
        old_signatures = _merge_signatures(self.signatures)
        self.walker, self.signatures = DirectoryWalker(), {}
        for directory in filter(os.path.isdir, self._directories):
            if files := {
                path: signature
                for path, signature in self.walker.iterate_signatures(directory)
                if not path.startswith(self._home_prefix)
            }:
                self.signatures[directory] = files
        changes = _merge_signatures(self.signatures).items() ^ old_signatures.items()
        self.change_times |= dict.fromkeys((path for path, _ in changes), monotonic())


def _merge_signatures(signatures: dict[str, dict[str, str | OSError]]) -> dict[str, str]:
    """Errors are not comparable, so each becomes ''."""
    return {
        path: signature if isinstance(signature, str) else ""
        for files in signatures.values()
        for path, signature in files.items()
    }


def validate_directories(directories: Sequence[str]) -> None:
    for directory in directories:
        if not os.path.isdir(directory):
            raise TimbrelError(Reason.BAD_REQUEST, f"{directory} is not a directory.")


def watch_directories(
    client: Client,
    directories: Sequence[str],
    *,
    prune: bool,
    settle_seconds: float,
    progress: ProgressCallback = ignore_progress,
) -> Iterator[AddReport | TimbrelError]:
    """Yield the report of each `add`, or an error after which it is retried, without end.

    A file is added once two scans that are `settle_seconds` apart find it unchanged.
    """
    validate_directories(directories)
    directories = [os.path.abspath(directory) for directory in directories]
    state = DirectoryState(directories, client.settings.home)
    has_events, earliest_scan, latest_scan = False, 0.0, 0.0
    for has_new_events in _poll_events(directories):
        has_events, start = has_events or has_new_events, monotonic()
        if start < earliest_scan or not (has_events or state.change_times or start > latest_scan):
            continue
        state.scan_directories()
        has_events, end = False, monotonic()
        earliest_scan, latest_scan = end + SCAN_PAUSE_FACTOR * (end - start), end + RESCAN_SECONDS
        unsettled_times = {
            path: time for path, time in state.change_times.items() if time > start - settle_seconds
        }
        if len(unsettled_times) == len(state.change_times):
            continue
        settled_paths = state.change_times.keys() - unsettled_times
        scan = CompletedScan(state.walker, state.signatures, settled_paths)
        try:
            if state.signatures:
                yield client.add(*state.signatures, prune=prune, scan=scan, progress=progress)
            state.change_times = unsettled_times
        except TimbrelError as error:
            if error.reason not in TRANSIENT_REASONS:
                raise
            earliest_scan = monotonic() + RETRY_SECONDS
            yield error


def _poll_events(directories: Sequence[str]) -> Iterator[bool]:
    """Yield, about every POLL_SECONDS, whether anything below `directories` may have changed."""
    while True:
        try:
            for changes in watchfiles.watch(
                *directories,
                watch_filter=None,
                rust_timeout=round(1000 * POLL_SECONDS),
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                yield bool(changes)
        except OSError, RuntimeError:
            # The limit of watches is reached, a directory is absent, or a name is not UTF-8.
            yield True
            sleep(1)
