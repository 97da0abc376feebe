"""The precedence of tempo and key, and decisions on them, through the client and the commands."""

import json
from math import inf, nan
from unittest.mock import Mock

import mutagen
import pytest

from tests.support.audio import write_audio
from tests.support.backups import run_command
from tests.support.catalogues import add_songs, make_settings, write_manifest
from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from tests.support.tonal_music import synthesise_cadence
from timbrel import Client, Reason, TimbrelError
from timbrel.index.server import IndexService

ESTIMATES = 120, "estimate", "C major", "estimate"
DECISIONS = 93.5, "person", "F# minor", "person"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "music").mkdir()
    return write_audio(tmp_path / "music/a.flac", synthesise_cadence(4))


def get_values(message):
    values = message.descriptors
    bpm = round(values.bpm) if values.bpm_source == "estimate" else values.bpm
    return bpm, values.bpm_source, values.key, values.key_source


def write_file_tags(path, **tags):
    file = mutagen.File(path)
    file.clear()
    file.update(tags)
    file.save()


def invoke_command(client, *arguments):
    return invoke_timbrel(*arguments, home=client.settings.home)


def test_descriptors_follow_the_precedence_of_their_sources(client, path):
    def assert_values(*expected):
        assert get_values(client.song(str(path))) == expected
        assert get_values(client.recommend_by_id(str(path), descriptors=True)) == expected
        assert get_values(client.recommend(path, descriptors=True)) == expected

    client.add(path)
    assert_values(*ESTIMATES)
    write_file_tags(path, BPM="100", INITIALKEY="8A")
    client.add(path)
    assert_values(100, "file", "A minor", "file")
    client.add(write_manifest(path.parent, [{"path": path.name, "bpm": "110", "key": "?!"}]))
    assert_values(110, "table", "A minor", "file")
    client.retag(str(path), bpm=93.5, key="Gbm")
    write_file_tags(path)
    client.add(path, write_manifest(path.parent, [{"path": path.name, "bpm": "111"}]))
    assert_values(*DECISIONS)
    client.retag(str(path), bpm=0, key="")
    assert_values(111, "table", "C major", "estimate")


def test_recommend_gives_descriptors_only_on_request(client, path):
    write_file_tags(path, BPM="100")
    assert not client.recommend(path).HasField("descriptors")
    response = client.recommend(path, segment_seconds=3, descriptors=True)
    assert get_values(response) == (100, "file", "C major", "estimate")
    assert (response.descriptors.duration_seconds, len(response.segments)) == (4, 1)
    client.add(path)
    assert not client.recommend_by_id(str(path)).HasField("descriptors")


def test_retag_song_decisions_survive_pruning_moves_merges_and_restore(client, path, tmp_path):
    directory = path.parent
    write_audio(directory / "other.flac", synthesise_cadence(3))
    client.add(directory)
    client.retag(str(path), bpm=93.5, key="A major")
    outside = path.rename(tmp_path / "b.flac")
    client.add(directory, prune=True)
    outside.rename(directory / "b.flac")
    client.add(directory)
    add_songs(client, directory, [{"id": "1", "title": "One"}])
    client.retag("1", key="11A")
    add_songs(client, directory, [{"id": "1", "path": "b.flac"}])
    assert get_values(client.song(str(directory / "b.flac"))) == DECISIONS

    run_command(client.settings.home, "backup", tmp_path / "backup.tar")
    settings = make_settings(tmp_path / "restored")
    run_command(settings.home, "restore", tmp_path / "backup.tar")
    with Client(settings=settings) as restored:
        assert get_values(restored.song("1")) == DECISIONS
        assert get_values(restored.recommend_by_id("1", descriptors=True)) == DECISIONS
        restored.remove("1")
        add_songs(restored, directory, [{"id": "1", "title": "One"}])
        assert get_values(restored.song("1")) == ESTIMATES


@pytest.mark.parametrize(
    "values", [*({"bpm": bpm} for bpm in (-1, 0.5, 1001, inf, nan)), {"bpm": 90, "key": "H"}]
)
def test_retag_song_rejects_invalid_descriptors_and_changes_nothing(client, tmp_path, values):
    add_songs(client, tmp_path, [{"id": "1", "title": "One"}])
    with assert_raises_reason(Reason.BAD_REQUEST):
        client.retag("1", **values)
    assert not client.song("1").HasField("descriptors")


def test_commands_show_set_and_withdraw_descriptors(client, path):
    def read_descriptors(*arguments):
        return json.loads(invoke_command(client, *arguments, "--json").stdout).get("descriptors")

    client.add(path)
    assert read_descriptors("recommend", path, "--attributes", "genre") is None
    assert read_descriptors("retag", path, "--bpm", "93,5", "--key", "11A") == {
        "bpm": 93.5,
        "bpm_confidence": 1,
        "bpm_source": "person",
        "key": "F# minor",
        "key_confidence": 1,
        "key_source": "person",
        "duration_seconds": 4,
    }
    for option in ("--bpm", "0"), ("--bpm", "fast"), ("--key", ""):
        assert invoke_command(client, "retag", path, *option).exit_code == 2
    assert "F# minor" in invoke_command(client, "retag", path, "--bpm", "auto").stdout
    assert read_descriptors("songs")["bpm_source"] == "estimate"
    assert "F# minor (person), 0:04" in invoke_command(client, "recommend", path).stdout


def test_recommend_warns_if_the_index_cannot_list_descriptors(client, path, monkeypatch):
    error = TimbrelError(Reason.OVERLOADED, "The queue is full.")
    monkeypatch.setattr(IndexService, "list_descriptors", Mock(side_effect=error))
    response = client.recommend(path, descriptors=True)
    assert get_values(response) == ESTIMATES
    assert "OVERLOADED" in response.warnings[-1]
