"""The plugin, in the real `beet` command."""

import json
import subprocess
import sys

import pytest

from tests.support.audio import synthesise_music, write_audio
from tests.support.catalogues import make_settings
from tests.support.processes import make_environment
from tests.support.servers import HOST
from timbrel.app.server import Ports, run_services
from timbrel.common.api.services import SERVICES


@pytest.fixture
def run_beet(tmp_path):
    (tmp_path / "music").mkdir()
    for seed, title in enumerate(["One", "Two"]):
        write_audio(tmp_path / f"music/{title}.flac", synthesise_music(12, seed=seed), title=title)

    def run_command(*arguments, status=0, **options):
        config = {
            "plugins": ["timbrel"],
            "directory": str(tmp_path / "music"),
            "import": {"copy": False, "write": False},
            "timbrel": {"min_score": 0} | options,
        }
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        env = make_environment(home=tmp_path / "home") | {"BEETSDIR": str(tmp_path)}
        command = [sys.executable, "-m", "beets", *arguments]
        result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run_command


def test_timbrel_command_sets_flexible_attributes_and_changes_no_file(run_beet, tmp_path):
    run_beet("import", "-As", "music")
    content = (tmp_path / "music/One.flac").read_bytes()
    (tmp_path / "music/Two.flac").write_text("no longer audio")
    assert "could not tag 1 of 2" in run_beet("timbrel", status=1).stderr
    listing = run_beet("ls", "-f", "$title|$timbrel_genre", "timbrel_bpm:30..300").stdout
    title, genres = listing.strip().split("|")
    assert (title, len(genres.split("; "))) == ("One", 3)
    assert (tmp_path / "music/One.flac").read_bytes() == content
    assert run_beet("timbrel", "One").stdout == ""


def test_timbrel_import_stage_uses_a_server(run_beet, tmp_path):
    with run_services(SERVICES, make_settings(tmp_path / "server"), Ports()) as running:
        assert running.ready.wait(60)
        run_beet("import", "-As", "music", auto=True, server=f"{HOST}:{running.server.port}")
    assert run_beet("ls", "-f", "$timbrel_model").stdout.split() == ["pretrained"] * 2
    assert not (tmp_path / "home").exists()
