"""`Client.write_tags`: a preview, a write or an undo, a batch of files at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from timbrel.client.write_back.journal import Journal
from timbrel.client.write_back.replacement import recover_pending_batch, split_into_batches
from timbrel.client.write_back.report import FileResult, ResultCallback, WriteReport
from timbrel.client.write_back.selection import PathFilter, select_files
from timbrel.client.write_back.undo import RunUndoer
from timbrel.client.write_back.values import ValueSelector
from timbrel.client.write_back.writer import TagWriter
from timbrel.common.core.errors import Reason, TimbrelError
from timbrel.common.core.progress import ProgressCallback
from timbrel.v1.catalog_pb2 import GetVocabularyRequest
from timbrel.vocabulary.vocabulary import Vocabulary

if TYPE_CHECKING:
    from timbrel.client.client import Client


@dataclass(frozen=True)
class WriteOptions:
    query: str | None
    attributes: Sequence[str]
    min_score: float | None
    join: bool

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            message = f"min_score must be from 0 to 1; got {self.min_score}."
            raise TimbrelError(Reason.BAD_REQUEST, message)


@dataclass
class WriteCommand:
    client: Client
    path_filter: PathFilter
    on_result: ResultCallback | None
    progress: ProgressCallback
    report: WriteReport = field(default_factory=WriteReport)

    def __post_init__(self) -> None:
        self._catalog = self.client.services.catalog
        self._journal = Journal(self.client.settings.home)

    def preview_changes(self, options: WriteOptions) -> None:
        if self._journal.pending_path.exists():
            with suppress(TimbrelError), self._open_journal():  # A write may be running.
                pass
        self._process_files(options, is_preview=True)

    def apply_changes(self, options: WriteOptions) -> None:
        with self._open_journal():
            self._process_files(options, is_preview=False)

    def undo_last_write(self, options: WriteOptions) -> None:
        """A write whose remaining files were skipped before, and still are, is passed over."""
        if options != WriteOptions(None, (), None, False):
            message = "An undo restores whole files: it takes paths, and no other option."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        with self._open_journal():
            for run in reversed(self._journal.list_runs()):
                undoer = RunUndoer(self._catalog, self._journal, run, self.path_filter)
                for index, batch_path in enumerate(undoer.batches):
                    self.progress("restore batches", index, len(undoer.batches))
                    with self._collect_results() as results:
                        undoer.undo_batch(batch_path, results)
                self.report.unchanged = undoer.unchanged_count
                if self.report.files or self.report.unchanged:
                    return
        message = "This TIMBREL_HOME has no write that can be undone"
        suffix = " for these paths." if self.path_filter.paths else "."
        raise TimbrelError(Reason.NOTHING_TO_UNDO, message + suffix)

    def _process_files(self, options: WriteOptions, *, is_preview: bool) -> None:
        vocabulary = Vocabulary.from_json(self._catalog.get_vocabulary(GetVocabularyRequest()).json)
        selector = ValueSelector(vocabulary, options.attributes)
        self.progress("select files", 0, 0)
        query_paths = None if options.query is None else self._search_paths(options.query)
        files = select_files(self._catalog, self.path_filter, query_paths)
        run = None if is_preview else self._journal.get_next_run()
        writer = TagWriter(self.client, selector, options.min_score, options.join)
        for index, batch in enumerate(split_into_batches(files, attrgetter("size"))):
            done_count = len(self.report.files) + self.report.unchanged
            self.progress("write files" if run else "read files", done_count, len(files))
            with self._collect_results() as results:
                if run:
                    writer.write_batch(batch, self._journal, run / str(index), results)
                else:
                    results += writer.preview_batch(batch)
            self.report.unchanged += len(batch) - len(results)

    def _search_paths(self, query: str) -> set[str]:
        """A word that search ignores, or only ranks by, is an error: it selects too much."""
        response = self.client.search_songs(query, limit=None, strict=True)
        parsed = response.parsed_query
        optional_words = (name for tag in parsed.tags if tag.optional for name in tag.names)
        if ignored_words := [*parsed.ignored_words, *optional_words]:
            message = f"query has words that match no tag or name: {', '.join(ignored_words)}."
            raise TimbrelError(Reason.BAD_REQUEST, message)
        if not parsed.conditions:
            raise TimbrelError(Reason.BAD_REQUEST, f"query has no condition; got {query!r}.")
        return {hit.path for hit in response.hits}

    @contextmanager
    def _open_journal(self) -> Iterator[None]:
        with self._journal.hold_lock():
            recover_pending_batch(self._journal, self._catalog)
            yield

    @contextmanager
    def _collect_results(self) -> Iterator[list[FileResult]]:
        results: list[FileResult] = []
        try:
            yield results
        finally:
            self.report.files += results
            if self.on_result:
                for result in results:
                    self.on_result(result)
