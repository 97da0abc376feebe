import json

import pytest

from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.errors import assert_raises_reason
from tests.support.processes import make_environment, run_timbrel
from timbrel import Client, Reason
from timbrel.model.manifest import FORMAT


@pytest.fixture
def versions(client, tmp_path):
    add_songs(client, tmp_path, make_toy_songs(20))
    return [client.train(preset)["version"] for preset in ("paper", "best")]


def test_prune_models_retains_the_current_model(client, versions, tmp_path):
    assert [(model.version, model.current) for model in client.models()] == [
        (versions[1], True),
        (versions[0], False),
    ]
    client.switch_model(versions[0])
    assert client.recommend_by_id("song-000").model == versions[0]
    assert client.prune_models(keep=1) == []
    assert [model.version for model in client.prune_models(keep=0)] == versions[1:]
    assert [path.name for path in (tmp_path / "home/blobs/models").iterdir()] == versions[:1]
    for version in (versions[1], "../../outside"):
        with assert_raises_reason(Reason.MODEL_NOT_FOUND):
            client.switch_model(version)


@pytest.mark.parametrize("name", ["songs/points.npy", "tags.json", "manifest.json"])
def test_switch_model_rejects_a_corrupt_model(client, versions, tmp_path, name):
    file = tmp_path / "home/blobs/models" / versions[0] / name
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with assert_raises_reason(Reason.CORRUPT_DATA, name):
        client.switch_model(versions[0])
    assert client.recommend_by_id("song-000").model == versions[1]


def test_switch_model_rejects_a_newer_format(client, versions, tmp_path):
    file = tmp_path / "home/blobs/models" / versions[0] / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": FORMAT + 1, "more": 1}))
    with assert_raises_reason(Reason.FORMAT_TOO_NEW, f"format {FORMAT + 1}"):
        client.switch_model(versions[0])


def test_restore_recovers_songs_models_and_later_changes(client, versions, tmp_path):
    client.remove("song-004")
    client.groups.build(rank=2)
    backup, target_directory = tmp_path / "backup.tar", tmp_path / "target"
    run_timbrel("backup", backup, env=make_environment(home=tmp_path / "home"))
    env = make_environment(home=target_directory / "home")

    (tmp_path / "truncated.tar").write_bytes(backup.read_bytes()[:-30_000])
    assert (
        "truncated" in run_timbrel("restore", tmp_path / "truncated.tar", env=env, status=1).stderr
    )
    run_timbrel("restore", backup, env=env)
    assert "HOME_OCCUPIED" in run_timbrel("restore", backup, env=env, status=1).stderr

    with Client(settings=make_settings(target_directory)) as restored:
        assert list(restored.songs()) == list(client.songs())
        assert restored.models() == client.models()
        options = {"similar": 50, "groups": True}
        assert restored.recommend_by_id("song-000", **options) == client.recommend_by_id(
            "song-000", **options
        )
        restored.remove("song-008")
        assert len(restored.recommend_by_id("song-000", similar=50).similar) == 17
