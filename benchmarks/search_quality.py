"""Precision at 10 on `gtzan` and `irmas`, with no labels: python -m benchmarks.search_quality

Both sets are in one catalogue. A clip of the other set has no label for a query's rule, so the
first ten hits from the rule's set are judged. A missing hit counts as irrelevant.
"""

import argparse
import csv
from pathlib import Path
from statistics import mean

from benchmarks import search_queries
from benchmarks.harness import DATA_DIRECTORY, open_temporary_client
from timbrel import Client

DATA_SETS = "gtzan", "irmas"
RANK = 10


def measure_precisions(client, queries):
    labels = {}
    for name in DATA_SETS:
        with (DATA_DIRECTORY / name / "songs.csv").open(encoding="utf-8") as file:
            labels[name] = {Path(row["path"]).name: row for row in csv.DictReader(file)}
    for text, (name, is_relevant) in queries.items():
        response = client.search_songs(text, limit=None)
        assert not response.parsed_query.names, f"{text!r} matched an artist or a title"
        file_names = (Path(hit.id).name for hit in response.hits)
        rows = [labels[name][file_name] for file_name in file_names if file_name in labels[name]]
        precision = sum(map(is_relevant, rows[:RANK])) / RANK
        parsed_query = response.parsed_query
        print(
            f"{precision:.1f} {text!r}: {', '.join(parsed_query.conditions)}; {len(rows)} hits; "
            f"ignored {parsed_query.ignored_words}"
        )
        yield precision


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--added", action="store_true", help="TIMBREL_HOME has both sets' audio.")
    parser.add_argument(
        "--sets", nargs="+", default=["FINAL_QUERIES"], help="Of search_queries.py."
    )
    arguments = parser.parse_args()
    with Client() if arguments.added else open_temporary_client() as client:
        if not arguments.added:
            client.add(*(DATA_DIRECTORY / name / "audio" for name in DATA_SETS))
        for name in arguments.sets:
            precisions = list(measure_precisions(client, getattr(search_queries, name)))
            print(f"{name}: {mean(precisions):.3f} over {len(precisions)} queries")


if __name__ == "__main__":
    main()
