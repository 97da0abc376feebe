import json
import shutil

from tests.support.commands import invoke_timbrel
from tests.support.servers import HOST, find_free_ports


def run_recommend(*arguments, **settings):
    result = invoke_timbrel("recommend", "--json", *arguments, **settings)
    assert result.exit_code == 1, result.output
    lines = map(json.loads, result.stdout.splitlines())
    return [(line["source"], line.get("error", {}).get("reason")) for line in lines]


def test_recommend_lists_the_audio_below_a_directory_in_path_order(tmp_path, music):
    root, empty = tmp_path / "music", tmp_path / "empty"
    for directory in (root / "a", root / "b", empty):
        directory.mkdir(parents=True)
    shutil.copy(music.parent / "metal-1.wav", root / "b")
    for name in ("a/text.mp3", "a/cover.jpg", ".hidden.mp3"):
        (root / name).write_text("Not audio.")

    assert run_recommend(root, empty, "--id", "absent", home=str(tmp_path / "home")) == [
        (f"{root}/a/text.mp3", "NOT_AUDIO"),
        (f"{root}/b/metal-1.wav", None),
        (str(empty), "AUDIO_UNREADABLE"),
        ("absent", "SONG_NOT_FOUND"),
    ]


def test_recommend_reports_a_failed_batch_for_each_song():
    server = f"{HOST}:{find_free_ports(1)[0]}"
    results = run_recommend("--id", "a", "--id", "b", server=server)
    assert results == [("a", "UNAVAILABLE"), ("b", "UNAVAILABLE")]
