import numpy as np

from timbrel.groups.tensor import deduplicate_triplets


def test_deduplicate_triplets_sorts_and_drops_duplicates():
    triplets = np.array([[1, 2, 3], [0, 5, 4], [1, 2, 3]]).T
    assert deduplicate_triplets(triplets).T.tolist() == [[0, 5, 4], [1, 2, 3]]
    assert deduplicate_triplets(np.empty((3, 0), int)).shape == (3, 0)
