import json
import shutil

import pytest

from tests.support.commands import invoke_timbrel
from tests.support.errors import assert_raises_reason
from timbrel import Reason


@pytest.fixture
def run_json(music, tmp_path, monkeypatch):
    """Run commands beside a.wav, whose id is `b.wav`, and b.wav and c.wav, whose ids are paths."""
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate("abc", 1):
        shutil.copy(music.parent / f"metal-{index}.wav", f"{name}.wav")
    (tmp_path / "songs.csv").write_text("id,path\nb.wav,a.wav\n,b.wav\n,c.wav\n")

    def run_command(*arguments):
        result = invoke_timbrel(*arguments, home=tmp_path / "home", workers=1)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]

    run_command("add", "songs.csv")
    return run_command


def test_resolve_song_id_accepts_a_relative_path_and_prefers_an_id(run_json, tmp_path):
    c_id = str(tmp_path / "c.wav")
    songs = run_json("songs", "a.wav", "b.wav", "./b.wav", "--json")
    assert [song["id"] for song in songs] == ["b.wav", "b.wav", str(tmp_path / "b.wav")]
    assert run_json("retag", "c.wav", "--add", "calm", "--json")[0]["id"] == c_id
    assert run_json("recommend", "--id", "c.wav", "--json")[0]["source"] == "c.wav"
    hit_ids = {hit["id"] for hit in run_json("search", "--like-id", "c.wav", "--json")}
    assert hit_ids == {"b.wav", str(tmp_path / "b.wav")}

    run_json("remove", "c.wav")
    with assert_raises_reason(Reason.SONG_NOT_FOUND):
        run_json("songs", c_id)
