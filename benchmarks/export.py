"""`timbrel export`, compared with the first release: python -m benchmarks.export [SONG_COUNT...]

Each version exports a catalogue that it added and trained itself. Both use this environment's
libraries.
"""

import subprocess
import sys
import tarfile
from io import BytesIO
from tempfile import TemporaryDirectory

from benchmarks.generated import CACHE_DIRECTORY, build_add_arguments, prepare_trained_home
from benchmarks.harness import ROOT, Row, measure_seconds
from hatch_build import compile_protos
from tests.support.processes import make_environment, run_timbrel

RELEASED_COMMIT = "1e359c5"
SONG_COUNTS = (40_000, 1_000_000)


def prepare_released_home(song_count):
    """Return the environment in which the released commit runs on its trained catalogue."""
    checkout = CACHE_DIRECTORY / RELEASED_COMMIT
    if not (checkout / "services/v1/__init__.py").exists():
        archive = subprocess.check_output(["git", "archive", RELEASED_COMMIT], cwd=ROOT)
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(checkout)
        compile_protos(checkout)
    home = CACHE_DIRECTORY / f"home-{song_count}-{RELEASED_COMMIT}"
    env = make_environment(home=home) | {"PYTHONPATH": str(checkout / "src")}
    if not (home / "trained").exists():
        run_timbrel(*build_add_arguments(song_count), env=env)
        run_timbrel("train", env=env)
        (home / "trained").touch()
    return env


def measure_export(env, song_count):
    """Return the seconds that an export to CSV takes, and its number of rows."""
    with TemporaryDirectory() as directory:
        path = f"{directory}/tags.csv"
        repeats = 3 if song_count <= SONG_COUNTS[0] else 1
        seconds = measure_seconds(lambda: run_timbrel("export", path, env=env), repeats)
        with open(path, "rb") as file:
            return seconds, sum(1 for _ in file)


def run_benchmark(song_counts=SONG_COUNTS):
    for song_count in song_counts:
        env = make_environment(home=prepare_trained_home(song_count))
        released_seconds, expected_rows = measure_export(
            prepare_released_home(song_count), song_count
        )
        seconds, row_count = measure_export(env, song_count)
        assert row_count == expected_rows, (row_count, expected_rows)
        description = f"export, {song_count:,} songs; commit {RELEASED_COMMIT}"
        yield Row(description, seconds, released_seconds, "s")


if __name__ == "__main__":
    for row in run_benchmark(list(map(int, sys.argv[1:])) or SONG_COUNTS):
        print(row, flush=True)
