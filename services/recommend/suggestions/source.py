"""Keep a suggester up to date with the catalogue, at no cost until a call needs one."""

from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING

from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_head
from timbrel.vocabulary.vocabulary import Vocabulary

if TYPE_CHECKING:
    from timbrel.recommend.suggestions.suggester import Suggester

# Spellings are merged again once this fraction of the songs has changed, or a spelling is new.
MAX_STALE_FRACTION = 0.01


def _identify_history(head: Head) -> tuple[str, str, bool]:
    """Return a value that changes when the songs must be read again from the start."""
    return head.catalogue, head.epoch, bool(head.model)


class SuggesterSource:
    """`publish_song_log` publishes the songs of a home that an earlier release wrote."""

    def __init__(
        self, blobs: BlobStore, settings: Settings, publish_song_log: Callable[[], None]
    ) -> None:
        self._blobs, self._settings, self._publish_song_log = blobs, settings, publish_song_log
        self._lock, self._head, self._latest_head = Lock(), Head(), Head()
        # The latest suggester, and the head that it was requested for.
        self._current: tuple[Head, Suggester] | None = None
        # The reader's change count when the suggester, and its table, were built.
        self._change_count = self._table_change_count = 0

    @property
    def is_loaded(self) -> bool:
        return self._current is not None

    def refresh(self, head: Head) -> None:
        self._latest_head = head

    def get_suggester(self) -> Suggester:
        """Return a suggester that has every change up to the latest head."""
        with self._lock:
            head = self._latest_head
            if self._current is None or self._current[0] != head:
                self._current = (
                    head,
                    self._update_suggester(self._current[1] if self._current else None),
                )
            return self._current[1]

    def _update_suggester(self, suggester: Suggester | None) -> Suggester:
        # These import SciPy, which a recommendation by audio does not need.
        from timbrel.recommend.suggestions.song_tags import SongTagReader
        from timbrel.recommend.suggestions.suggester import Suggester
        from timbrel.recommend.suggestions.tag_table import ProfileFinder, TagTable

        if suggester is None:
            self._publish_song_log()
        head, old_head = read_head(self._blobs), self._head
        if suggester is None or _identify_history(head) != _identify_history(old_head):
            self._reader, suggester = SongTagReader(), None
        self._reader.read_changes(self._blobs, head)
        change_count = self._reader.change_count
        table = suggester.table if suggester and head.vocabulary == old_head.vocabulary else None
        if not (suggester and table and change_count == self._change_count):
            songs = self._reader.build_snapshot()
            max_change_count = self._table_change_count + MAX_STALE_FRACTION * len(songs.rows_by_id)
            if not table or change_count > max_change_count or not table.has_spellings_of(songs):
                vocabulary = Vocabulary.from_json(head.vocabulary)
                profiles = table.profiles if table else ProfileFinder(vocabulary, self._settings)
                table, self._table_change_count = (
                    TagTable(songs, vocabulary, profiles),
                    change_count,
                )
            suggester = Suggester(table, songs)
        self._head, self._change_count = head, change_count
        return suggester
