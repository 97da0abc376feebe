"""Small catalogues whose songs are vectors, so that tests need no audio."""

import csv
from pathlib import Path

import numpy as np

from timbrel import Client
from timbrel.common.core.settings import Settings

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"
FEATURE_ID = "toy"
GENRES = ("jazz", "metal", "folk", "techno")
MOODS = ("calm", "angry")
CENTRES = 3 * np.eye(4, 8)


def make_vector(genre, seed=0):
    noise = np.random.default_rng(seed).normal(size=8)
    return (CENTRES[GENRES.index(genre)] + noise).astype(np.float32)


def make_toy_songs(count):
    """Song i has the genre i % 4, which decides its mood too."""
    return [
        {
            "id": f"song-{number:03}",
            "artist": f"artist {number // 3}",
            "genre": GENRES[number % 4],
            "mood": MOODS[number % 2],
            "vector": make_vector(GENRES[number % 4], seed=1000 + number),
        }
        for number in range(count)
    ]


def write_manifest(directory, songs, name="songs"):
    """Write the songs' columns, and their vectors beside them if they have any."""
    path = directory / f"{name}.csv"
    columns = dict.fromkeys(column for song in songs for column in song if column != "vector")
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(songs)
    if "vector" in songs[0]:
        np.save(path.with_suffix(".npy"), np.array([song["vector"] for song in songs]))
    return path


def add_songs(client, directory, songs):
    path = write_manifest(directory, songs)
    if "vector" not in songs[0]:
        return client.add(path)
    return client.add(path, vectors=path.with_suffix(".npy"), feature_id=FEATURE_ID)


def create_trained_home(directory, songs):
    with Client(settings=make_settings(directory)) as client:
        add_songs(client, directory, songs)
        client.train()
    return directory / "home"


def list_tag_names(response, attribute):
    return [
        tag.name
        for result in response.attributes
        if result.name == attribute
        for tag in result.tags
    ]


def get_counts(report):
    return report.added, report.updated, report.unchanged, report.failed


def make_settings(directory, **changes):
    weights_settings = Settings.read_environment().weights_settings
    return Settings(**{"home": str(directory / "home")} | weights_settings | changes)
