"""Timing functions and fixtures shared by the benchmarks."""

import csv
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from tests.support.processes import start_timbrel
from timbrel import Client
from timbrel.common.core.arrays import pack_arrays
from timbrel.common.core.settings import Settings

CORE_COUNT = Settings.read_environment().workers
ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = Path(os.environ.get("TIMBREL_BENCHMARK_DATA", ROOT.parent / "shared" / "data"))
DISCARD_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@dataclass(frozen=True)
class Row:
    """A row of the result table. Its ratio is `peer_cost / timbrel_cost`: higher is better."""

    description: str
    timbrel_cost: float
    peer_cost: float
    unit: str

    def __str__(self) -> str:
        ratio = self.peer_cost / self.timbrel_cost
        columns = f"{self.timbrel_cost:.4g} | {self.peer_cost:.4g} | {self.unit} | {ratio:.2f}"
        return f"| {self.description} | {columns} |"


def measure_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the median wall-clock time of `function`, in seconds."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def measure_command(arguments, env):
    """Return the elapsed seconds, and the peak RSS in GB of the command and its workers."""
    start_time, peak_bytes = time.perf_counter(), 0
    with start_timbrel(*arguments, env=env, **DISCARD_OUTPUT) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                processes = parent, *parent.children(recursive=True)
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in processes))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start_time, peak_bytes / 1e9


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def get_cpu_seconds(*pids: int) -> float:
    """Return the CPU seconds used by `pids`, by default this process, and their descendants."""
    parents = [psutil.Process(pid) for pid in pids or [os.getpid()]]
    processes = {
        process for parent in parents for process in (parent, *parent.children(recursive=True))
    }
    return sum(sum(process.cpu_times()[:2]) for process in processes)


@contextmanager
def open_temporary_client(**settings: str | int) -> Iterator[Client]:
    settings = Settings.read_environment().weights_settings | settings
    with TemporaryDirectory() as home, Client(settings=Settings(home=home, **settings)) as client:
        yield client


def measure_cpu_ms_per_item(
    function: Callable[[Any], object], items: Sequence[Any], *pids: int
) -> float:
    """Return the CPU milliseconds per item that `pids` use, after one warm-up call."""
    function(items[0])
    initial_seconds = get_cpu_seconds(*pids)
    for item in items:
        function(item)
    return 1000 * (get_cpu_seconds(*pids) - initial_seconds) / len(items)


def list_clips(step: int) -> list[Path]:
    return sorted((DATA_DIRECTORY / "panda4q" / "audio").iterdir())[3::step]


class ShuffleCounter:
    """A runner that runs only the map phase, and sums the size of its output."""

    megabytes = 0.0

    def run(self, job, context, splits, progress=None):
        for split in splits:
            self.megabytes += (
                sum(len(pack_arrays(value)) for _, value in job.map(context, split)) / 1e6
            )
        return iter(())
