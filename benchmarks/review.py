"""Importing decisions, against adding as many rows: python -m benchmarks.review [ROW_COUNT]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, measure_seconds, write_rows
from tests.support.processes import (
    make_environment,
    run_timbrel,
    run_timbrel_json,
)


def measure_import(directory, row_count):
    """Each row is another song, which is the worst case. The added rows have one tag, no vector."""
    env, numbers = make_environment(home=directory / "home"), range(row_count)
    songs = [(f"song-{n}", f"artist {n // 10}", f"title {n}", f"genre {n % 100}") for n in numbers]
    decisions = [
        (f"song-{n}", "mood", f"mood {n % 99}", ("accept", "reject")[n % 2]) for n in numbers
    ]
    manifest = write_rows(directory / "songs.csv", [("id", "artist", "title", "genre"), *songs])
    table = write_rows(
        directory / "review.csv", [("id", "attribute", "tag", "decision"), *decisions]
    )

    def import_table():
        (report,) = run_timbrel_json("review", "import", table, env=env)
        assert report["changed"] == row_count

    add_seconds = measure_seconds(lambda: run_timbrel("add", manifest, env=env), 1)
    description = f"Importing {row_count:,} decisions; adding as many rows"
    return Row(description, measure_seconds(import_table, 1), add_seconds, "s")


def run_benchmark(row_count=100_000):
    with TemporaryDirectory() as directory:
        yield measure_import(Path(directory), row_count)


if __name__ == "__main__":
    for row in run_benchmark(*map(int, sys.argv[1:])):
        print(row, flush=True)
