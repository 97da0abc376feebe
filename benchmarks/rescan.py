"""A rescan of 100,000 unchanged files, against a directory walk that only stats them."""

import os
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, measure_seconds
from tests.support.processes import make_environment, run_timbrel_json
from timbrel.audio.synthetic import STYLES, write_song

ALBUM_COUNT, TRACKS_PER_ALBUM = 10_000, 10


def stat_files(directory):
    for parent, _, names in os.walk(directory):
        for name in names:
            os.stat(os.path.join(parent, name))


def run_benchmark():
    with TemporaryDirectory() as temporary_directory:
        env = make_environment(home=Path(temporary_directory, "home"))
        music_directory = Path(temporary_directory, "music")
        songs = [
            write_song(Path(temporary_directory, f"{seed}.wav"), STYLES[0], seed=seed, seconds=3)
            for seed in range(TRACKS_PER_ALBUM)
        ]
        for album in range(ALBUM_COUNT):
            directory = music_directory / f"artist {album // 5}" / f"album {album}"
            directory.mkdir(parents=True)
            for song in songs:
                os.link(song, directory / song.name)
        run_timbrel_json("add", music_directory, env=env)

        def rescan_music():
            (report,) = run_timbrel_json("add", music_directory, env=env)
            assert report["unchanged"] == ALBUM_COUNT * TRACKS_PER_ALBUM

        baseline_env = make_environment(home=Path(temporary_directory, "small"))
        run_timbrel_json("add", directory, env=baseline_env)
        functions = (
            lambda: run_timbrel_json("add", directory, env=baseline_env),
            rescan_music,
            lambda: stat_files(music_directory),
        )
        # Interleaved, so that a change in the machine's speed affects all three.
        rounds = [[measure_seconds(function, 1) for function in functions] for _ in range(11)]
        startup_seconds, rescan_seconds, walk_seconds = map(median, zip(*rounds, strict=True))
        description = (
            f"Rescanning 100,000 files, less {startup_seconds:.2f} s of start-up; "
            "a walk that stats them"
        )
        yield Row(description, rescan_seconds - startup_seconds, walk_seconds, "s")
