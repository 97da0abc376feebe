import numpy as np
import pytest

from timbrel.cooccur.association import compute_associations


def test_compute_associations_propagates_scores_only_to_cooccurring_tags():
    # Of 100 songs, tag 0 is on 20; tag 1 is on 4 of those; tag 2 is on 50 others.
    affinity, pmi = compute_associations(
        np.array([[20], [4], [0]]), np.array([20, 4, 50]), np.array([0]), 100
    )
    (related_scores,) = affinity.propagate_scores(np.array([[0.4, 0, 0]]))
    assert related_scores[1] > 0.9
    assert related_scores[0] == related_scores[2] == 0
    with_known_tag, without_known_tags = pmi.compute_implied_scores([[0], []])
    assert with_known_tag == pytest.approx([0, np.log(6 / 2.8), np.log(2 / 12)])
    assert without_known_tags.tolist() == [0, 0, 0]
