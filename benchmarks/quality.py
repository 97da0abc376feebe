"""Tagging quality after training: python -m benchmarks.quality OUTPUT_DIRECTORY [DATA_SET...]

Each fold is tagged by a model of the other folds, with the data set's tags as the vocabulary. The
pooled recommendations are scored, and written as JSON Lines for any other scorer to read.
"""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import DATA_DIRECTORY, open_temporary_client
from benchmarks.zero_shot import ATTRIBUTES_BY_DATA_SET, MIN_TAG_SONGS, list_row_tags, read_rows
from timbrel.common.api.json_format import convert_recommendation_to_dict
from timbrel.vocabulary.spelling import compute_tag_key

# The preset and the number of training songs of each run. None is all songs of the other folds.
DEFAULT_RUNS = [("best", None)]
RUNS_BY_DATA_SET = {
    "panda4q": [("best", None), ("best", 25), ("best", 50), ("best", 100), ("paper", None)]
}


def write_table(client, name, rows):
    path = Path(client.settings.home, name)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def add_rows(client, data_set, rows, attributes):
    """Add `rows` with their tags of `attributes` only."""
    columns = ["id", "artist", *attributes]
    cells = [[DATA_DIRECTORY / data_set / row["path"], *map(row.get, columns)] for row in rows]
    client.add(write_table(client, "songs.csv", [["path", *columns], *cells]))


def recommend_held_out_rows(client, data_set, rows, preset, training_size):
    """Return a response for each of `rows`, from a model that has none of its fold's songs."""
    attributes, responses = ATTRIBUTES_BY_DATA_SET[data_set], {}
    for fold in sorted({row["fold"] for row in rows}):
        held_out_rows = [row for row in rows if row["fold"] == fold]
        other_rows = [row for row in rows if row["fold"] != fold]
        indices = np.random.default_rng([0, int(fold)]).permutation(len(other_rows))
        training_rows = [other_rows[index] for index in indices[:training_size]]
        add_rows(client, data_set, training_rows, attributes)
        client.train(preset)
        # A song gets the same response by id as by audio, and this way is analysed only once.
        add_rows(client, data_set, held_out_rows, ())
        for row in held_out_rows:
            response = client.recommend_by_id(row["id"], attributes=attributes, all=True)
            responses[row["id"]] = {"source": row["path"]} | convert_recommendation_to_dict(
                response
            )
        client.remove(*(row["id"] for row in training_rows + held_out_rows))
    return [responses[row["id"]] for row in rows]


def format_measures(rows, responses, attributes):
    song_tags = [
        {(attribute, compute_tag_key(name)) for attribute, name in list_row_tags(row, attributes)}
        for row in rows
    ]
    song_scores = [
        {
            (attribute["name"], compute_tag_key(tag["name"])): tag["score"]
            for attribute in response["attributes"]
            for tag in attribute["tags"]
        }
        for response in responses
    ]
    counts = Counter(tag for tags in song_tags for tag in tags)
    tags = sorted(counts)
    truth = np.array([[tag in song for tag in tags] for song in song_tags])
    scores = np.array([[song.get(tag, 0.0) for tag in tags] for song in song_scores])
    is_scored = truth.sum(axis=0) >= MIN_TAG_SONGS
    measures = [
        f"AP {average_precision_score(truth[:, is_scored], scores[:, is_scored]):.3f}",
        f"ROC-AUC {roc_auc_score(truth[:, is_scored], scores[:, is_scored]):.3f}",
    ]
    for attribute in attributes:
        columns = np.flatnonzero(is_scored & [tag[0] == attribute for tag in tags])
        is_correct = truth[np.arange(len(rows)), columns[scores[:, columns].argmax(axis=1)]]
        measures.append(f"first {attribute} right {is_correct.mean():.3f}")
    for level in (0.3, 0.5, 0.7):
        if (in_bin := np.abs(scores - level) < 0.05).any():
            measures.append(f"about {level}: {truth[in_bin].mean():.2f} of {in_bin.sum()}")
    return ", ".join(measures)


def report_data_set(data_set, output_directory):
    rows, attributes = read_rows(data_set), ATTRIBUTES_BY_DATA_SET[data_set]
    tags = sorted({tag for row in rows for tag in list_row_tags(row, attributes)})
    with open_temporary_client() as client:
        client.set_vocabulary(write_table(client, "tags.csv", [("attribute", "tag"), *tags]))
        for preset, training_size in RUNS_BY_DATA_SET.get(data_set, DEFAULT_RUNS):
            responses = recommend_held_out_rows(client, data_set, rows, preset, training_size)
            name = f"{data_set}-{preset}-{training_size or 'all'}"
            lines = (json.dumps(response) + "\n" for response in responses)
            (output_directory / f"{name}.jsonl").write_text("".join(lines))
            print(f"{name}: {format_measures(rows, responses, attributes)}", flush=True)


def run_benchmark(output_directory, data_sets):
    output_directory.mkdir(parents=True, exist_ok=True)
    for data_set in data_sets or ATTRIBUTES_BY_DATA_SET:
        report_data_set(data_set, output_directory)


if __name__ == "__main__":
    run_benchmark(Path(sys.argv[1]), sys.argv[2:])
