from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from timbrel.groups import communities
from timbrel.groups import tensor as tensor_module
from timbrel.groups.tensor import MODES, Tensor, deduplicate_triplets


def test_mixture_fits_the_same_factors_with_tiles_on_any_thread_count(monkeypatch):
    shape = 6, 1001, 20
    triplets = np.random.default_rng(0).integers(0, shape, (5000, 3)).T
    tensor = Tensor(deduplicate_triplets(triplets), shape)
    monkeypatch.setattr(communities, "INITIAL_ITERATIONS", 5)

    def fit_factors(thread_count):
        with ThreadPoolExecutor(thread_count) as executor:
            mixture = communities.Mixture(
                tensor, 3, seed=0, executor=executor, on_iteration=lambda: None
            )
        return np.vstack(mixture.build_decomposition().factors)

    expected = fit_factors(1)
    monkeypatch.setattr(tensor_module, "MIN_TILE_ROWS", 100)
    assert [tensor.unfold_mode_in_tiles(mode).tile_count for mode in MODES] == [10, 1, 10]
    assert fit_factors(1) == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(fit_factors(1), fit_factors(3))
