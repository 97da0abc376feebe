"""An immutable set of songs, with the indexes and tag levels that queries derive from it."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from threading import Lock

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.index.search import levels
from timbrel.index.search.columns import SongColumns
from timbrel.index.search.names import NameIndex
from timbrel.index.search.prior_columns import PriorColumns
from timbrel.index.search.tags import QueryTag, SpellingInfo, TagResolver
from timbrel.vocabulary.terms import parse_years

# The memory for each table's cached levels.
MAX_CACHE_BYTES = 64 << 20
MAX_CACHED_TAGS = 1024
VOCALS, INSTRUMENTAL = "vocals", "instrumental"


class SearchTable:
    """`load_model_levels` returns (the scorer's tags, songs)."""

    def __init__(
        self, columns: SongColumns, resolver: TagResolver, load_model_levels: Callable[[], Array]
    ) -> None:
        self.columns, self._resolver = columns, resolver
        self._load_model_levels, self._model_lock = load_model_levels, Lock()
        self._model_levels: Array | None = None
        self._priors = PriorColumns(columns.outputs)
        self._levels: dict[QueryTag, Array] = {}
        self._max_cached_tags = min(MAX_CACHED_TAGS, MAX_CACHE_BYTES // max(len(columns), 1))
        self._name_indexes: dict[str, NameIndex] = {}
        self.orders: dict[str, Array] = {}  # The cache of `ordering`: each order's rows.

    def __len__(self) -> int:
        return len(self.columns)

    def replace_resolver(self, resolver: TagResolver) -> SearchTable:
        return SearchTable(self.columns, resolver, self._get_model_levels)

    def get_levels(self, tag: QueryTag) -> Array:
        """Return each song's level for `tag`, from a cache."""
        if (result := self._levels.get(tag)) is None:
            result = self.compute_levels(tag)
            if len(self._levels) >= self._max_cached_tags:
                self._levels = {}
            self._levels[tag] = result
        return result

    def compute_levels(self, tag: QueryTag) -> Array:
        """Return the levels of the scores, overridden in turn by years, tags and rejections."""
        result = self.compute_scored_levels(tag)
        if years := parse_years(tag.identity):
            song_years = self.columns.years
            result[song_years > 0] = levels.REJECTED
            result[(song_years >= years.start) & (song_years < years.stop)] = levels.IMPLIED
        implying = self._implying_spellings.get(tag.identity, [])
        equal = self.spelling_indices.get(tag.identity, [])
        opposite = VOCALS if tag.identity == INSTRUMENTAL else INSTRUMENTAL
        contradicting = []
        if tag.identity in (VOCALS, INSTRUMENTAL):
            contradicting = self.spelling_indices.get(opposite, [])
            contradicting = contradicting + self._implying_spellings.get(opposite, [])
        for indices, is_rejected, level in (
            (contradicting, False, levels.REJECTED),
            (implying, False, levels.IMPLIED),
            (equal, True, levels.REJECTED),
            (equal, False, levels.GIVEN),
        ):
            for index in indices:
                result[self.columns.get_tagged_rows(index, is_rejected=is_rejected)] = level
        return result

    def compute_scored_levels(self, tag: QueryTag) -> Array:
        """Return a new array of the levels without regard to people's tags and decisions."""
        if tag.model_column is not None:
            return np.array(self._get_model_levels()[tag.model_column])
        if tag.priors and len(self.columns.outputs):
            probabilities = self._priors.compute_probabilities(tag.priors, tag.prior_index)
            return levels.quantise_probabilities(probabilities)
        return np.full(len(self), levels.UNSCORED, np.uint8)

    def find_name_rows(self, phrase: str, field: str) -> Array:
        """Return the rows whose `field`, "artist" or "title", contains `phrase`."""
        if field not in self._name_indexes:
            names = (getattr(song, field) for song in self.columns.iterate_songs())
            self._name_indexes[field] = NameIndex(names)
        return self._name_indexes[field].find_rows(phrase)

    def has_tag(self, identity: str) -> bool:
        """Return whether any song has been given the tag, or a narrower one."""
        return identity in self.spelling_indices or identity in self._implying_spellings

    @cached_property
    def spelling_infos(self) -> list[SpellingInfo]:
        describe_spelling = self._resolver.describe_spelling
        return [describe_spelling(tag.text, tag.attribute) for tag in self.columns.spellings]

    @cached_property
    def spelling_indices(self) -> dict[str, list[int]]:
        """The indices in `columns.spellings`, by identity."""
        indices = defaultdict(list)
        for index, info in enumerate(self.spelling_infos):
            indices[info.identity].append(index)
        return dict(indices)

    @cached_property
    def _implying_spellings(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, info in enumerate(self.spelling_infos):
            for identity in info.implied_identities:
                indices[identity].append(index)
        return dict(indices)

    def _get_model_levels(self) -> Array:
        with self._model_lock:
            if self._model_levels is None:
                self._model_levels = self._load_model_levels()
            return self._model_levels
