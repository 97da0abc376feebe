from contextlib import closing

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from timbrel.common.mapreduce.pool import PoolRunner
from timbrel.cooccur.poco import count_tags

TAGS = 11
tag_sets = st.sets(st.integers(0, TAGS - 1))


@given(st.lists(tag_sets, max_size=20), tag_sets, st.integers(1, 25))
def test_count_tags_equals_brute_force_for_any_split_size(runner, songs, anchors, split_size):
    matrix = np.array([[tag in song for tag in range(TAGS)] for song in songs]).reshape(-1, TAGS)

    counts = count_tags(
        sparse.csr_array(matrix), np.array(list(anchors), int), runner=runner, split_size=split_size
    )

    assert counts.song_count == len(songs)
    assert counts.occurrences.tolist() == [sum(t in song for song in songs) for t in range(TAGS)]
    assert counts.cooccurrences.toarray().tolist() == [
        [sum({tag, anchor} <= song for song in songs) for anchor in anchors] for tag in range(TAGS)
    ]


def test_count_tags_does_not_overflow_for_any_worker_count():
    matrix = sparse.csr_array(np.ones((70_000, 3), bool))
    for workers in (1, 3):
        with closing(PoolRunner(workers)) as pool:
            counts = count_tags(matrix, np.array([2]), runner=pool, split_size=250 * workers)
        assert counts.cooccurrences.toarray().tolist() == [[70_000]] * 3
