"""The songs that start the teaching order. A page token carries them, so they stay fixed."""

import numpy as np
from scipy import sparse

from timbrel.common.core.arrays import Array
from timbrel.recommend.options import DEFAULT_TOP_N
from timbrel.recommend.review.table import SuggestionTable
from timbrel.recommend.review.teaching import select_teaching_songs
from timbrel.recommend.review.view import PLAN_DTYPE, Query, match_cells

PLANNED_SONGS = 200
# Larger sets are sampled.
MAX_LABELLED_SONGS = 500
MAX_UNLABELLED_SONGS = 1000


def plan_teaching_songs(table: SuggestionTable, query: Query) -> bytes:
    """Plan for the attributes that the model has learned if any song lacks them, else for all."""
    span, is_match = match_cells(table, query)
    is_open = (is_match & table.is_open[span]).any(axis=1)
    is_requested = is_match.any(axis=0).reshape(-1, DEFAULT_TOP_N).any(axis=1)
    candidates = table.candidates
    is_learned = [
        candidates.indices[name][0] < candidates.model_tag_count for name in table.attributes
    ]
    for attribute_mask in (is_requested & np.array(is_learned, bool), is_requested):
        is_labelled = table.is_labelled[span][:, attribute_mask].all(axis=1)
        if (is_open & ~is_labelled).any():
            break
    else:
        return b""

    def sample_rows(mask: Array, count: int) -> Array:
        rows: Array = span.start + np.flatnonzero(mask)
        return rows.take(table.id_hashes[rows].argsort()[:count])

    labelled_rows = sample_rows(is_labelled, MAX_LABELLED_SONGS)
    rows = np.append(labelled_rows, sample_rows(is_open & ~is_labelled, MAX_UNLABELLED_SONGS))
    cells = np.ix_(rows, attribute_mask.repeat(DEFAULT_TOP_N))
    scores, codes = table.scores[cells], table.codes[cells]
    matrix = sparse.csr_array(
        (scores[scores > 0], (scores.nonzero()[0], codes[scores > 0])),
        (len(rows), len(candidates.spellings)),
    )
    selected = select_teaching_songs(matrix, len(labelled_rows), PLANNED_SONGS)
    return bytes(table.id_hashes[rows[selected]].astype(PLAN_DTYPE))
