import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.catalogues import FEATURE_ID, add_songs, list_tag_names, make_toy_songs
from tests.support.processes import make_environment
from timbrel.index import building

PRESETS = pytest.mark.parametrize("preset", ["best", "paper"])
INDEX_FILES = {"annoy": "forest.annoy", "ivf": "cells"}


def get_model_directory(client, result):
    return Path(client.settings.blob_address, "models", result["version"])


def read_index_types(client, result):
    """Return each space's index type, after checking it against the stored files."""
    directory = get_model_directory(client, result)
    entries = json.loads((directory / "spaces.json").read_text())
    for entry in entries.values():
        assert entry.keys() == {"space", "folder", "effort", "index_type"}
        for index_type, name in INDEX_FILES.items():
            is_stored = (directory / entry["folder"] / name).exists()
            assert is_stored == (entry["index_type"] == index_type)
    return {name: entry["index_type"] for name, entry in entries.items()}


def list_similar_ids(client, count, song_id="song-000"):
    return [song.id for song in client.recommend_by_id(song_id, similar=count).similar]


@PRESETS
@pytest.mark.parametrize("index_type", ["annoy", "ivf"])
def test_train_with_an_approximate_index_matches_exact_search(client, tmp_path, preset, index_type):
    add_songs(client, tmp_path, make_toy_songs(120))
    assert client.train(preset, index="exact")["settings"]["index"] == "exact"
    expected_ids = list_similar_ids(client, 5)

    result = client.train(preset, index=index_type)

    assert result["settings"]["index"] == index_type
    assert set(read_index_types(client, result).values()) == {index_type}
    assert list_similar_ids(client, 5) == expected_ids
    assert list_tag_names(client.recommend_by_id("song-000"), "genre")[0] == "jazz"
    # Removing more neighbours than the precomputed graph stores forces a search.
    nearest_ids = list_similar_ids(client, 40)
    client.remove(*nearest_ids[:35])
    assert list_similar_ids(client, 5) == nearest_ids[35:]


@PRESETS
@pytest.mark.parametrize("index_type", ["exact", "annoy", "ivf"])
def test_train_accepts_a_tiny_catalogue_with_any_index(client, tmp_path, preset, index_type):
    for song_count in (1, 2, 5, 40):
        songs = make_toy_songs(song_count)
        add_songs(client, tmp_path, songs)
        assert client.train(preset, index=index_type)["settings"]["index"] == index_type
        assert len(list_similar_ids(client, song_count)) == song_count - 1
        response = client.recommend_by_vector(songs[0]["vector"] + 0.01, FEATURE_ID, neighbours=1)
        assert list_tag_names(response, "genre")[0] == "jazz"


@pytest.mark.parametrize("index_type", ["exact", "annoy", "ivf"])
def test_train_uses_exact_search_for_an_empty_space(client, tmp_path, index_type):
    untagged = [{"id": song["id"], "vector": song["vector"]} for song in make_toy_songs(12)]
    add_songs(client, tmp_path, untagged)
    result = client.train(index=index_type)
    assert read_index_types(client, result) == {"#": "exact", "*": index_type}
    assert len(list_similar_ids(client, 3)) == 3


@pytest.mark.parametrize(("preset", "index_type"), [("best", "ivf"), ("paper", "annoy")])
def test_train_with_auto_indexes_only_large_spaces(
    client, tmp_path, monkeypatch, preset, index_type
):
    songs = make_toy_songs(60)
    add_songs(
        client, tmp_path, songs[:30] + [song | {"genre": "", "mood": ""} for song in songs[30:]]
    )
    assert client.train(preset)["settings"]["index"] == "exact"
    monkeypatch.setattr(building, "MAX_EXACT_SONGS", 50)

    result = client.train(preset)

    index_types = read_index_types(client, result)
    assert index_types.pop("*") == result["settings"]["index"] == index_type
    assert set(index_types.values()) == {"exact"}


@pytest.mark.parametrize("index_type", ["ivf", "annoy"])
def test_index_service_imports_annoy_only_for_an_annoy_model(client, tmp_path, index_type):
    add_songs(client, tmp_path, make_toy_songs(8))
    client.train(index=index_type)
    script = (
        "import sys, timbrel\n"
        "with timbrel.Client() as client: client.recommend_by_id('song-000')\n"
        "print('annoy' in sys.modules, 'numba' in sys.modules)"
    )
    environment = make_environment(home=client.settings.home)
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [str(index_type == "annoy"), "False"]
