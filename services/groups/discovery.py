"""From a tensor to scored groups: choose the rank, decompose, and measure stability."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from timbrel.common.core.options import Preset
from timbrel.common.core.progress import ProgressCallback, ignore_progress
from timbrel.groups.artifact import Scores
from timbrel.groups.communities import fit_communities
from timbrel.groups.parafac import fit_parafac
from timbrel.groups.rank import choose_rank
from timbrel.groups.stability import SAMPLE_FRACTIONS, measure_stability
from timbrel.groups.tensor import TAGS, USERS, Decomposition, Tensor

SOLVER_BY_PRESET = {Preset.BEST: fit_communities, Preset.PAPER: fit_parafac}
# A component with less than this fraction of the total strength is dropped as empty.
MIN_STRENGTH = 1e-5


@dataclass(frozen=True)
class Discovery:
    scores: Scores
    notes: list[str]


def discover_groups(
    tensor: Tensor,
    *,
    preset: Preset,
    rank: int,
    thread_count: int,
    progress: ProgressCallback = ignore_progress,
) -> Discovery:
    """Return up to `rank` groups. If `rank` is 0, it is chosen from the data."""
    notes = []
    solver = SOLVER_BY_PRESET[preset]
    if tensor.shape[USERS] == 1:
        notes.append("The taggings name one user or none, so these are groups of songs and tags.")
        if solver is fit_parafac:
            notes.append("The paper's method has no unique answer then, so the default was used.")
            solver = fit_communities

    with ThreadPoolExecutor(thread_count) as executor:
        requested_rank = rank or choose_rank(
            tensor, seed=0, executor=executor, on_iteration=partial(progress, "choose rank", 0, 1)
        )
        rank = min(requested_rank, tensor.max_rank)

        def fit_sample(sample: Tensor, seed: int) -> Decomposition:
            """Seed 0 is the fit to the full tensor; the stability samples count from 1."""
            sample_count = len(SAMPLE_FRACTIONS)
            stage = ("test stability", seed - 1, sample_count) if seed else ("decompose", 0, 1)
            on_iteration = partial(progress, *stage)
            return solver(sample, rank, seed=seed, executor=executor, on_iteration=on_iteration)

        model = fit_sample(tensor, 0)
        stability = measure_stability(tensor, model.factors[TAGS], fit_sample)

    strength = abs(model.weights) / abs(model.weights).sum()
    group_count = int((strength >= MIN_STRENGTH).sum())
    if group_count < requested_rank:
        notes.append(
            f"The triplets hold only {group_count} of the {requested_rank} groups "
            "that were asked for."
        )
    users, songs, tags = (np.maximum(factor[:, :group_count], 0) for factor in model.factors)
    scores = Scores(strength[:group_count], stability[:group_count], users, songs, tags)
    return Discovery(scores, notes)
