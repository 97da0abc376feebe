import numpy as np
import pytest
from scipy.spatial.distance import cdist

from timbrel.common.core.progress import ignore_progress
from timbrel.common.numerics.exact_search import ExactSearch
from timbrel.common.storage.blobs import LocalBlobStore
from timbrel.index.inverted_lists import build_inverted_lists
from timbrel.index.neighbour_graph import build_neighbour_graph
from timbrel.index.neighbour_index import INDEXES
from timbrel.model.manifest import FORMAT, ComponentTypes, Model, ModelManifest, ModelWriter

RANDOM = np.random.default_rng(0)
POINTS, QUERIES = RANDOM.normal(size=(5000, 12)), RANDOM.normal(size=(100, 12)).astype(np.float32)


def test_exact_search_agrees_with_scipy():
    search = ExactSearch(POINTS)
    for query, expected in zip(QUERIES, cdist(QUERIES, POINTS), strict=True):
        rows, distances = search.find_nearest(query, 15)
        assert rows == expected.argsort()[:15].tolist()
        assert distances == pytest.approx(expected[rows], rel=1e-5)


@pytest.mark.parametrize("size", [0, 3])
def test_exact_search_returns_every_point_when_count_exceeds_the_size(size):
    rows, _ = ExactSearch(POINTS[:size]).find_nearest(QUERIES[0], 15)
    assert sorted(rows) == list(range(size))


@pytest.fixture(params=list(INDEXES))
def build_index(request, tmp_path):
    """A function that stores and opens an index, and returns it with its search budget."""

    def build_and_open(points):
        blobs, rows = LocalBlobStore(str(tmp_path)), np.arange(len(points))
        writer, index_class = ModelWriter(blobs, "v1"), INDEXES[request.param]
        budget = index_class.write_files(writer, "space", points, rows, ignore_progress)
        components = ComponentTypes("pmcd", "tdv", request.param)
        manifest = ModelManifest("v1", "paper", 0, 0, [], 12, len(points), 0, {}, components, [])
        writer.write_manifest(manifest, FORMAT)
        return index_class(Model(blobs, "v1"), "space", points, rows, budget), budget

    return build_and_open


def test_find_nearest_reaches_the_target_recall(build_index):
    index, _ = build_index(POINTS)
    for count in (1, 15, 200):
        match_counts = []
        for query, expected in zip(QUERIES, cdist(QUERIES, POINTS), strict=True):
            rows, distances = index.find_nearest(query, count, None)
            assert distances == sorted(distances) == pytest.approx(expected[rows], rel=1e-4)
            match_counts.append(np.isin(rows, expected.argsort()[:count]).sum())
        assert np.mean(match_counts) / count >= 0.98


@pytest.mark.parametrize("size", [1, 2, 15, 300])
def test_find_nearest_can_return_every_song(build_index, size):
    index, _ = build_index(POINTS[:size])
    rows, _ = index.find_nearest(QUERIES[0], 1024, None)
    assert sorted(rows) == list(range(size))


def test_tune_search_budget_stays_small_for_duplicate_points(build_index):
    index, budget = build_index(POINTS[:4].repeat(200, axis=0))
    rows, distances = index.find_nearest(POINTS[2].astype(np.float32), 15, None)
    assert {row // 200 for row in rows} == {2}
    assert distances == pytest.approx([0] * 15, abs=0.01)
    assert budget < 64


@pytest.mark.parametrize("probe_count", [1, 8, 5000])
def test_build_neighbour_graph_equals_a_search_of_the_lists(probe_count):
    lists = build_inverted_lists(POINTS)
    graph = build_neighbour_graph(lists, QUERIES, 16, probe_count)
    for query, rows, distances in zip(QUERIES, *graph, strict=True):
        expected_rows, expected_distances = lists.find_nearest(query, 16, probe_count)
        assert rows.tolist() == expected_rows + [-1] * (16 - len(expected_rows))
        assert distances[rows >= 0] == pytest.approx(expected_distances, rel=1e-4)
