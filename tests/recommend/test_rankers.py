import numpy as np
import pytest

from timbrel.recommend.neighbours import NeighbourLists, Neighbours
from timbrel.recommend.rankers.tdv import compute_song_tdvs, rank_by_tdvs
from timbrel.recommend.ranking_features import count_votes


def test_rank_by_tdvs_matches_a_manual_calculation():
    has_tag = np.array([[1, 0], [1, 1]], bool)
    tdvs = np.array([[0.0, 1.0], [0.5, 0.0]])
    # The songs' similarities to the anchors are (1, 0) and (1, 1), so the weights are 2 and 1.
    expected = [2 / 2 * (1 * 2 + 0 * 1) / 3, 1 / 2 * (0.5 * 2 + 1 * 1) / 3]
    assert rank_by_tdvs(has_tag, tdvs) == pytest.approx(expected)


def test_compute_song_tdvs_takes_the_minimum_over_a_songs_tags():
    has_tag = np.array([[1, 1], [0, 1], [0, 0]], bool)
    tdvs = compute_song_tdvs(has_tag, np.array([[0.2, 0.9], [0.7, 0.4]]))
    assert tdvs.tolist() == [[0.2, 0.4], [0.7, 0.4], [1, 1]]


def test_count_votes_weights_nearer_neighbours_more():
    empty = Neighbours([], [], np.zeros(0))
    lists = [empty, Neighbours([0, 2, 1, 2], [2, 2], np.array([0.0, 1.0])), empty]
    votes = count_votes(NeighbourLists.concatenate_songs(lists), 4)
    nearest_weight = 1 / (1 + np.exp(-2))
    assert votes[1] == pytest.approx([nearest_weight, 1 - nearest_weight, 1, 0])
    assert not votes[[0, 2]].any()
    assert count_votes(NeighbourLists.concatenate_songs([empty]), 2).tolist() == [[0, 0]]
