"""The graph of overlaps between groups, which the paper leaves as future work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from timbrel.groups.clouds import Cloud

EDGES_PER_GROUP = 4
MIN_OVERLAP = 0.01


@dataclass(frozen=True)
class Edge:
    first: int
    second: int
    weight: float
    shared_names: list[list[str]]  # For each kind of cloud, in descending order of weight.


def build_edges(groups: Sequence[Sequence[Cloud]]) -> list[Edge]:
    """Return each group's strongest edges. `groups[g]` has one cloud of each kind."""
    candidates = [_build_edge(groups, *pair) for pair in combinations(range(len(groups)), 2)]
    edges, degrees = [], [0] * len(groups)
    for edge in sorted(candidates, key=lambda candidate: -candidate.weight):
        min_degree = min(degrees[edge.first], degrees[edge.second])
        if edge.weight >= MIN_OVERLAP and min_degree < EDGES_PER_GROUP:
            edges.append(edge)
        degrees[edge.first] += 1
        degrees[edge.second] += 1
    return edges


def _build_edge(groups: Sequence[Sequence[Cloud]], first: int, second: int) -> Edge:
    """The weight is the mean Bhattacharyya coefficient over the kinds that both groups have."""
    overlaps, shared_names = [], []
    for left, right in zip(groups[first], groups[second], strict=True):
        terms = {name: math.sqrt(left[name] * right[name]) for name in left if name in right}
        shared_names.append(sorted(terms, key=lambda name: -terms[name]))
        if left and right:
            norm = math.sqrt(sum(left.values()) * sum(right.values()))
            overlaps.append(sum(terms.values()) / norm)
    return Edge(first, second, sum(overlaps) / max(len(overlaps), 1), shared_names)
