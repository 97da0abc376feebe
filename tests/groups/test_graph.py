import pytest

from timbrel.groups.graph import EDGES_PER_GROUP, build_edges


def test_build_edges_lists_shared_names():
    groups = [({"a": 1, "b": 1}, {"s": 1}), ({"b": 1, "c": 1}, {"s": 2}), ({"d": 1}, {})]
    (edge,) = build_edges(groups)
    assert (edge.first, edge.second, edge.shared_names) == (0, 1, [["b"], ["s"]])
    assert edge.weight == pytest.approx(0.75)
    assert build_edges([]) == []


def test_build_edges_is_sparse_and_connects_every_overlapping_group():
    edges = build_edges([[{"a": 1}]] * 30)
    assert len(edges) <= 30 * EDGES_PER_GROUP
    assert {group for edge in edges for group in (edge.first, edge.second)} == set(range(30))
