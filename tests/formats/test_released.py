"""Stored data opens in every later release. Never regenerate a fixture here: add the next one.

| fixture | contents |
|---|---|
| backup-1 | Users' vectors, with approximate indexes. |
| home-N, audio-backup-N | One catalogue of synthetic audio, as a home and as its backup. |
| answers-N | What the release of format N printed for that catalogue. |
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.catalogues import list_tag_names, make_settings
from tests.support.processes import make_environment, run_timbrel, run_timbrel_json
from timbrel import Client

FIXTURES = Path(__file__).parent
FORMATS = [1, 5]


def assert_contains(actual, expected):
    """Compare JSON values. `actual` may have more keys, and floats may differ by rounding."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == pytest.approx(expected, abs=1e-5)


def assert_has_catalogue_tags(actual, expected):
    """Compare each catalogue tag and evidence song of `expected` with an unfiltered response."""
    assert (actual["source"], actual["model"]) == (expected["source"], expected["model"])
    for attribute, expected_attribute in zip(
        actual["attributes"], expected["attributes"], strict=True
    ):
        expected_tags = [tag for tag in expected_attribute["tags"] if tag["source"] == "catalogue"]
        names = {tag["name"] for tag in expected_tags}
        assert attribute["name"] == expected_attribute["name"]
        assert_contains([tag for tag in attribute["tags"] if tag["name"] in names], expected_tags)
    evidence = {song["id"]: song for song in actual["evidence"]}
    assert_contains(evidence, {song["id"]: song for song in expected["evidence"]})


@pytest.mark.parametrize("source", ["home", "audio-backup"])
@pytest.mark.parametrize("format_version", FORMATS)
def test_released_catalogue_gives_the_same_answers(tmp_path, source, format_version):
    env = make_environment(home=tmp_path / "home")
    fixture = FIXTURES / f"{source}-{format_version}.tar.xz"
    if source == "home":
        with tarfile.open(fixture) as archive:
            archive.extractall(tmp_path)
    else:
        run_timbrel("restore", fixture, env=env)

    expected = json.loads((FIXTURES / f"answers-{format_version}.json").read_text())
    assert_contains(run_timbrel_json("songs", env=env), expected["songs"])
    assert_contains(run_timbrel_json("groups", "list", env=env), expected["groups"])
    options = "--id", "metal-2", "--id", "ambient-2", "--top", 3, "--known", "calm"
    presets = {model["version"]: model["preset"] for model in run_timbrel_json("models", env=env)}
    for version, answers in expected["models"].items():
        run_timbrel("models", "switch", version, env=env)
        if presets[version] == "paper":
            assert_contains(run_timbrel_json("recommend", *options, env=env), answers)
            continue
        # Pretrained tags are scored by the release, not the model, and may outrank these.
        results = run_timbrel_json("recommend", *options, "--all", env=env)
        for result, answer in zip(results, answers, strict=True):
            assert_has_catalogue_tags(result, answer)


@pytest.mark.parametrize("format_version", FORMATS)
def test_released_home_can_be_searched_and_undone(tmp_path, format_version):
    with tarfile.open(FIXTURES / f"home-{format_version}.tar.xz") as archive:
        archive.extractall(tmp_path)
    with Client(settings=make_settings(tmp_path)) as client:
        assert client.search_songs(tags=["techno"]).hits[0].id.startswith("techno")
        if format_version > 1:  # Format 1 has no batches of decisions.
            assert client.undo_review().changed == 2
            assert [hit.id for hit in client.search_songs(bpm=(87, 87)).hits] == ["techno-2"]


def test_released_backup_with_approximate_indexes_opens_whole(client):
    env = make_environment(home=client.settings.home)
    run_timbrel("restore", FIXTURES / "backup-1.tar.xz", env=env)

    ids = {f"song-{number:03}" for number in range(25)} - {"song-004"}
    assert {song.id for song in client.songs()} == ids
    taggings = [(tag.text, tag.user) for tag in client.song("song-000").tags]
    assert ("late night", "user-1") in taggings
    assert [model.preset for model in client.models()] == ["best", "paper"]
    for model in client.models():
        client.switch_model(model.version)
        response = client.recommend_by_id("song-024", similar=100, neighbours=4, groups=True)
        assert list_tag_names(response, "genre")[0] == "jazz"
        assert {song.id for song in response.similar} == ids - {"song-024"}
        assert response.groups
    assert client.train()["songs"] == len(ids)
