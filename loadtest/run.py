"""Load-test Recommend with ghz, by id and by audio. Ctrl-C ends a test early and reports it.

The server, token and CA certificate come from TIMBREL_SERVER, TIMBREL_TOKEN and TIMBREL_TLS_CA.
The exit status is 0 only if every call succeeded.
"""

import json
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Any

import click
import numpy as np
from google.protobuf.json_format import MessageToDict

from timbrel import Client
from timbrel.audio.synthetic import STYLES, write_song
from timbrel.common.core.errors import TimbrelError
from timbrel.common.core.settings import Settings
from timbrel.v1.recommend_pb2 import RecommendRequest

MAX_IDS = 10_000
KNOWN_TAG_COUNT = 20
SYNTHETIC_CLIP_COUNT = 16


class RequestKind(StrEnum):
    ID = "id"
    AUDIO = "audio"


@click.command(help=__doc__)
@click.argument(
    "audio",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    nargs=-1,
    help="Default: synthetic 30 s WAV clips.",
)
@click.option(
    "--by",
    type=click.Choice(RequestKind, case_sensitive=False),
    help="Run only this test. Default: both.",
)
@click.option(
    "--seconds",
    type=click.IntRange(min=1),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Duration of each test.",
)
@click.option(
    "--calls",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Calls per test; overrides --seconds.",
)
@click.option(
    "--rps",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Requests per second, sent asynchronously.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Number of synchronous callers, without --rps.",
)
def run_load_tests(
    audio: tuple[Path, ...],
    by: RequestKind | None,
    seconds: int,
    calls: int,
    rps: int,
    concurrency: int,
) -> None:
    settings = Settings.read_environment()
    if not settings.server:
        sys.exit("Set TIMBREL_SERVER to the gateway's HOST:PORT.")
    if not shutil.which("ghz"):
        sys.exit("ghz is missing: go install github.com/bojand/ghz/cmd/ghz@v0.121.0")
    has_failures, planned_count = False, calls or rps * seconds
    for request_kind in [by] if by else RequestKind:
        config = json.loads(Path(__file__).with_name(f"by-{request_kind}.json").read_text())
        config |= build_connection_config(settings) | {"duration": f"{seconds}s"}
        if planned_count:
            config |= {"duration": "0s", "total": planned_count, "rps": rps, "async": rps > 0}
        if concurrency:
            config |= {"concurrency": concurrency, "connections": min(concurrency, 4)}
        requests = (
            build_id_requests() if request_kind == RequestKind.ID else build_audio_requests(audio)
        )
        result = summarise_report(
            run_ghz(config, randomise_requests(requests, list_common_tags())), planned_count
        )
        print(json.dumps({"by": request_kind} | result), flush=True)
        has_failures |= result["unanswered"] > 0
    sys.exit(int(has_failures))


def build_id_requests() -> list[RecommendRequest]:
    with Client() as client:
        # ghz would evaluate an id that contains "{{" as a template.
        usable = (song.id for song in client.songs() if song.feature_ids and "{{" not in song.id)
        ids = list(islice(usable, MAX_IDS))
    if not ids:
        sys.exit("The catalogue has no song with features. Add some and train, or use --by audio.")
    return [RecommendRequest(song_id=song_id) for song_id in ids]


def build_audio_requests(files: list[Path]) -> list[RecommendRequest]:
    with tempfile.TemporaryDirectory() as directory:
        clips = (
            write_song(
                Path(directory, "clip.wav"), STYLES[seed % len(STYLES)], seed=seed, seconds=30
            )
            for seed in range(SYNTHETIC_CLIP_COUNT)
        )
        return [RecommendRequest(audio=path.read_bytes()) for path in files or clips]


def list_common_tags() -> list[str]:
    with Client() as client:
        usable = (tag.name for tag in client.tags() if tag.attribute and "{{" not in tag.name)
        return list(islice(usable, KNOWN_TAG_COUNT))


def randomise_requests(
    requests: list[RecommendRequest], tags: list[str]
) -> Iterator[RecommendRequest]:
    rng = random.Random(0)
    for request in rng.sample(requests, len(requests)):
        request.top_n = rng.randint(3, 10)
        request.similar = rng.choice([0, 0, 0, 10])
        if tags and rng.random() < 0.25:
            request.known_tags.append(rng.choice(tags))
        yield request


def build_connection_config(settings: Settings) -> dict[str, Any]:
    metadata = {"authorization": f"Bearer {settings.token.strip()}"}
    return {
        "host": settings.server,
        "metadata": metadata,
        "reflect-metadata": metadata,
        "insecure": not settings.tls_ca,
        "cacert": "" if settings.tls_ca == "system" else settings.tls_ca,
    }


def run_ghz(config: dict[str, Any], requests: Iterable[RecommendRequest]) -> dict[str, Any]:
    """Return ghz's report, which contains the token: do not print it."""
    # A private directory keeps the token off the command line.
    with tempfile.TemporaryDirectory() as directory:
        data_file, config_file = Path(directory, "requests.json"), Path(directory, "config.json")
        messages = [
            MessageToDict(request, preserving_proto_field_name=True) for request in requests
        ]
        data_file.write_text(json.dumps(messages))
        config_file.write_text(json.dumps(config | {"data-file": str(data_file), "format": "json"}))
        with subprocess.Popen(["ghz", "--config", config_file], stdout=subprocess.PIPE) as process:
            previous_handler = signal.signal(
                signal.SIGINT, lambda signal_number, _: process.send_signal(signal_number)
            )
            output, _ = process.communicate()
            signal.signal(signal.SIGINT, previous_handler)
    if process.returncode:
        sys.exit(f"ghz exited with status {process.returncode}.")
    report: dict[str, Any] = json.loads(output)
    return report


def summarise_report(report: dict[str, Any], planned_count: int) -> dict[str, Any]:
    """Return the JSON summary. Latency covers only OK calls, since rejections would lower it."""
    calls = planned_count if planned_count and report["endReason"] == "normal" else report["count"]
    # A server closes each connection after 30 s, so that clients discover new replicas. gRPC
    # transparently retries a call on a closing connection, and ghz, which counts attempts, reports
    # an Unavailable as well as the OK. With --rps or --calls the call count is known, so the extra
    # attempts are reported as `resent`, and `unanswered` is exact.
    # Old Go clients, such as ghz 0.93 with grpc-go 1.34, fail such a call instead: they need a
    # retry policy for UNAVAILABLE.
    resent = report["count"] - calls
    statuses = Counter(report["statusCodeDistribution"]) - Counter(Unavailable=resent)
    result = {
        "calls": calls,
        "unanswered": calls - statuses["OK"],
        "resent": resent,
        "statuses": statuses,
        "answers_per_second": round(statuses["OK"] / (report["total"] / 1e9), 1),
        "errors": report["errorDistribution"],
    }
    if latencies := [call["latency"] for call in report["details"] if call["status"] == "OK"]:
        milliseconds = np.round(np.percentile(latencies, [50, 99, 100]) / 1e6, 1).tolist()
        result |= zip(["p50_ms", "p99_ms", "max_ms"], milliseconds, strict=True)
    return result


if __name__ == "__main__":
    try:
        run_load_tests()
    except TimbrelError as error:
        sys.exit(f"Error: {error} [{error.reason}]")
