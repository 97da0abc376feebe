"""Select each song's top tags, without duplicates or contradictions."""

from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.recommend.candidates import Candidates
from timbrel.recommend.options import Options
from timbrel.vocabulary.conflicts import ConflictResolver

# For fewer songs, resolving every list is cheaper than finding those that need it.
MIN_FILTERED_SONGS = 8


@dataclass(frozen=True, slots=True)
class TopTags:
    """`indices` and `scores` are (songs, slots), and `spans` has each attribute's slots.

    A slot holds a candidate index, best first. A score of 0 marks an empty slot.
    """

    spans: dict[str, slice]
    indices: Array
    scores: Array


def select_top_tags(
    candidates: Candidates, scores: Array, options: Options
) -> dict[str, list[int]]:
    """As `select_top_tags_batch`, but return one song's candidate indices by attribute."""
    top = select_top_tags_batch(candidates, scores[None], options)
    return {
        name: top.indices[0, span][top.scores[0, span] > 0].tolist()
        for name, span in top.spans.items()
    }


def select_top_tags_batch(candidates: Candidates, scores: Array, options: Options) -> TopTags:
    """`scores` is (songs, candidates), and 0 omits a tag. Of equal scores, the lower index wins.

    Conflicts are resolved among all candidates of the requested attributes, so a list is a prefix
    of the list for any larger `top_n`.
    """
    top_n = None if options.is_unfiltered else options.top_n
    layout = candidates.get_layout(tuple(options.attributes), top_n)
    is_eligible = layout.is_requested & (scores > 0)
    if top_n:
        if options.min_score:
            is_eligible &= scores >= options.min_score
        for tag in options.known_tags:
            is_eligible[:, list(candidates.conflicts.find_conflicts(tag))] = False
    scores = np.where(is_eligible, scores, 0).astype(np.float32, copy=False)
    rankings = layout.rank_candidates(scores)
    indices, rows = rankings.take(layout.slot_columns, axis=1), np.arange(len(scores))[:, None]
    top = TopTags(layout.slot_spans, indices, scores[rows, indices])
    if not top_n:
        return top
    if len(scores) < MIN_FILTERED_SONGS:
        conflicting_rows = list(range(len(scores)))
    else:
        conflicting_rows = _find_conflicting_rows(candidates, scores, top)
    for row in conflicting_rows:
        # Indexing a memoryview is several times faster than indexing an array.
        values, ranking = scores[row].data, rankings[row].data
        resolver, selected = ConflictResolver(candidates.conflicts, values), indices[row].tolist()
        for name, span in top.spans.items():
            if not all(map(resolver.is_accepted, takewhile(values.__getitem__, selected[span]))):
                eligible = takewhile(values.__getitem__, ranking[layout.ranking_spans[name]])
                accepted = list(islice(filter(resolver.is_accepted, eligible), top_n))
                padding = [0] * (span.stop - span.start - len(accepted))
                top.indices[row, span] = accepted + padding
                top.scores[row, span] = [values[index] for index in accepted] + padding
    return top


def _find_conflicting_rows(candidates: Candidates, scores: Array, top: TopTags) -> list[int]:
    """Return the songs with a top tag that conflicts with a tag of at least the same score."""
    has_conflict = np.zeros(len(scores), bool)
    for index in np.flatnonzero(np.bincount(top.indices[top.scores > 0])).tolist():
        if conflicts := candidates.conflicts.get_edges(index):
            is_outranked = scores[:, list(conflicts)].max(axis=1) >= scores[:, index]
            has_conflict |= (
                is_outranked & (scores[:, index] > 0) & (top.indices == index).any(axis=1)
            )
    rows: list[int] = np.flatnonzero(has_conflict).tolist()
    return rows
