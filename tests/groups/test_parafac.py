import numpy as np
import pytest
import pyttb

from tests.support.planted_groups import SOLVER_OPTIONS, find_recovered_groups, make_planted_tensor
from timbrel.groups import tensor as tensor_module
from timbrel.groups.parafac import AlternatingLeastSquares, fit_parafac
from timbrel.groups.tensor import Tensor, generate_random_factors


def reconstruct_tensor(model):
    return np.einsum("r,ir,jr,kr->ijk", model.weights, *model.factors)


@pytest.mark.parametrize("iterations", [1, 15])
@pytest.mark.parametrize("block_cost", [100, 10**6])
def test_alternating_least_squares_matches_pyttb(iterations, block_cost, monkeypatch):
    monkeypatch.setattr(tensor_module, "BLOCK_COST", block_cost)
    tensor = make_planted_tensor(4)
    initial_factors = generate_random_factors(tensor.shape, 4, seed=1)
    sparse_tensor = pyttb.sptensor(
        tensor.triplets.T.astype(int), np.ones((tensor.triplet_count, 1)), tensor.shape
    )
    initial_model = pyttb.ktensor([factor.astype(float) for factor in initial_factors])
    expected, _, report = pyttb.cp_als(
        sparse_tensor, 4, init=initial_model, maxiters=iterations, stoptol=0, printitn=0
    )

    solver = AlternatingLeastSquares(tensor, initial_factors, SOLVER_OPTIONS["executor"])
    fits = [solver.run_iteration() for _ in range(iterations)]

    assert fits[-1] == pytest.approx(report["fit"], abs=1e-5)
    np.testing.assert_allclose(
        reconstruct_tensor(solver.build_decomposition()), expected.full().data, atol=1e-3
    )


def test_fit_parafac_recovers_planted_groups_with_positive_unit_columns():
    model = fit_parafac(make_planted_tensor(4), 4, **SOLVER_OPTIONS)
    assert find_recovered_groups(model.factors) == {0, 1, 2, 3}
    assert list(model.weights) == sorted(model.weights, reverse=True)
    for factor in model.factors:
        np.testing.assert_allclose(np.linalg.norm(factor, axis=0), 1, rtol=1e-4)


def test_fit_parafac_accepts_a_rank_above_the_tensor_rank():
    block = Tensor(np.indices((2, 3, 2)).reshape(3, -1), (2, 3, 2))
    np.testing.assert_allclose(
        reconstruct_tensor(fit_parafac(block, 4, **SOLVER_OPTIONS)), 1, atol=1e-2
    )


def test_fit_parafac_stops_when_on_iteration_raises():
    with pytest.raises(ZeroDivisionError):
        fit_parafac(make_planted_tensor(2), 2, **SOLVER_OPTIONS | {"on_iteration": lambda: 1 / 0})
