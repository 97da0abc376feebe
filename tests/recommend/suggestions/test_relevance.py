import numpy as np
import pytest
from scipy import sparse

from timbrel.recommend.suggestions import relevance
from timbrel.recommend.suggestions.relevance import RelevanceModel


def build_model(rows):
    matrix = sparse.csr_array(np.array(rows, bool))
    label_masks = np.ones((matrix.shape[0], 1), bool)
    return RelevanceModel(matrix, label_masks, np.random.default_rng(0).random(matrix.shape[0]))


def test_relevance_model_prefers_the_tag_that_accompanies_both_known_tags():
    """Tag 2 is commoner than tag 3 with either known tag, but never occurs with both."""
    model = build_model([[1, 0, 1, 0], [0, 1, 1, 0]] * 120 + [[1, 1, 0, 1]] * 100)
    assert model.estimate_probabilities([0])[0][2:].argmax() == 0
    assert model.estimate_probabilities([0, 1])[0][2:].argmax() == 1


def test_relevance_model_ignores_the_excluded_song():
    model = build_model([[0, 0, 0], [1, 1, 0], [1, 0, 1]])
    assert model.estimate_probabilities([0], excluded_row=1)[0] == pytest.approx([1, 0, 1])


def test_relevance_model_estimates_the_same_probabilities_from_a_sample(monkeypatch):
    random = np.random.default_rng(1)
    rates = random.random((5, 30)) ** 4
    rates[:, 0] = [0.01, 0, 0, 0, 0]
    model = build_model(random.random((30_000, 30)) < rates[random.integers(5, size=30_000)])
    queries = [0], [0, 1], [2, 3], [4, 5, 6]
    sampled = np.array([model.estimate_probabilities(codes)[0] for codes in queries])
    monkeypatch.setattr(relevance, "MAX_SAMPLE_SONGS", 30_000)
    exact = np.array([model.estimate_probabilities(codes)[0] for codes in queries])
    assert sampled == pytest.approx(exact, abs=0.06)
