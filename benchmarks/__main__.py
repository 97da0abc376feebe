"""Measure Timbrel against its peers: python -m benchmarks [NAME...]

Run it on an idle machine. Each row's ratio is the peer's cost over ours, so higher is better.
"""

import sys
from importlib import import_module

BENCHMARK_NAMES = (
    "audio",
    "ingest",
    "pmcd",
    "poco",
    "parafac",
    "serving",
    "batches",
    "export",
    "shuffle",
    "rescan",
    "write_back",
    "search",
    "review",
    "interfaces",
    "startup",
    "scale",
)

print("| work | Timbrel | peer | unit | ratio |\n|---|---|---|---|---|")
for name in sys.argv[1:] or BENCHMARK_NAMES:
    for row in import_module(f"benchmarks.{name}").run_benchmark():
        print(row, flush=True)
