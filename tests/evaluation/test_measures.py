import numpy as np
import pytest

from timbrel.evaluation.measures import (
    NO_TAG,
    compute_list_measures,
    select_top_tags,
    select_top_tags_by_quota,
)

SPANS = [slice(0, 2), slice(2, 4)]


def test_select_top_tags_ranks_globally_or_by_attribute_quota():
    scores = np.array([[0.8, 0.9, 0, 0.1]])
    assert select_top_tags(scores, 5).tolist() == [[1, 0, 3, NO_TAG, NO_TAG]]
    assert select_top_tags_by_quota(scores, SPANS, 4).tolist() == [[1, 3, 0, NO_TAG]]


def test_compute_list_measures_matches_a_worked_example():
    truth = np.array([[1, 0, 1, 0], [0, 1, 0, 1]], bool)
    measures = compute_list_measures(truth, np.array([[0, 2], [0, 1]]), SPANS)
    assert measures == pytest.approx(
        {
            "precision": (1 / 2 + 1 + 1) / 3,
            "recall": 1,
            "f1": 10 / 11,
            "all_tags_precision": 2.5 / 4,
            "all_tags_recall": 3 / 4,
            "all_tags_f1": 15 / 22,
            "map": (1 + 1 / 2) / 2,
            "diversity": 3 / 4,
            "attributes_right": 3 / 4,
            "tags_used": 3,
        }
    )
