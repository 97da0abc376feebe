"""How related two tags are without any labelled song: by their profiles, and `data/links.txt`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.model.priors.outputs import load_output_table, read_data_lines
from timbrel.model.priors.profile import Profile
from timbrel.model.priors.profile_files import load_profile_library

# The relatedness of two linked terms. That of equal profiles is 1.
LINK_STRENGTH = 0.6


@dataclass(frozen=True)
class TagDirections:
    """Each tag's unit profile, and the nearest term of `data/links.txt` with its cosine."""

    vectors: Array  # (tags, outputs). Zeros for a tag without a profile.
    nearest_terms: Array
    closeness: Array

    @classmethod
    def convert_profiles(cls, profiles: Sequence[Profile | None]) -> Self:
        vectors = _stack_unit_vectors(profiles)
        cosines = vectors @ _load_links()[0].T
        return cls(vectors, cosines.argmax(axis=1), cosines.max(axis=1).clip(0) ** 2)

    def compute_relatedness(self, other: TagDirections) -> Array:
        """Return (tags, `other`'s tags), from -1 for opposites to 1."""
        cosines = self.vectors @ other.vectors.T
        links = _load_links()[1][:, other.nearest_terms][self.nearest_terms]
        links *= LINK_STRENGTH * np.outer(self.closeness, other.closeness)
        relatedness: Array = cosines + links * (1 - cosines)
        return relatedness


def _stack_unit_vectors(profiles: Sequence[Profile | None]) -> Array:
    vectors = np.zeros((len(profiles), len(load_output_table().columns)), np.float32)
    for row, profile in enumerate(profiles):
        if profile:
            vectors[row] = profile.weights
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return vectors


@cache
def _load_links() -> tuple[Array, Array]:
    """Return the terms' unit profiles, and their symmetric adjacency matrix."""
    library = load_profile_library()
    rows = (line.split(" = ") for line in read_data_lines("links"))
    pairs = [(name, other) for name, others in rows for other in others.split(", ")]
    names, indices = np.unique(pairs, return_inverse=True)
    adjacency = np.zeros((len(names), len(names)), np.float32)
    adjacency[*indices.reshape(-1, 2).T] = 1
    vectors = _stack_unit_vectors([library.get_profile(str(name), "") for name in names])
    return vectors, np.maximum(adjacency, adjacency.T)
