"""The search order, and downloads from a loopback server."""

import hashlib
import os
import subprocess
import sys
import time
from dataclasses import replace
from threading import Event

import pytest
from werkzeug import Response

from tests.support.encoders import serve_weights
from tests.support.errors import assert_raises_reason
from tests.support.processes import COMMAND, make_environment
from tests.support.servers import find_free_ports
from timbrel import Reason
from timbrel.common.core.settings import Settings
from timbrel.model.encoders import download, fetch_encoder_files, files, registry
from timbrel.model.encoders.files import EncoderState, install_encoder, read_encoder_state

CONTENTS = {"a.bin": b"first" * 100, "b.bin": b"second"}


@pytest.fixture
def register_toy(monkeypatch):
    """Return a function that registers the encoder "toy", whose files are below a URL."""

    def register_encoder(url, **changes):
        toy_files = tuple(
            registry.EncoderFile(name, f"{url}/{name}", len(data), hashlib.sha256(data).hexdigest())
            for name, data in CONTENTS.items()
        )
        encoder = registry.Encoder("toy", "Tests", "Timbrel", "MIT", toy_files, **changes)
        monkeypatch.setitem(registry.ENCODERS, "toy", encoder)

    return register_encoder


@pytest.fixture
def responses():
    """The response for each base name. A test may replace them."""
    return {name: Response(content) for name, content in CONTENTS.items()}


@pytest.fixture
def requested_paths(register_toy, responses):
    with serve_weights(lambda path: responses[path.rpartition("/")[2]]) as (url, paths):
        register_toy(url)
        yield paths


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "weights").mkdir()
    return Settings(cache=str(tmp_path / "cache"), weights=str(tmp_path / "weights"))


def fetch_contents(settings, **options):
    paths = fetch_encoder_files("toy", settings, **options)
    return {name: path.read_bytes() for name, path in paths.items()}


def test_fetch_encoder_files_downloads_once(settings, requested_paths, capsys):
    assert read_encoder_state("toy", settings) == (EncoderState.NOT_INSTALLED, "")
    assert not requested_paths
    assert fetch_contents(settings) == fetch_contents(replace(settings, offline=True)) == CONTENTS
    assert requested_paths == ["/a.bin", "/b.bin"]
    assert read_encoder_state("toy", settings) == (EncoderState.INSTALLED, "")
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)


@pytest.mark.parametrize("subdirectory", ["", "toy"])
def test_fetch_encoder_files_downloads_only_what_the_weights_directory_lacks(
    tmp_path, settings, requested_paths, subdirectory
):
    directory = tmp_path / "weights" / subdirectory
    directory.mkdir(exist_ok=True)
    (directory / "a.bin").write_bytes(CONTENTS["a.bin"])
    expected = {"a.bin": directory / "a.bin", "b.bin": tmp_path / "cache/toy/b.bin"}
    assert fetch_encoder_files("toy", settings) == expected
    assert requested_paths == ["/b.bin"]


def test_install_encoder_reports_each_download(settings, requested_paths):
    stages = []
    install_encoder("toy", settings, lambda stage, *_: stages.append(stage))
    assert stages == ["download a.bin, kB", "download b.bin, kB"]


def test_fetch_encoder_files_replaces_a_corrupt_file(settings, requested_paths):
    path = fetch_encoder_files("toy", settings)["b.bin"]
    path.with_name("corrupt").write_bytes(b"SECOND")
    path.with_name("corrupt").replace(path)
    assert fetch_contents(settings) == CONTENTS
    assert requested_paths == ["/a.bin", "/b.bin", "/b.bin"]


def test_fetch_encoder_files_sends_no_request_offline(tmp_path, settings, requested_paths):
    settings = replace(settings, offline=True)
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "install toy` without TIMBREL_OFFLINE"):
        install_encoder("toy", settings)
    (tmp_path / "weights/b.bin").write_bytes(b"SECOND")
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, r"b\.bin in TIMBREL_WEIGHTS .* SHA-256"):
        fetch_contents(settings)
    assert not requested_paths


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response(status=404), "HTTP status 404"),
        (Response(b"SECOND"), "wrong SHA-256 hash"),
        (Response(b"sec"), "wrong SHA-256 hash"),
        (Response(b"<html>Log in</html>"), "more than 6 bytes"),
    ],
)
def test_fetch_encoder_files_stores_no_bad_download_and_does_not_retry(
    tmp_path, settings, responses, requested_paths, response, cause
):
    responses["b.bin"] = response
    for _ in range(2):
        with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, f"{cause}.*install toy") as caught:
            fetch_contents(settings)
    message = caught.value.message
    assert "\n" not in message
    assert str(tmp_path) not in message
    assert read_encoder_state("toy", settings) == (EncoderState.UNAVAILABLE, message)
    assert requested_paths == ["/a.bin", "/b.bin"]
    stored_names = set(os.listdir(tmp_path / "cache/toy")) - {"lock"}
    assert stored_names == {"a.bin", files.FAILURE_FILE_NAME}


@pytest.mark.parametrize("is_explicit", [True, False])
def test_fetch_encoder_files_retries_on_request_or_after_the_interval(
    tmp_path, settings, responses, requested_paths, is_explicit
):
    responses["a.bin"] = Response(status=503)
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE):
        fetch_contents(settings)
    responses["a.bin"] = Response(CONTENTS["a.bin"])
    failure_path = tmp_path / "cache/toy" / files.FAILURE_FILE_NAME
    if not is_explicit:
        os.utime(failure_path, (0, time.time() - files.RETRY_INTERVAL_SECONDS))
    assert fetch_contents(settings, is_explicit=is_explicit) == CONTENTS
    assert not failure_path.exists()


def test_fetch_encoder_files_times_out(settings, register_toy, monkeypatch):
    monkeypatch.setattr(download, "RESPONSE_TIMEOUT_SECONDS", 0.1)
    may_respond = Event()
    with serve_weights(lambda path: may_respond.wait() and Response()) as (url, _):
        register_toy(url)
        with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, r"no response in 0\.1 s"):
            fetch_contents(settings)
        may_respond.set()


def test_fetch_encoder_files_names_a_connection_error(settings, register_toy):
    register_toy(f"http://127.0.0.1:{find_free_ports(1)[0]}")
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "ConnectionError"):
        fetch_contents(settings)


def test_fetch_encoder_files_names_an_unusable_cache(tmp_path, settings, requested_paths):
    (tmp_path / "cache").touch()
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, "TIMBREL_CACHE"):
        fetch_contents(settings)
    assert not requested_paths


@pytest.mark.parametrize(("name", "index"), [("yamnet", 0), ("minilm", 0), ("minilm", 1)])
def test_fetch_encoder_files_names_a_missing_runtime(settings, monkeypatch, name, index):
    monkeypatch.setitem(sys.modules, registry.ENCODERS[name].runtime_modules[index], None)
    with assert_raises_reason(Reason.ENCODER_UNAVAILABLE, r"use Python 3\.14"):
        fetch_encoder_files(name, replace(settings, offline=True))


def test_install_encoder_downloads_once_for_concurrent_processes(tmp_path, yamnet_path):
    def respond_slowly(path):
        time.sleep(0.5)
        return Response(yamnet_path.read_bytes())

    with serve_weights(respond_slowly) as (url, paths):
        env = make_environment(cache=tmp_path, weights="", weights_url=url, offline=0)
        command = [*COMMAND, "encoders", "install", "yamnet"]
        processes = [subprocess.Popen(command, env=env) for _ in range(3)]
        assert [process.wait() for process in processes] == [0, 0, 0]
    assert paths == ["/yamnet/yamnet.tflite"]
    assert (tmp_path / "yamnet/yamnet.tflite").read_bytes() == yamnet_path.read_bytes()


def test_install_encoder_copies_the_weights_directory_into_the_cache(
    tmp_path, settings, requested_paths
):
    for name, content in CONTENTS.items():
        (tmp_path / "weights" / name).write_bytes(content)
    install_encoder("toy", settings)
    assert fetch_contents(replace(settings, weights="")) == CONTENTS
    assert not requested_paths
