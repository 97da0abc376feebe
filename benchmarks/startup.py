"""Commands that do little, on a small trained catalogue, beside importing numpy and grpc."""

import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, measure_seconds, open_temporary_client
from tests.support.catalogues import add_songs, make_toy_songs
from tests.support.processes import COMMAND, make_environment

COMMAND_LINES = (
    "--version",
    "--help",
    "encoders",
    "models",
    "jobs",
    "songs song-007",
    "retag song-007 --add jazz",
    "tags",
    "summary",
    "recommend --id song-007",
    "search jazz",
    "suggest --known jazz",
)
SONG_COUNT, ROUNDS = 200, 11


def run_benchmark():
    with open_temporary_client() as client:
        add_songs(client, Path(client.settings.home), make_toy_songs(SONG_COUNT))
        client.train()
        env = make_environment(home=client.settings.home)
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        # `timbrel` sets this itself, and it shortens numpy's import.
        env["OPENBLAS_NUM_THREADS"] = "1"
        run_command = partial(subprocess.run, env=env, capture_output=True, check=True)
        baseline = [sys.executable, "-c", "import numpy, grpc"]
        for line in COMMAND_LINES:
            commands = [*COMMAND, *shlex.split(line)], baseline
            # The two alternate, since a machine's speed drifts.
            rounds = [
                [measure_seconds(partial(run_command, command), 1) for command in commands]
                for _ in range(ROUNDS)
            ]
            yield Row(
                f"`timbrel {line}`; importing numpy and grpc", *np.median(rounds, axis=0), "s"
            )
