"""SearchSongs over gRPC: python -m benchmarks.search [SONG_COUNT]

The peer is DuckDB on the long export, in memory and with each song's tempo already joined to it.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import psutil

from benchmarks.generated import TAG_COUNTS, prepare_search_home
from benchmarks.harness import Row
from tests.support.processes import ServiceProcesses, make_environment, run_timbrel
from timbrel import Client
from timbrel.common.core.settings import Settings

QUERY_COUNT = 100
# An index replica with a million songs, before it served searches.
MEMORY_WITHOUT_SEARCH_GB = 0.44

ONE_TAG_SQL = """
    SELECT id, artist, title, score FROM songs WHERE tag = ? AND bpm BETWEEN ? AND ?
    ORDER BY score DESC, id LIMIT 20
"""
TWO_TAGS_SQL = """
    SELECT id, any_value(artist), any_value(title), product(score) AS total FROM songs
    WHERE tag IN (?, ?) AND bpm BETWEEN ? AND ?
    GROUP BY id HAVING count(*) = 2 ORDER BY total DESC, id LIMIT 20
"""


@contextmanager
def start_services(home):
    """Yield a client of one process for each service, and the index's process."""
    with (
        TemporaryDirectory() as directory,
        ServiceProcesses(Path(directory), home=home) as services,
        Client(services.address, settings=Settings()) as client,
    ):
        yield client, psutil.Process(services.processes["index"].pid)


def list_queries():
    """Return (genre, mood, lowest tempo, highest tempo), with many different tags."""
    rng = np.random.default_rng(1)
    tags = (rng.integers(count, size=QUERY_COUNT).tolist() for count in TAG_COUNTS.values())
    tempos = rng.integers(80, 150, QUERY_COUNT).tolist()
    return [
        (f"genre {genre}", f"mood {mood}", bpm, bpm + 10)
        for genre, mood, bpm in zip(*tags, tempos, strict=True)
    ]


def measure_milliseconds(run_query):
    """Return the median over `list_queries`, after one other query has loaded the songs."""
    run_query("genre 0", "mood 0", 60, 70)
    durations = []
    for query in list_queries():
        start_time = time.perf_counter()
        run_query(*query)
        durations.append(1000 * (time.perf_counter() - start_time))
    return median(durations)


def run_benchmark(song_count=1_000_000):
    home, manifest = prepare_search_home(song_count)
    export = home / "export.csv"
    if not export.exists():
        run_timbrel("export", export, env=make_environment(home=home))
    with duckdb.connect() as db:
        db.execute(
            "CREATE TABLE songs AS "
            "SELECT id, export.artist, export.title, recommended AS tag, score, bpm "
            "FROM read_csv(?) AS export JOIN read_csv(?) ON song = id",
            [str(export), str(manifest)],
        )
        peer_costs = (
            measure_milliseconds(
                lambda tag, _, *bpm: db.execute(ONE_TAG_SQL, [tag, *bpm]).fetchall()
            ),
            measure_milliseconds(lambda *query: db.execute(TWO_TAGS_SQL, query).fetchall()),
        )
    with start_services(home) as (client, index_process):
        for tag_count, peer_cost in enumerate(peer_costs, 1):
            cost = measure_milliseconds(
                lambda *query, count=tag_count: client.search_songs(
                    tags=query[:count], bpm=query[2:]
                )
            )
            yield Row(f"{tag_count} tags and a tempo, {song_count:,} songs", cost, peer_cost, "ms")
        for number in range(0, song_count, max(song_count // 2000, 1)):
            client.recommend_by_id(f"song-{number}")
        memory_gb = index_process.memory_info().rss / 1e9
    description = "The index's memory after those and 2,000 calls by id"
    yield Row(description, memory_gb, MEMORY_WITHOUT_SEARCH_GB, "GB")


if __name__ == "__main__":
    for row in run_benchmark(*map(int, sys.argv[1:])):
        print(row, flush=True)
