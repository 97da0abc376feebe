"""The Go client of examples/go, generated and built as docs/clients.md describes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.catalogues import add_songs, make_settings, make_toy_songs
from tests.support.servers import HOST, ROOT, find_program
from timbrel import Client, Reason, TimbrelError
from timbrel.app.server import Ports, run_services
from timbrel.common.api.methods import list_methods
from timbrel.common.api.services import RECOMMEND, SERVICES
from timbrel.recommend.server import RecommendService

EXAMPLE = ROOT / "examples/go"
TOKEN = "the-read-token-of-the-tests"


def build_client(directory):
    shutil.copytree(EXAMPLE, directory, ignore=shutil.ignore_patterns("gen", "client"))
    env = os.environ | {
        "PATH": os.path.dirname(find_program("go")) + os.pathsep + os.environ["PATH"],
        "PROTOC": f"{sys.executable} -m grpc_tools.protoc",
        "PROTOS": str(ROOT / "protos"),
        "CGO_ENABLED": "0",
        "GOTOOLCHAIN": "auto",
        # Optimisation and debug information only lengthen the build.
        "GOFLAGS": "-buildvcs=false '-gcflags=all=-N -l' -ldflags=-w",
    }
    for command in (["./generate"], ["go", "build"]):
        subprocess.run(command, cwd=directory, env=env, check=True)
    return directory / "client"


@pytest.mark.tools
@pytest.mark.timeout(900)
def test_go_client_retries_an_overload_and_reads_results_and_reasons(tmp_path, monkeypatch):
    program = build_client(tmp_path / "go")
    settings = make_settings(tmp_path, read_token=TOKEN)
    with Client(settings=settings) as client:
        add_songs(client, tmp_path, make_toy_songs(24))
        version = client.train()["version"]
    batch_recommend, errors = (
        RecommendService.batch_recommend,
        [Reason.OVERLOADED, Reason.UNAVAILABLE],
    )

    def fail_twice(service, request):
        if errors:
            raise TimbrelError(errors.pop(), "Retry.")
        return batch_recommend(service, request)

    monkeypatch.setattr(RecommendService, "batch_recommend", fail_twice)
    with run_services(SERVICES, settings, Ports()) as server:
        assert server.ready.wait(60)
        accepted, refused = (
            subprocess.run(
                [program, "song-000", "absent"],
                env={"TIMBREL_SERVER": f"{HOST}:{server.server.port}", "TIMBREL_TOKEN": token},
                capture_output=True,
                text=True,
            )
            for token in (TOKEN, "wrong")
        )
    assert accepted.stdout.splitlines() == [
        f"model {version}",
        "song-000 genre jazz",
        "song-000 mood calm",
        "absent error SONG_NOT_FOUND",
    ], accepted.stderr
    assert not errors
    assert refused.stderr.endswith("[UNAUTHENTICATED]\n")


def test_service_config_retries_only_calls_without_side_effects():
    (config,) = json.loads((EXAMPLE / "service-config.json").read_text())["methodConfig"]
    methods = filter(lambda method: method.is_read_only, list_methods(RECOMMEND.descriptor))
    allowed = [{"service": method.service, "method": method.name} for method in methods]
    assert all(name in allowed for name in config["name"])
