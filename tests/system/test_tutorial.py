"""The tutorial's commands, as written, in a shell."""

import re
import subprocess
import sys
from pathlib import Path

import mutagen

from tests.support.audio import write_audio
from tests.support.processes import make_environment
from tests.support.servers import ROOT
from timbrel.audio.synthetic import SAMPLE_RATE, STYLES, synthesise_song
from timbrel.common.core.settings import Settings


def test_tutorial_goes_from_untagged_files_to_reviewed_tags_in_them(tmp_path):
    music = tmp_path / "Music"
    music.mkdir()
    for seed in range(16):
        samples = synthesise_song(STYLES[seed % len(STYLES)], seed=seed)
        name = f"{seed}.flac" if seed else "song.mp3"
        write_audio(music / name, samples, rate=SAMPLE_RATE)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S)
    env = make_environment(home=tmp_path / "home", cache=Settings.read_environment().cache)
    env |= {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}

    result = subprocess.run(
        ["bash", "-exc", "".join(blocks)], env=env, cwd=tmp_path, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    assert mutagen.File(music / "song.mp3")["TMOO"] == ["dreamy"]
    assert any("genre" in mutagen.File(path) for path in music.glob("*.flac"))
    assert "Music/" in (tmp_path / "electronic.m3u8").read_text("utf-8")
