"""`timbrel encoders`, and the other commands while an encoder is unavailable."""

from werkzeug import Response

from tests.support.encoders import YAMNET_FILE, remove_yamnet, serve_weights
from tests.support.features import SETTINGS
from tests.support.processes import make_environment, run_timbrel, run_timbrel_json
from timbrel.common.core.feature_ids import YAMNET_EMBEDDING


def make_environment_without_yamnet(directory, **changes):
    settings = remove_yamnet(SETTINGS, directory).weights_settings
    return make_environment(home=directory / "home", workers=1, **settings | changes)


def test_encoders_lists_the_state_before_and_after_an_install(tmp_path, yamnet_path):
    with serve_weights(lambda path: Response(yamnet_path.read_bytes())) as (url, paths):
        env = make_environment(cache=tmp_path, weights="", weights_url=url, offline=0)
        table = run_timbrel("encoders", env=env).stdout
        assert "yamnet Apache-2.0 4 MB not installed" in " ".join(table.split())
        error = run_timbrel("encoders", "install", "yamnet", "clap", env=env, status=1).stderr
        assert "musicnn, yamnet, minilm" in error
        assert not paths
        run_timbrel("encoders", "install", "yamnet", env=env)
    musicnn, yamnet, _ = run_timbrel_json("encoders", env=env | {"TIMBREL_OFFLINE": "1"})
    assert (yamnet["state"], yamnet["size_bytes"]) == ("installed", YAMNET_FILE.byte_count)
    assert musicnn["state"] == "unavailable"
    assert "TIMBREL_OFFLINE" in musicnn["message"]


def test_commands_print_one_line_and_share_one_failed_download(tmp_path, music):
    files = music.parent / "metal-1.wav", music.parent / "metal-2.wav"
    with serve_weights(lambda path: Response(status=503)) as (url, paths):
        env = make_environment_without_yamnet(tmp_path, weights_url=url, offline=0)
        result = run_timbrel("recommend", *files, env=env)
        (line,) = result.stderr.splitlines()
        assert "timbrel encoders install yamnet" in line
        assert result.stdout.count("\ngenre") == 2
        assert run_timbrel("add", *files, env=env).stderr.splitlines().count(line) == 1
    assert paths == ["/yamnet/yamnet.tflite"]


def test_recommend_fails_without_an_encoder_that_the_model_needs(tmp_path, music, yamnet_path):
    env = make_environment(home=tmp_path / "home", workers=1)
    run_timbrel("add", music, env=env)
    (model,) = run_timbrel_json("train", env=env)
    assert YAMNET_EMBEDDING in model["feature_id"]
    env = make_environment_without_yamnet(tmp_path)
    (result,) = run_timbrel_json("recommend", music.parent / "metal-1.wav", env=env, status=1)
    assert result["error"]["reason"] == "ENCODER_UNAVAILABLE"
    assert "timbrel encoders install yamnet" in result["error"]["message"]
