"""SIGKILL, full disks and concurrent commands lose no acknowledged write, and a rerun completes."""

import random
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.catalogues import (
    FEATURE_ID,
    add_songs,
    make_settings,
    make_toy_songs,
    write_manifest,
)
from tests.support.processes import make_environment, run_timbrel, run_timbrel_json, start_timbrel
from tests.support.servers import wait_until
from timbrel import Client
from timbrel.audio.synthetic import write_catalogue

SONGS = make_toy_songs(6000)
DISCARD_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def env(client, tmp_path):
    add_songs(client, tmp_path, SONGS[:40])
    client.train("paper")
    return make_environment(home=tmp_path / "home")


def build_add_command(tmp_path):
    manifest = write_manifest(tmp_path, SONGS)
    return "add", manifest, "--vectors", manifest.with_suffix(".npy"), "--feature-id", FEATURE_ID


def kill_after_random_delays(client, command, env, *, max_delay_seconds, check):
    """Five times: start `command`, kill it soon after it opens the catalogue, and call `check`."""
    rng = random.Random(0)
    for _ in range(5):
        with start_timbrel(*command, env=env, **DISCARD_OUTPUT) as process:
            wait_until(lambda: process.poll() is not None or has_catalogue_open(process))
            time.sleep(rng.uniform(0, max_delay_seconds))
        check()
    assert all(job.state != "running" for job in client.jobs())


def has_catalogue_open(process):
    with suppress(psutil.Error):
        return any(
            "catalog.sqlite" in file.path for file in psutil.Process(process.pid).open_files()
        )


def assert_catalogue_intact(tmp_path, min_song_count):
    with Client(settings=make_settings(tmp_path)) as reopened:
        songs = list(reopened.songs())
        assert len(songs) >= min_song_count
        assert all(len(song.tags) == 2 and song.feature_ids for song in songs)
        assert reopened.recommend_by_id("song-000").attributes[0].tags


def test_add_recovers_from_sigkill(client, env, tmp_path):
    command = build_add_command(tmp_path)
    kill_after_random_delays(
        client,
        command,
        env,
        max_delay_seconds=1,
        check=lambda: assert_catalogue_intact(tmp_path, 40),
    )
    (report,) = run_timbrel_json(*command, env=env)
    assert report["added"] + report["unchanged"] == len(SONGS)
    assert all(client.recommend_by_id(song["id"]).attributes for song in SONGS[::97])


def test_add_keeps_analysed_songs_when_interrupted(client, tmp_path):
    manifest = write_catalogue(tmp_path, songs_per_style=30)
    env = make_environment(home=tmp_path / "home", workers=1)
    with start_timbrel("add", manifest, env=env, **DISCARD_OUTPUT):
        wait_until(lambda: list(client.songs()))
    (report,) = run_timbrel_json("add", manifest, env=env)
    assert report["unchanged"] > 0
    assert report["added"] + report["unchanged"] == 120


def test_train_recovers_from_sigkill(client, env, tmp_path):
    kill_after_random_delays(
        client,
        ["train"],
        env,
        max_delay_seconds=2,
        check=lambda: assert_catalogue_intact(tmp_path, 40),
    )
    (model,) = run_timbrel_json("train", env=env)
    client.prune_models(keep=0)
    assert [path.name for path in (tmp_path / "home/blobs/models").iterdir()] == [model["version"]]


def test_remove_is_atomic_under_sigkill(client, env, tmp_path):
    run_timbrel(*build_add_command(tmp_path), env=env)
    command = "remove", *(song["id"] for song in SONGS[30:])

    def assert_atomic_removal():
        assert len(list(client.songs())) in (30, len(SONGS))

    kill_after_random_delays(
        client, command, env, max_delay_seconds=0.3, check=assert_atomic_removal
    )
    run_timbrel(*command, env=env)
    assert len(client.recommend_by_id("song-000", similar=500).similar) == 29


@pytest.mark.parametrize("max_file_bytes", [0, 200_000, 700_000])
def test_add_loses_nothing_when_a_write_fails(client, env, tmp_path, max_file_bytes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    command = build_add_command(tmp_path)
    result = run_timbrel(*command, env=env, status=1, preexec_fn=limit_file_size)
    assert "STORAGE_FAILED" in result.stderr
    assert_catalogue_intact(tmp_path, 40)
    run_timbrel(*command, env=env)
    assert_catalogue_intact(tmp_path, len(SONGS))


def test_concurrent_commands_keep_catalogue_consistent(tmp_path):
    env, command = make_environment(home=tmp_path / "home"), build_add_command(tmp_path)
    with ThreadPoolExecutor(3) as executor:
        reports = list(executor.map(lambda _: run_timbrel_json(*command, env=env)[0], range(3)))
        assert sum(report["added"] for report in reports) == len(SONGS)
        train = "train", "--preset", "paper"
        list(
            executor.map(
                lambda arguments: run_timbrel(*arguments, env=env),
                [train, train, ("remove", "song-004")],
            )
        )
    with Client(settings=make_settings(tmp_path)) as client:
        for model in client.models():
            client.switch_model(model.version)
            assert run_timbrel("recommend", "--id", "song-004", env=env, status=1).stderr.endswith(
                "[SONG_NOT_FOUND]\n"
            )
    assert_catalogue_intact(tmp_path, len(SONGS) - 1)
