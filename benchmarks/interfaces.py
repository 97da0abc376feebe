"""Each operation through each interface: python -m benchmarks.interfaces [SONG_COUNT [NAME...]]

The peer is the same operation on a tenth of the songs, times ten: a ratio of 1 is linear growth,
and 10 is constant time. A NAME selects the operations whose names contain it.
"""

import csv
import json
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import Request, urlopen

from benchmarks.generated import prepare_library, prepare_search_home
from benchmarks.harness import DISCARD_OUTPUT, Row, measure_command, measure_seconds
from tests.support.processes import is_serving, make_environment, start_timbrel
from tests.support.servers import HOST, find_free_ports, wait_until
from timbrel import Client
from timbrel.common.core.settings import Settings
from timbrel.tables.writer import open_table_writer

QUERY = "genre 3, 100-130 bpm"
KNOWN_TAGS = ["genre 1", "mood 2"]
# A call is repeated until it has taken this long in total, or has run this often.
REPEAT_SECONDS, MAX_REPEATS = 0.3, 21
# A first call that is faster than this is only a warm-up. A slower one is not repeated.
MAX_WARM_UP_SECONDS = 3


@dataclass(frozen=True)
class Operation:
    """`command` is the CLI's arguments, `call` takes a client, and `request` takes a page client.

    With `is_cached`, a process reuses the first call's work. Then the CLI is also timed against
    a server, and the first call over gRPC has its own row.
    """

    name: str
    command: tuple = ()
    call: Callable[[Client], object] | None = None
    request: Callable[[Callable], object] | None = None
    is_cached: bool = False


class Measurement(NamedTuple):
    seconds: float
    memory_gb: float = 0


def list_catalogue_operations(directory: Path, manifest: Path) -> list[Operation]:
    """Those that change the catalogue are last. A table has a row for every fifth song."""
    with manifest.open() as file:
        header, *songs = csv.reader(file)
    rows = songs[::5]
    workbook = write_workbook(directory / "songs.xlsx", header, rows)
    decisions = write_workbook(
        directory / "decisions.xlsx",
        ("id", "attribute", "tag", "decision"),
        ((row[0], "mood", "mood 7", "reject") for row in rows),
    )
    song_ids, numbers = [row[0] for row in songs[:: len(songs) // 1000]], count()

    def build_decision():
        return f"song-{next(numbers)}", "mood", "mood 9", "accept"

    def post_decision(post):
        fields = zip(("song_id", "attribute", "tag", "decision"), build_decision(), strict=True)
        post("review_tags", decisions=[dict(fields)])

    def chain_decision(name, call, request):
        return Operation(
            f"a decision, then {name}",
            call=lambda client: (client.review_tags([build_decision()]), call(client)),
            request=lambda post: (post_decision(post), request(post)),
        )

    cached_operations = [
        Operation(
            "search",
            ("search", QUERY),
            lambda client: client.search_songs(QUERY),
            lambda post: post("search_songs", query={"text": QUERY}, page_size=20),
        ),
        Operation(
            "suggest",
            ("suggest", *(f"--known={tag}" for tag in KNOWN_TAGS)),
            lambda client: client.suggest_tags(KNOWN_TAGS),
            lambda post: post("suggest_tags", known_tags=KNOWN_TAGS),
        ),
        Operation("summary", ("summary",), Client.get_summary, lambda post: post("get_summary")),
        Operation(
            "50 of the review queue",
            ("review", "list", "--limit=50", "--json"),
            lambda client: list(islice(client.list_review_queue(), 50)),
            lambda post: post("list_review_queue"),
        ),
    ]
    return [
        *(replace(operation, is_cached=True) for operation in cached_operations),
        Operation(
            "audit",
            ("audit",),
            lambda client: list(islice(client.audit_tags(), 50)),
            lambda post: post("audit_tags", page_size=50),
            is_cached=True,
        ),
        Operation(
            "search by artist, with facets",
            call=lambda client: client.search_songs(order="artist", facets=True, top_n=3),
            request=lambda post: post(
                "search_songs", order="artist", facets=True, top_n=3, page_size=20
            ),
        ),
        Operation(
            "search like a song",
            ("search", "--like-id=song-7"),
            lambda client: client.search_songs(like_id="song-7"),
            lambda post: post("search_songs", query={"like_id": "song-7"}, page_size=20),
        ),
        Operation(
            "a batch of 1,000 ids",
            ("recommend", "--json", *(f"--id={song_id}" for song_id in song_ids)),
            lambda client: client.recommend_batch(ids=song_ids),
        ),
        Operation("songs", ("songs", "--json"), lambda client: deque(client.songs(), 0)),
        Operation(
            "a search's table as .xlsx",
            request=lambda post: post("table?format=xlsx", query={"text": QUERY}),
        ),
        Operation(
            "review export as .xlsx, a row for every fifth song",
            ("review", "export", directory / "queue.xlsx", f"--limit={len(rows)}"),
        ),
        Operation("wide export as .xlsx", ("export", directory / "wide.xlsx", "--layout=wide")),
        Operation(
            "export --merge of .xlsx, a row for every fifth song",
            ("export", directory / "merged.xlsx", "--merge", workbook),
        ),
        Operation("add of .xlsx, a row for every fifth song", ("add", workbook)),
        Operation(
            "a decision",
            ("retag", "song-7", "--add=mood 8"),
            lambda client: client.review_tags([build_decision()]),
            post_decision,
        ),
        *(chain_decision(item.name, item.call, item.request) for item in cached_operations),
        Operation(
            "review import of .xlsx, a row for every fifth song", ("review", "import", decisions)
        ),
    ]


def list_library_operations(music_directory: Path) -> list[Operation]:
    album, query = music_directory / "artist 7", 'by "artist 7"'
    return [
        Operation(
            "playlist",
            ("playlist", "genre 3"),
            lambda client: client.build_playlist("genre 3"),
            lambda post: post("playlist", query={"text": "genre 3"}),
            is_cached=True,
        ),
        Operation(
            "recommend of a directory of 10 files",
            ("recommend", album),
            lambda client: client.recommend_batch(sorted(album.iterdir()), descriptors=True),
            is_cached=True,
        ),
        Operation(
            "write's preview of a directory",
            ("write", album),
            lambda client: client.write_tags(album),
        ),
        Operation(
            "write's preview of a query",
            ("write", "--query", query),
            lambda client: client.write_tags(query=query),
            is_cached=True,
        ),
        Operation(
            "write's preview of a tenth of the files",
            ("write", *sorted(music_directory.iterdir())[::10]),
        ),
        Operation("watch, until its first report", ("watch", music_directory, "--settle=0")),
    ]


def write_workbook(path, headings, rows):
    with path.open("wb") as file, open_table_writer(file, headings, is_workbook=True) as write_row:
        for row in rows:
            write_row(row)
    return path


def measure_cli(command, env) -> Measurement:
    if command[0] != "watch":
        return Measurement(*measure_command(command, env))
    start_time = time.perf_counter()
    with start_timbrel(*command, env=env, **DISCARD_OUTPUT | {"stdout": subprocess.PIPE}) as watch:
        assert watch.stdout.readline()
        return Measurement(time.perf_counter() - start_time)


def measure_first_call(function, argument) -> Measurement:
    return Measurement(measure_seconds(lambda: function(argument), 1))


def measure_calls(function, argument) -> Measurement:
    if (first := measure_first_call(function, argument)).seconds > MAX_WARM_UP_SECONDS:
        return first
    durations = []
    while len(durations) < MAX_REPEATS and sum(durations) < REPEAT_SECONDS:
        durations.append(measure_first_call(function, argument).seconds)
    return Measurement(median(durations))


@contextmanager
def copy_home(source: Path) -> Iterator[str]:
    with TemporaryDirectory() as directory:
        yield shutil.copytree(source, f"{directory}/home")


def measure_server(source_home, operations):
    port, page_port = find_free_ports(2)

    def post_request(name, **body):
        url, headers = f"http://{HOST}:{page_port}/api/{name}", {"X-Timbrel-Page": "1"}
        with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
            response.read()

    arguments = "serve", f"--port={port}", f"--page-port={page_port}"
    with (
        copy_home(source_home) as home,
        start_timbrel(*arguments, env=make_environment(home=home), **DISCARD_OUTPUT),
        Client(f"{HOST}:{port}", settings=Settings(home=home)) as client,
    ):
        wait_until(lambda: is_serving(port))
        env = make_environment(home=home, server=f"{HOST}:{port}")
        for operation in operations:
            if operation.is_cached:
                yield operation.name, "gRPC, first call", measure_first_call(operation.call, client)
            if operation.call:
                yield operation.name, "gRPC", measure_calls(operation.call, client)
            if operation.request:
                yield operation.name, "the page", measure_calls(operation.request, post_request)
            if operation.is_cached:
                yield operation.name, "CLI with a server", measure_cli(operation.command, env)


def measure_interfaces(source_home, operations):
    """Yield `(operation's name, interface, measurement)`. Each interface has its own home."""
    with copy_home(source_home) as home:
        for operation in operations:
            if operation.command:
                env = make_environment(home=home)
                yield operation.name, "CLI", measure_cli(operation.command, env)
    yield from measure_server(source_home, operations)
    weights_settings = Settings.read_environment().weights_settings
    with (
        copy_home(source_home) as home,
        Client(settings=Settings(home=home, **weights_settings)) as client,
    ):
        for operation in operations:
            if operation.is_cached:
                operation.call(client)
            if operation.call:
                yield operation.name, "Python", measure_calls(operation.call, client)


def measure_operations(song_count, names) -> dict[tuple[str, str], Measurement]:
    """Return the measurements by operation and interface, in the order of the operations."""
    catalogue_home, manifest = prepare_search_home(song_count)
    library_home, music_directory = prepare_library(song_count)
    measurements = {}
    with TemporaryDirectory() as directory:
        for home, operations in (
            (catalogue_home, list_catalogue_operations(Path(directory), manifest)),
            (library_home, list_library_operations(music_directory)),
        ):
            selected = [item for item in operations if any(name in item.name for name in names)]
            order = [operation.name for operation in selected]
            results = measure_interfaces(home, selected) if selected else ()
            for name, interface, result in sorted(results, key=lambda item: order.index(item[0])):
                measurements[name, interface] = result
    return measurements


def run_benchmark(song_count=100_000, names=("",)) -> Iterator[Row]:
    peers = measure_operations(song_count // 10, names)
    for (name, interface), result in measure_operations(song_count, names).items():
        peer, description = peers[name, interface], f"{name}, {interface}, {song_count:,} songs"
        if result.memory_gb:
            description += f", {result.memory_gb:.2f} GB ({peer.memory_gb:.2f} at a tenth)"
        yield Row(description, 1000 * result.seconds, 10_000 * peer.seconds, "ms")


if __name__ == "__main__":
    for row in run_benchmark(*map(int, sys.argv[1:2]), names=sys.argv[2:] or ("",)):
        print(row, flush=True)
