"""The index service's searches, on one library for each model that it serves."""

from collections.abc import Callable, Mapping
from threading import Lock
from typing import TYPE_CHECKING

from timbrel.common.core.settings import Settings
from timbrel.common.storage.blobs import BlobStore
from timbrel.common.storage.change_log import Head, read_head
from timbrel.index.live import LiveIndex
from timbrel.index.search.library import LibrarySnapshot, SongLibrary, TrainedParts
from timbrel.index.search.model_levels import read_tagged_sample
from timbrel.index.search.similarity import LogSpace, ModelSpace, SoundSpace
from timbrel.index.untrained import UntrainedIndex
from timbrel.model.bulk_scorer import LoadBulkScorer
from timbrel.model.manifest import Model
from timbrel.model.song_log import has_song_log

if TYPE_CHECKING:
    from timbrel.index.search.engine import SearchEngine


class SearchService:
    """`publish_song_log` is called if the head names no log, as that of a format 1 home."""

    def __init__(
        self,
        blobs: BlobStore,
        settings: Settings,
        load_scorer: LoadBulkScorer,
        publish_song_log: Callable[[], None],
    ) -> None:
        self._blobs, self._settings = blobs, settings
        self._load_scorer, self._publish_song_log = load_scorer, publish_song_log
        self._lock, self._head = Lock(), Head()
        self._libraries: dict[str, SongLibrary] = {}

    def refresh(self, head: Head, indexes: Mapping[str, LiveIndex]) -> None:
        """Drop the libraries of other epochs, and of the models that are not in `indexes`."""
        with self._lock:
            self._libraries = {
                version: library
                for version, library in self._libraries.items()
                if head.epoch == self._head.epoch
                and (version in indexes if library.trained else not head.model)
            }
            self._head = head

    def load_snapshot(self, version: str, index: LiveIndex | UntrainedIndex) -> LibrarySnapshot:
        return self._load_snapshot(version, index)[1]

    def open_engine(self, version: str, index: LiveIndex | UntrainedIndex) -> SearchEngine:
        # Compiling the parser's patterns would slow the start of every other command.
        from timbrel.index.search.engine import SearchEngine

        library, snapshot = self._load_snapshot(version, index)

        def load_space() -> SoundSpace:
            if isinstance(index, UntrainedIndex):
                return LogSpace(index.load_snapshot())
            assert library.trained
            return ModelSpace(index, library.trained.model.manifest)

        return SearchEngine(library, snapshot, load_space)

    def _load_snapshot(
        self, version: str, index: LiveIndex | UntrainedIndex
    ) -> tuple[SongLibrary, LibrarySnapshot]:
        with self._lock:
            head, library = self._head, self._libraries.get(version)
            # A model that was loaded again has a new index, and the old one follows no changes.
            if library is None or (library.trained and library.trained.live_index is not index):
                trained = None
                if isinstance(index, LiveIndex):
                    model = Model(self._blobs, version)
                    trained = TrainedParts(
                        model, index, self._load_scorer(model, index.detector, read_tagged_sample)
                    )
                library = self._libraries[version] = SongLibrary(
                    self._blobs, self._settings, trained
                )
        if not has_song_log(head):
            self._publish_song_log()
            head = read_head(self._blobs)
        return library, library.load_snapshot(head)
