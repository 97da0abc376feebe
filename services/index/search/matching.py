"""Find the songs that match a query, and the cost by which each is ranked."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.index.search import levels
from timbrel.index.search.library import LibrarySnapshot
from timbrel.index.search.query import Interval, Query, TagCondition
from timbrel.index.search.reference import Reference, find_nearest_matches
from timbrel.index.search.table import SearchTable

# With fewer matches, songs that narrowly miss a tag's threshold are added. They may miss it by
# one in log odds for each of the query's tags, up to a maximum that is lower for a negated tag.
MIN_RESULT_COUNT = 50
MAX_SLACK = 4 * levels.LEVELS_PER_LOGIT
MAX_NEGATED_SLACK = 2 * levels.LEVELS_PER_LOGIT
# A comparative needs a score that differs from the reference song's by at least this many levels.
MIN_LEVEL_DIFFERENCE = 2
# With a reference song, the weight of the tags' cost relative to that of the distance.
TAG_WEIGHT_WITH_REFERENCE = 0.25
OPTIONAL_TAG_WEIGHT = 0.3
# The cost of a tempo or a key with a confidence of 0. A song whose tags are all decided has a tenth
# of it, which keeps it ahead of the songs that have scores.
MAX_DESCRIPTOR_COST = 0.45


@dataclass(eq=False)
class Matches:
    """The results in one table. `distances` has one value for each row in `mask`, in order."""

    table: SearchTable
    query: Query
    mask: Array
    distances: Array | None = None
    partial_rows: tuple[int, ...] = ()

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def rows(self) -> Array:
        return np.flatnonzero(self.mask)

    @property
    def has_costs(self) -> bool:
        query = self.query
        return bool(query.tags or query.bpm or query.keys) or self.distances is not None

    def list_candidate_rows(self, max_cost: float) -> Array:
        """Return at least the rows that cost at most `max_cost`, by comparing levels alone."""
        mask, conditions = self.mask, self.query.tags
        if self.distances is not None:
            return self.rows
        for condition in conditions:
            # No single cost can exceed the sum, which `compute_costs` divides.
            allowed = np.flatnonzero(_build_costs(condition) <= 1.001 * max_cost * len(conditions))
            tag_levels = reduce(np.maximum, map(self.table.get_levels, condition.alternatives))
            least, greatest = allowed[[0, -1]].tolist()
            mask = mask & (tag_levels <= greatest if condition.is_negated else tag_levels >= least)
        return np.flatnonzero(mask)

    def compute_costs(self, rows: Array) -> Array:
        """Return the negative log of each row's score, as float32."""
        costs, columns = np.zeros(len(rows), np.float32), self.table.columns
        for condition in self.query.tags:
            tag_levels = [self.table.get_levels(tag).take(rows) for tag in condition.alternatives]
            costs += _build_costs(condition).take(reduce(np.maximum, tag_levels))
        for is_used, confidences in (
            (self.query.bpm, columns.tempo_confidences),
            (self.query.keys, columns.key_confidences),
        ):
            if is_used:
                uncertainty_costs = MAX_DESCRIPTOR_COST * (1 - confidences.take(rows))
                costs += (
                    np.where(costs > 0.1, uncertainty_costs, uncertainty_costs / 10)
                    if self.query.tags
                    else uncertainty_costs
                )
        costs /= max(len(self.query.tags), 1)
        if self.distances is not None:
            costs *= TAG_WEIGHT_WITH_REFERENCE
            costs += np.log1p(self.distances[self.rows.searchsorted(rows)] ** 2)
        return costs


def _build_costs(condition: TagCondition) -> Array:
    """Return the cost of each level."""
    if condition.is_negated:
        return levels.build_absence_costs(condition.alternatives[0].threshold)
    return levels.build_presence_costs() * (OPTIONAL_TAG_WEIGHT if condition.is_optional else 1)


def find_matches(
    snapshot: LibrarySnapshot, query: Query, reference: Reference | None, *, is_strict: bool
) -> list[Matches]:
    """Return the results in each table of `snapshot`."""
    tables = snapshot.tables
    if query.ignored_words and not query.has_conditions and not reference:
        return [Matches(table, query, np.zeros(len(table), bool)) for table in tables]

    def select_songs(slack: int) -> list[Matches]:
        masks = [
            _build_mask(table, mask, query, reference, slack)
            for table, mask in zip(tables, snapshot.masks, strict=True)
        ]
        results = [Matches(table, query, mask) for table, mask in zip(tables, masks, strict=True)]
        if reference:
            nearest = find_nearest_matches(reference, tables, masks)
            for matches, (rows, distances) in zip(results, nearest, strict=True):
                matches.mask[:], matches.distances = False, distances
                matches.mask[rows] = True
        return results

    results = select_songs(0)
    missing_count = MIN_RESULT_COUNT - sum(matches.count for matches in results)
    if is_strict or missing_count <= 0 or not query.tags:
        return results
    slack = min(len(query.tags) * levels.LEVELS_PER_LOGIT, MAX_SLACK)
    return _add_partial_matches(results, select_songs(slack), missing_count)


def _add_partial_matches(
    results: list[Matches], relaxed_results: list[Matches], count: int
) -> list[Matches]:
    candidates = []
    for index, (matches, relaxed) in enumerate(zip(results, relaxed_results, strict=True)):
        rows = np.flatnonzero(relaxed.mask & ~matches.mask)
        costs = relaxed.compute_costs(rows)
        for best in costs.argsort(kind="stable")[:count]:
            song_id = matches.table.columns.read_song(rows[best]).id
            candidates.append((costs[best], song_id, index, int(rows[best])))
    combined = []
    for index, (matches, relaxed) in enumerate(zip(results, relaxed_results, strict=True)):
        added = tuple(row for *_, table, row in sorted(candidates)[:count] if table == index)
        mask = matches.mask & relaxed.mask
        mask[list(added)] = True
        distances = None if relaxed.distances is None else relaxed.distances[mask[relaxed.rows]]
        combined.append(Matches(matches.table, matches.query, mask, distances, added))
    return combined


def _build_mask(
    table: SearchTable, current_mask: Array, query: Query, reference: Reference | None, slack: int
) -> Array:
    mask, columns = current_mask.copy(), table.columns
    if query.needs_files:
        mask &= columns.has_file
    for condition in query.tags:
        if not condition.is_optional:
            mask &= _match_tags(table, condition, reference, slack)
    for interval, values in ((query.bpm, columns.tempos), (query.duration, columns.durations)):
        if interval:
            mask &= match_interval(values, interval)
    if query.keys is not None:
        has_key = np.zeros(len(table), bool)
        for key in query.keys:  # Faster than np.isin.
            has_key |= columns.keys == key
        mask &= has_key
    for text, field, is_negated in query.names:
        has_name = np.zeros(len(table), bool)
        for name in [field] if field else ["artist", "title"]:
            has_name[table.find_name_rows(text, name)] = True
        mask &= has_name != is_negated
    if reference and (audio_hash := reference.song.table.columns.audio_hashes[reference.song.row]):
        mask &= columns.audio_hashes != audio_hash
    return mask


def match_interval(values: Array, interval: Interval) -> Array:
    """A value of 0 is unknown, and is in no interval."""
    low, high = (min(bound, 1e30) for bound in interval)
    mask: Array = values >= low if low else values > 0
    if high < 1e30:
        mask &= values <= high
    return mask


def _match_tags(
    table: SearchTable, condition: TagCondition, reference: Reference | None, slack: int
) -> Array:
    masks = []
    for tag in condition.alternatives:
        tag_levels = table.get_levels(tag)
        level = reference.compute_level(tag) if reference and condition.is_comparative else 0
        if level >= levels.MIN_SCORED:
            # The scores are compared, since two songs that were both given a tag may differ in it.
            scored = table.compute_scored_levels(tag)
            if condition.is_negated:
                is_lower = (scored <= level - MIN_LEVEL_DIFFERENCE) & (scored >= levels.MIN_SCORED)
                masks.append(~is_lower)
            else:
                is_higher = scored >= level + MIN_LEVEL_DIFFERENCE
                masks.append(is_higher & (tag_levels != levels.REJECTED))
        elif condition.is_negated or not tag.is_scored:
            threshold = tag.threshold + min(slack, MAX_NEGATED_SLACK)
            masks.append(tag_levels >= min(threshold, levels.IMPLIED))
        else:
            masks.append(tag_levels >= max(tag.threshold - slack, levels.MIN_SCORED))
    mask: Array = reduce(np.logical_or, masks)
    return ~mask if condition.is_negated else mask
