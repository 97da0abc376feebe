import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.support.catalogues import add_songs, list_tag_names, make_settings
from tests.support.processes import make_environment, run_timbrel
from timbrel import Client
from timbrel.catalog.db.database import DATABASE_FILE
from timbrel.common.core.feature_ids import CHARACTER
from timbrel.jobs import train


@pytest.fixture(scope="module")
def analysed_home(tmp_path_factory, music):
    with Client(settings=make_settings(tmp_path_factory.mktemp("analysed"))) as client:
        client.add(music)
        return Path(client.settings.home)


def copy_home_without_feature(source, directory, missing_count):
    home = shutil.copytree(source, directory / "home")
    with closing(sqlite3.connect(home / DATABASE_FILE)) as db, db:
        db.execute(
            "DELETE FROM features WHERE feature_id = ? "
            "AND audio IN (SELECT audio FROM songs ORDER BY id LIMIT ?)",
            (CHARACTER, missing_count),
        )
    return home


def test_train_command_names_a_missing_feature_in_one_line(tmp_path, analysed_home):
    home = copy_home_without_feature(analysed_home, tmp_path, 8)
    lines = run_timbrel("train", env=make_environment(home=home)).stderr.splitlines()
    (line,) = (line for line in lines if CHARACTER in line)
    assert "8 songs" in line


@pytest.mark.parametrize(("missing_count", "is_used"), [(1, True), (8, False), (20, False)])
def test_train_keeps_the_songs_that_lack_a_feature(tmp_path, analysed_home, missing_count, is_used):
    copy_home_without_feature(analysed_home, tmp_path, missing_count)
    with Client(settings=make_settings(tmp_path)) as client:
        model = client.train()
        assert (model["songs"], CHARACTER in model["feature_id"]) == (20, is_used)
        expected = {} if is_used else {CHARACTER: missing_count}
        assert model["settings"]["missing_features"] == expected
        first_id = min(song.id for song in client.songs())
        assert first_id.startswith(list_tag_names(client.recommend_by_id(first_id), "genre")[0])


def test_load_dataset_finds_duplicates_by_audio_and_by_vector(client, tmp_path, music, monkeypatch):
    paths = [music.parent / f"metal-{number}.wav" for number in (1, 1, 2, 3)]
    songs = [
        {"id": f"song-{row}", "path": path, "genre": "metal", "vector": np.full(4, value, "f4")}
        for row, (path, value) in enumerate(zip(paths, (1, 2, 2, 3), strict=True))
    ]
    add_songs(client, tmp_path, [{"id": song["id"], "path": song.pop("path")} for song in songs])
    add_songs(client, tmp_path, songs)
    datasets, build_model = [], train.build_model

    def record_dataset(dataset, *arguments):
        datasets.append(dataset)
        return build_model(dataset, *arguments)

    monkeypatch.setattr(train, "build_model", record_dataset)
    client.train(feature_id="toy")
    assert datasets[0].duplicate_groups.tolist() == [0, 0, 0, 1]
