import csv
import json
from importlib.metadata import version

import pytest

from tests.support.audio import make_silence, write_audio
from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.processes import make_environment, run_timbrel, run_timbrel_json
from timbrel import Client

SPECIAL_CHARACTERS = {"artist": "=SUM(A1)", "mood": "[bold]\x1b[2Jcalm", "genre": "@jazz"}


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    directory = tmp_path_factory.mktemp("commands")
    with Client(settings=make_settings(directory)) as client:
        songs = [
            song | SPECIAL_CHARACTERS if song["genre"] == "jazz" else song
            for song in make_toy_songs(24)
        ]
        add_songs(client, directory, songs)
        add_songs(client, directory, [{"id": "no audio", "tags": "seen live"}])
        client.train()
    return make_environment(home=directory / "home")


@pytest.mark.parametrize(
    ("command", "expected_text", "unused_packages"),
    [
        ("--help", "recommend", {"numpy", "google", "rich"}),
        ("tags", "metal", set()),
        ("recommend --id song-001", "metal", {"prometheus_client"}),
    ],
)
def test_small_commands_import_nothing_heavy(env, command, expected_text, unused_packages):
    result = run_timbrel(*command.split(), env=env | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert expected_text in result.stdout
    assert "click" in imported
    assert not imported & {"grpc", "av", "scipy", "numba", *unused_packages}


def test_version_option_prints_the_package_version():
    assert (
        run_timbrel("--version", env=make_environment()).stdout == f"timbrel {version('timbrel')}\n"
    )


def test_recommend_prints_a_line_for_each_input_in_order(music, tmp_path):
    write_audio(tmp_path / "silent.wav", make_silence(5))
    files = [tmp_path / "silent.wav", music.parent / "metal-1.wav", music, tmp_path / "absent.mp3"]
    lines = run_timbrel_json(
        "recommend", *files, "--id", "a", "--top", 2, env=make_environment(home=tmp_path), status=1
    )

    assert [line["source"] for line in lines] == [*map(str, files), "a"]
    reasons = [line.get("error", {}).get("reason") for line in lines]
    assert reasons == ["AUDIO_SILENT", None, "NOT_AUDIO", "AUDIO_UNREADABLE", "SONG_NOT_FOUND"]
    assert len(lines[1]["attributes"][0]["tags"]) == 2


@pytest.mark.parametrize(
    "command",
    ["recommend --id song-000", "similar --id song-000", "songs", "tags", "export", "evaluate"],
)
def test_commands_escape_control_characters(env, command):
    output = run_timbrel(*command.split(), env=env).stdout
    assert "\x1b" not in output
    assert "=SUM(A1)" in output if command.startswith("similar") else "[bold]\\x1b[2Jcalm" in output


def test_recommend_prints_score_bars_and_evidence(env):
    _, headings, first, *_ = run_timbrel(
        "recommend", "--id", "song-001", env=env
    ).stdout.splitlines()
    assert headings.split() == ["attribute", "tag", "score", "evidence"]
    assert first.split()[:2] == ["genre", "metal"]
    assert "████" in first
    assert "artist" in first


def test_export_covers_songs_with_features_and_escapes_formulas(env, tmp_path):
    result = run_timbrel(
        "export", tmp_path / "tags.csv", "--top", 1, "--attributes", "genre", env=env
    )
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    assert (rows[0]["artist"], rows[0]["recommended"]) == ("'=SUM(A1)", "'@jazz")
    assert "Left out 1 song" in result.stderr

    run_timbrel("export", tmp_path / "tags.jsonl", env=env)
    first = json.loads((tmp_path / "tags.jsonl").read_text().splitlines()[0])
    assert (
        first["attributes"]
        == run_timbrel_json("recommend", "--id", "song-000", env=env)[0]["attributes"]
    )


def test_export_failure_leaves_the_existing_file(tmp_path):
    (tmp_path / "tags.csv").write_text("old")
    result = run_timbrel(
        "export",
        tmp_path / "tags.csv",
        "--force",
        env=make_environment(home=tmp_path / "home"),
        status=1,
    )
    assert "NO_MODEL" in result.stderr
    assert (tmp_path / "tags.csv").read_text() == "old"


def test_listings_print_json_lines(env):
    assert run_timbrel_json("tags", env=env)[-1] == {
        "name": "seen live",
        "attribute": None,
        "songs": 1,
        "has_prior": False,
    }
    (model,) = run_timbrel_json("models", env=env)
    assert (model["songs"], model["current"], model["feature_id"]) == (24, True, "toy")
    assert "train" in [job["kind"] for job in run_timbrel_json("jobs", env=env)]
    (song,) = run_timbrel_json(
        "retag", "song-023", "--add", "a; b", "--remove", "techno;angry", env=env
    )
    assert [tag["text"] for tag in song["tags"]] == ["a", "b"]


def test_add_names_an_unreadable_manifest(tmp_path):
    result = run_timbrel(
        "add", tmp_path / "absent.csv", env=make_environment(home=tmp_path), status=1
    )
    assert "absent.csv" in result.stderr
    assert "BAD_TABLE" in result.stderr


def test_demo_is_labelled_synthetic_and_creates_no_home(tmp_path):
    result = run_timbrel("demo", env=make_environment(home=tmp_path / "home"))
    assert "synthetic" in result.stderr
    top_genres = [
        line.split()[1] for line in result.stdout.splitlines() if line.startswith("genre")
    ]
    assert top_genres == ["techno", "ambient"]
    assert not (tmp_path / "home").exists()
