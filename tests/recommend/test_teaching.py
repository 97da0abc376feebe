import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from timbrel.recommend.review.teaching import NOISE_VARIANCE, select_teaching_songs


def test_select_teaching_songs_minimises_the_posterior_variance_at_each_step():
    scores = np.random.default_rng(0).random((20, 4))
    distances = cdist(scores, scores, "sqeuclidean")
    kernel = np.exp(-distances / distances.mean())

    def sum_variances(rows):
        known = kernel[np.ix_(rows, rows)] + NOISE_VARIANCE * np.eye(len(rows))
        return np.trace(kernel - kernel[:, rows] @ np.linalg.solve(known, kernel[rows]))

    rows = [0, 1, 2]
    for _ in range(6):
        rows.append(min(set(range(20)) - set(rows), key=lambda row: sum_variances([*rows, row])))
    assert select_teaching_songs(sparse.csr_array(scores), 3, 6) == rows[3:]


def test_select_teaching_songs_returns_each_of_identical_songs_once():
    assert sorted(select_teaching_songs(sparse.csr_array(np.ones((3, 2))), 0, 5)) == [0, 1, 2]
