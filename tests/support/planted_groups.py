"""Synthetic triplets with known groups."""

import csv
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from timbrel.groups.tensor import Tensor, deduplicate_triplets

GROUP_SHAPE = 15, 25, 8  # The users, songs and tags in each group.
SOLVER_OPTIONS = {"seed": 0, "executor": ThreadPoolExecutor(2), "on_iteration": lambda: None}


def make_planted_tensor(group_count, *, triplets_per_group=500, noise=0.2, seed=0):
    """Group g has rows g * size to (g + 1) * size of each mode. Noise triplets are uniform."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(group_count), triplets_per_group)
    shape = tuple(group_count * size for size in GROUP_SHAPE)
    signal = [groups * size + rng.integers(size, size=len(groups)) for size in GROUP_SHAPE]
    outliers = [rng.integers(row_count, size=int(noise * len(groups))) for row_count in shape]
    return Tensor(deduplicate_triplets(np.hstack([signal, outliers])), shape)


def find_recovered_groups(factors):
    """Return the planted groups whose items are exactly the top rows of one component."""
    recovered_groups = set()
    for columns in zip(*(factor.T for factor in factors), strict=True):
        groups = {
            row // size
            for column, size in zip(columns, GROUP_SHAPE, strict=True)
            for row in np.argsort(-column)[:size].tolist()
        }
        recovered_groups |= groups if len(groups) == 1 else set()
    return recovered_groups


def make_planted_rows(group_count, **options):
    """Yield (user, song, tag, artist) rows. `song2x7` is the song with index 7 in group 2."""
    for triplet in make_planted_tensor(group_count, **options).triplets.T.tolist():
        user, song, tag = (
            "{}{}x{}".format(kind, *divmod(row, size))
            for kind, row, size in zip(("person", "song", "tag"), triplet, GROUP_SHAPE, strict=True)
        )
        yield user, song, tag, f"Band {song}"


def write_table(path, rows, header=("user", "song", "tag", "artist")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path
