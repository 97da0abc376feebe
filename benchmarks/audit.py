"""How many randomly replaced genres the audit finds: python -m benchmarks.audit [--seeds N]

Prints the share of the replaced labels that are among the first 7.5% of the songs.
"""

import argparse
import csv
import random
from itertools import islice
from pathlib import Path
from statistics import mean

from benchmarks.harness import DATA_DIRECTORY, open_temporary_client
from timbrel import Client

REPLACED_FRACTION, INSPECTED_FRACTION = 0.05, 0.075


def measure_recall(client: Client, genres: dict[str, str], seed: int) -> float:
    """`genres` has the true genre of each song of the catalogue, by id."""
    generator, names = random.Random(seed), sorted(set(genres.values()))
    replacements = {
        song_id: generator.choice([name for name in names if name != genres[song_id]])
        for song_id in generator.sample(sorted(genres), round(REPLACED_FRACTION * len(genres)))
    }
    path = Path(client.settings.home, "labels.csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "genre"), *(genres | replacements).items()])
    client.add(path)
    suspects = islice(client.audit_tags(), int(INSPECTED_FRACTION * len(genres)))
    return sum(tag.id in replacements for tag in suspects) / len(replacements)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    with open_temporary_client() as client:
        client.add(DATA_DIRECTORY / "gtzan" / "songs.csv")
        genres = {song.id: song.tags[0].text for song in client.songs()}
        recalls = [
            measure_recall(client, genres, seed) for seed in range(parser.parse_args().seeds)
        ]
    print(f"Mean {mean(recalls):.3f}; by seed: {', '.join(f'{value:.2f}' for value in recalls)}")


if __name__ == "__main__":
    main()
