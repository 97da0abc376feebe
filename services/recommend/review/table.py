"""Every song's suggestions under one model, and which of them are still undecided."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import batched, chain, starmap
from operator import attrgetter
from time import monotonic

import numpy as np
import xxhash

from timbrel.common.api.protocols import CatalogApi
from timbrel.common.core.arrays import Array
from timbrel.common.runtime.call_context import current_call
from timbrel.recommend.options import DEFAULT_TOP_N, Options
from timbrel.recommend.recommender import Recommender
from timbrel.v1.review_pb2 import ListSongChangesRequest, SongState
from timbrel.v1.song_pb2 import Tagging
from timbrel.vocabulary.spelling import Spelling

CHUNK_SONGS = 256
# The index may follow the catalog by this long, so a changed song is scored until it has passed.
MAX_INDEX_LAG_SECONDS = 5
# Scales the uncertainty of a suggestion in an attribute in which its song is labelled.
LABELLED_WEIGHT = 1e-3

_get_spelling = attrgetter("text", "attribute")


class SuggestionTable:
    """The matrices have a row for each song, and DEFAULT_TOP_N columns for each attribute.

    A song is scored once, regardless of its rejections, so a decision changes only `is_open` and
    `is_labelled`, and no suggestion moves between pages. `revision` increases when any other
    matrix changes.
    """

    def __init__(self, recommender: Recommender) -> None:
        self.candidates = candidates = recommender.candidates
        self.attributes = [
            name for name in recommender.vocabulary.attributes if name in candidates.indices
        ]
        self._recommender = recommender
        self._blocks_by_code = np.full(len(candidates.spellings), -1)
        for block, name in enumerate(self.attributes):
            self._blocks_by_code[candidates.indices[name]] = block
        self._find_cached_codes = cache(self.find_codes)
        self._find_cached_conflicts = cache(self._find_conflicts)
        self.revision, self.cursor = 0, ""
        self._clear_songs()

    def update_songs(self, catalog: CatalogApi, deadline: float = math.inf) -> bool:
        """Apply the catalog's changes, or return False once `monotonic` has passed `deadline`.

        Each call does some work, and a call that ends early or is abandoned keeps its progress.
        """
        call, has_more = current_call.get(), True
        while has_more:
            call.raise_if_abandoned()
            page = catalog.list_song_changes(ListSongChangesRequest(cursor=self.cursor))
            if page.is_reset:
                self._clear_songs()
            self._store_songs(page.songs)
            self.cursor, has_more = page.cursor, page.has_more
            if has_more and monotonic() > deadline:
                return False
        for index, rows in enumerate(batched(list(self._pending_rows), CHUNK_SONGS, strict=False)):
            call.raise_if_abandoned()
            if index and monotonic() > deadline:
                return False
            self._score_rows(list(rows))
        return True

    @property
    def scored_count(self) -> int:
        return len(self.names) - len(self._pending_rows)

    def get_tag(self, code: int) -> tuple[str, str]:
        """Return the candidate's attribute and text."""
        return self.attributes[self._blocks_by_code[code]], self.candidates.spellings[code].text

    def find_codes(self, text: str, attribute: str) -> list[int]:
        """Return the candidates that are this tag, in any spelling."""
        return self.candidates.find_rejected_indices([Tagging(text=text, attribute=attribute)])

    def _clear_songs(self) -> None:
        shape = 0, len(self.attributes) * DEFAULT_TOP_N
        self.rows: dict[str, int] = {}
        self.names: list[tuple[str, str, str]] = []  # (id, artist, title)
        self.tag_codes: list[tuple[int, ...]] = []  # Of the tags in effect.
        self.used_codes: set[int] = set()  # Every code that has been in `tag_codes`.
        self._excluded_codes: list[tuple[int, ...]] = []  # Rejected, or contradicting a tag.
        self._features_hashes: list[int] = []
        # The time until which each is scored, and whether an earlier result must be replaced.
        self._pending_rows: dict[int, tuple[float, bool]] = {}
        self.id_hashes = np.zeros(0, np.uint64)
        self.codes = np.zeros(shape, np.int32)
        self.scores = np.zeros(shape, np.float32)  # 0 where there is no suggestion.
        self.uncertainties = np.zeros(shape, np.float32)
        self.is_open = np.zeros(shape, bool)
        # (songs, attributes): whether the song has a tag or a rejection in the attribute.
        self.is_labelled = np.zeros((0, len(self.attributes)), bool)
        self.revision += 1

    def _store_songs(self, songs: Sequence[SongState]) -> None:
        deadline, retagged_rows = monotonic() + MAX_INDEX_LAG_SECONDS, []
        find_codes, find_conflicts = self._find_cached_codes, self._find_cached_conflicts
        labelled_codes: dict[int, tuple[int, ...]] = {}  # By row.
        for song in songs:
            song_id, features_hash = song.id, song.features_hash
            if (row := self.rows.get(song_id)) is None:
                if not features_hash:
                    continue
                row = self._append_row(song_id)
            self.names[row] = song_id, song.artist, song.title
            tags = list(map(_get_spelling, song.tags[:]))
            self.tag_codes[row] = codes = tuple({*chain(*starmap(find_codes, tags))})
            self.used_codes.update(codes)
            rejections = map(_get_spelling, song.rejected_tags[:])
            rejected_codes = tuple(chain(*starmap(find_codes, rejections)))
            self._excluded_codes[row] = (*rejected_codes, *{*chain(*starmap(find_conflicts, tags))})
            labelled_codes[row] = codes + rejected_codes
            if features_hash == (old_hash := self._features_hashes[row]):
                retagged_rows.append(row)
                continue
            self._features_hashes[row] = features_hash
            self._pending_rows[row] = deadline, bool(old_hash)
            if not features_hash:
                del self._pending_rows[row]
                self.scores[row] = self.is_open[row] = 0
        rows = np.array(list(labelled_codes), int)
        indices, flat_codes = _flatten_codes(list(labelled_codes.values()))
        blocks = self._blocks_by_code[flat_codes]
        self.is_labelled[rows] = False
        self.is_labelled[rows[indices][blocks >= 0], blocks[blocks >= 0]] = True
        self._update_open_cells(retagged_rows)

    def _append_row(self, song_id: str) -> int:
        row = self.rows[song_id] = len(self.names)
        if row == len(self.scores):
            padding = 0, max(row // 4, CHUNK_SONGS)
            self.id_hashes = np.pad(self.id_hashes, padding)
            matrices = self.codes, self.scores, self.uncertainties, self.is_open, self.is_labelled
            self.codes, self.scores, self.uncertainties, self.is_open, self.is_labelled = (
                np.pad(matrix, (padding, (0, 0))) for matrix in matrices
            )
        self.id_hashes[row] = xxhash.xxh3_64_intdigest(song_id.encode())
        self.names.append((song_id, "", ""))
        self.tag_codes.append(())
        self._excluded_codes.append(())
        self._features_hashes.append(0)
        return row

    def _find_conflicts(self, text: str, attribute: str) -> set[int]:
        return self.candidates.conflicts.find_conflicts(Spelling(text, attribute or None))

    def _score_rows(self, rows: list[int]) -> None:
        start_time, song_ids = monotonic(), [self.names[row][0] for row in rows]
        top, indices = self._recommender.select_top_tags(song_ids, Options(self.attributes))
        shape = len(rows), self.scores.shape[1]
        codes, scores = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        for name, span in top.spans.items():
            start = self.attributes.index(name) * DEFAULT_TOP_N
            cells = indices, slice(start, start + span.stop - span.start)
            codes[cells], scores[cells] = top.indices[:, span], top.scores[:, span]
        if scores.any() or self.scores[rows].any():
            self.codes[rows], self.scores[rows] = codes, scores
            weights = np.where(self.is_labelled[rows], LABELLED_WEIGHT, 1).repeat(DEFAULT_TOP_N, 1)
            self.uncertainties[rows] = weights * scores * (1 - scores)
            self.revision += 1
        self._update_open_cells(rows)
        for row, is_scored in zip(rows, scores.any(axis=1).tolist(), strict=True):
            deadline, is_replacement = self._pending_rows[row]
            if start_time > deadline or (is_scored and not is_replacement):
                del self._pending_rows[row]

    def _update_open_cells(self, rows: list[int]) -> None:
        indices, decided_codes = _flatten_codes(
            [self.tag_codes[row] + self._excluded_codes[row] for row in rows]
        )
        is_open = self.scores[rows] > 0
        pairs, columns = (self.codes[rows][indices] == decided_codes[:, None]).nonzero()
        is_open[indices[pairs], columns] = False
        self.is_open[rows] = is_open


def _flatten_codes(code_lists: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """Return, for every code, the index of its list, and the code."""
    indices = np.arange(len(code_lists)).repeat(np.fromiter(map(len, code_lists), int))
    return indices, np.fromiter(chain(*code_lists), np.int32)
