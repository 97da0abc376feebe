import numpy as np
import pytest

from tests.support.planted_groups import SOLVER_OPTIONS, find_recovered_groups, make_planted_tensor
from timbrel.groups import tensor as tensor_module
from timbrel.groups.communities import fit_communities
from timbrel.groups.discovery import discover_groups
from timbrel.groups.parafac import fit_parafac
from timbrel.groups.rank import choose_rank
from timbrel.groups.stability import compute_matched_cosines
from timbrel.groups.tensor import USERS, Tensor, deduplicate_triplets


def compute_max_user_fraction(model):
    energy = model.factors[USERS] ** 2
    return (energy / energy.sum(axis=0)).max()


@pytest.mark.parametrize(("group_count", "noise"), [(2, 0), (5, 0.2), (12, 1), (30, 0.2)])
def test_choose_rank_and_fit_communities_recover_planted_groups(group_count, noise):
    tensor = make_planted_tensor(group_count, noise=noise)
    assert choose_rank(tensor, **SOLVER_OPTIONS) == group_count
    assert find_recovered_groups(
        fit_communities(tensor, group_count, **SOLVER_OPTIONS).factors
    ) == set(range(group_count))


def test_fit_communities_resists_a_heavy_tagger_unlike_parafac():
    tensor = make_planted_tensor(4)
    dense_block = np.indices((1, 30, 12)).reshape(3, -1) * [[1], [3], [2]]
    tensor = Tensor(deduplicate_triplets(np.hstack([tensor.triplets, dense_block])), tensor.shape)
    assert compute_max_user_fraction(fit_parafac(tensor, 4, **SOLVER_OPTIONS)) > 0.8
    assert compute_max_user_fraction(fit_communities(tensor, 4, **SOLVER_OPTIONS)) < 0.5


def test_choose_rank_returns_one_for_noise():
    noise = deduplicate_triplets(np.random.default_rng(0).integers(50, size=(3, 3000)))
    assert choose_rank(Tensor(noise, (50, 50, 50)), **SOLVER_OPTIONS) == 1


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_discover_groups_reports_high_stability_only_for_planted_groups(preset):
    noise = Tensor(
        deduplicate_triplets(np.random.default_rng(0).integers(200, size=(3, 3000))), (200,) * 3
    )
    planted_stability, noise_stability = (
        discover_groups(tensor, preset=preset, rank=4, thread_count=2).scores.stability
        for tensor in (make_planted_tensor(4), noise)
    )
    assert planted_stability.mean() > 0.8
    assert noise_stability.mean() < 0.6


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_discover_groups_is_independent_of_the_core_count(preset, monkeypatch):
    monkeypatch.setattr(tensor_module, "BLOCK_COST", 500)
    serial, parallel = (
        discover_groups(
            make_planted_tensor(3), preset=preset, rank=3, thread_count=thread_count
        ).scores
        for thread_count in (1, 5)
    )
    for name, array in vars(serial).items():
        np.testing.assert_array_equal(array, getattr(parallel, name))


@pytest.mark.parametrize("preset", ["best", "paper"])
@pytest.mark.parametrize("rank", [0, 1, 200])
@pytest.mark.parametrize("triplets", [[(0, 0, 0)], [(0, 0, 0), (1, 1, 0)], [*np.ndindex(2, 3, 2)]])
def test_discover_groups_returns_finite_scores_for_tiny_tensors(preset, rank, triplets):
    coordinates = np.array(triplets).T
    tensor = Tensor(coordinates, tuple(coordinates.max(axis=1) + 1))
    discovery = discover_groups(tensor, preset=preset, rank=rank, thread_count=1)
    assert all(np.isfinite(array).all() for array in vars(discovery.scores).values())
    assert discovery.scores.tags.any(axis=0).all()
    assert discovery.scores.strength.sum() == pytest.approx(1, abs=1e-3)
    assert any("hold only" in note for note in discovery.notes) == (rank == 200)


def test_compute_matched_cosines_matches_one_to_one():
    identical_columns = np.array([[1.0, 1], [0, 0]])
    assert sorted(compute_matched_cosines(identical_columns, np.eye(2))) == [0, 1]
    assert compute_matched_cosines(np.eye(2), np.eye(2)[::-1]).tolist() == [1, 1]
