"""Infer attributes from co-occurrence, for tags that the lexicon does not resolve."""

from collections.abc import Iterator, Sequence

import numpy as np

from timbrel.common.numerics.binary_matrix import BinaryMatrix
from timbrel.vocabulary.lexicon import ParsedTag, compute_canonical_key
from timbrel.vocabulary.terms import read_data_rows

MIN_SHARED_SONGS = 10
MIN_CORRELATION = 0.5**0.5  # Unreachable if one tag is over twice as frequent as the other.


def find_secondary_senses(
    parsed_tags: Sequence[ParsedTag], song_tags: BinaryMatrix
) -> Iterator[tuple[int, str]]:
    """Yield `(code, attribute)` for each ambiguous tag that mostly co-occurs with a cue tag.

    `romantic` with `classical` is an era. `song_tags` has a column for each of `parsed_tags`.
    """
    senses = {compute_canonical_key(row[0]): row[1:] for row in read_data_rows("senses")}
    for code, parsed in enumerate(parsed_tags):
        if parsed.key in senses:
            attribute, *cues = senses[parsed.key]
            cue_keys = {compute_canonical_key(cue) for cue in cues}
            has_cue = song_tags.find_rows(np.array([tag.key in cue_keys for tag in parsed_tags]))
            if has_cue[song_tags.rows[song_tags.columns == code]].mean() > 0.5:
                yield code, attribute


def find_correlated_tags(
    unknown_codes: Sequence[int], known_codes: Sequence[int], song_tags: BinaryMatrix
) -> Iterator[tuple[int, int]]:
    """Yield `(unknown code, known code)` for pairs of tags that are on nearly the same songs.

    Such a pair may be a translation. The measure is the phi coefficient, so tags that are on
    every song do not correlate. Of several matches, the first in `known_codes` is chosen.
    """
    if not unknown_codes:
        return
    counts, columns = song_tags.count_columns(), song_tags.convert_to_csr().tocsc()
    unknown, known = np.array(unknown_codes, dtype=int), np.array(known_codes, dtype=int)
    song_count = song_tags.shape[0]
    minimum = MIN_SHARED_SONGS
    # Comparing only tags of similar frequency keeps the products small.
    while minimum < song_count:
        left = unknown[(counts[unknown] >= minimum) & (counts[unknown] < 2 * minimum)]
        right = known[(counts[known] >= minimum / 2) & (counts[known] < 4 * minimum)]
        minimum *= 2
        if not (left.size and right.size):
            continue
        shared = (columns[:, left].T.astype(np.int32) @ columns[:, right]).tocoo()
        p, q = counts[left[shared.row]] / song_count, counts[right[shared.col]] / song_count
        covariance = shared.data / song_count - p * q
        variance = p * (1 - p) * q * (1 - q)
        is_correlated = (covariance > MIN_CORRELATION * np.sqrt(variance)) & (variance > 0)
        is_correlated &= shared.data >= MIN_SHARED_SONGS
        pairs = sorted(
            zip(shared.row[is_correlated], shared.col[is_correlated], strict=True), reverse=True
        )
        yield from {int(left[row]): int(right[column]) for row, column in pairs}.items()
