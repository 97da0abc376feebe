"""Real servers for the page's tests, and their synthetic data."""

import csv
import random
from contextlib import contextmanager

from timbrel.app.server import Ports, run_services
from timbrel.common.api.services import SERVICES

READ_TOKEN, ADMIN_TOKEN = "a-read-token-for-tests", "an-admin-token-for-tests"
MARKUP = "</script><img src=x onerror=alert(1)>"
SONGS_PER_STYLE = 6
TOPICS = {
    "techno": ["techno", "rave", "electronic", "club"],
    "ambient": ["ambient", "drone", "electronic", "calm"],
    "metal": ["metal", "riffs", "loud", MARKUP],
    "classical": ["classical", "piano", "baroque", "calm"],
}


@contextmanager
def serve_test_page(settings, services=SERVICES):
    """Run `services` in this process, and yield the page's URL."""
    with run_services(services, settings, Ports(page=0)) as server:
        assert server.ready.wait(60)
        yield f"{'https' if settings.tls_cert else 'http'}://127.0.0.1:{server.page_port}/"


def write_triplets(path):
    """Write taggings in which each synthetic style has its own 12 users. Return `path`."""
    rng = random.Random(0)
    rows = [
        (
            f"{style}-fan-{user_number}",
            f"{style}-{song_number}",
            tag,
            f"The {style} machine {song_number % 2}",
        )
        for style, tags in TOPICS.items()
        for user_number in range(12)
        for song_number in range(1, SONGS_PER_STYLE + 1)
        for tag in tags
        if rng.random() < 0.7
    ]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("user", "song", "tag", "artist"), *rows])
    return path
