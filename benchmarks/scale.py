"""Each command at 10,000, 100,000 and 1,000,000 generated songs.

The peer is the same command on a tenth of the songs, times ten: a ratio of 1 is linear growth.
"""

from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import psutil

from benchmarks.generated import build_add_arguments
from benchmarks.harness import DISCARD_OUTPUT, Row, measure_command, measure_seconds
from tests.support.processes import is_serving, make_environment, start_timbrel
from tests.support.servers import HOST, find_free_ports, wait_until

SONG_COUNTS = (10_000, 100_000, 1_000_000)


def measure_page(env):
    """Return the seconds for the start view's and one song's API calls, and the server's GB RSS."""
    port, page_port = find_free_ports(2)

    def request_views():
        for path in ("overview", "groups", "recommend?song=song-7&groups"):
            urlopen(
                Request(f"http://{HOST}:{page_port}/api/{path}", headers={"X-Timbrel-Page": "1"})
            ).read()

    with start_timbrel(
        "serve", "--port", port, "--page-port", page_port, env=env, **DISCARD_OUTPUT
    ) as server:
        wait_until(lambda: is_serving(port))
        return measure_seconds(request_views, 9), psutil.Process(server.pid).memory_info().rss / 1e9


def run_benchmark():
    previous_seconds = {}
    for song_count in SONG_COUNTS:
        commands = {
            "add": build_add_arguments(song_count),
            "tags": ["tags"],
            "train --preset paper": ["train", "--preset", "paper"],
            "train": ["train"],
            "recommend --id, with loading the model": ["recommend", "--id", "song-7"],
            "export": ["export"],
            "evaluate": ["evaluate"],
            "groups build --rank 20": ["groups", "build", "--rank", 20],
        }
        with TemporaryDirectory() as home:
            env = make_environment(home=home)
            for name in [*commands, "the page"]:
                elapsed_seconds, memory_gb = (
                    measure_command(commands[name], env) if name in commands else measure_page(env)
                )
                description = f"{name}, {song_count:,} songs, {memory_gb:.2f} GB"
                yield Row(
                    description, elapsed_seconds, 10 * previous_seconds.get(name, float("nan")), "s"
                )
                previous_seconds[name] = elapsed_seconds
