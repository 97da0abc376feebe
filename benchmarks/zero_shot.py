"""Tagging quality with no labelled song: python -m benchmarks.zero_shot

Each data set's tags are applied as a vocabulary to an empty catalogue, and its files are tagged.
"""

import csv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.harness import DATA_DIRECTORY, open_temporary_client
from timbrel.vocabulary.spelling import compute_tag_key

ATTRIBUTES_BY_DATA_SET = {
    "irmas": ("instrument",),
    "gtzan": ("genre",),
    "panda4q": ("genre", "mood"),
}
# The priors' statistics and constants come from this fold.
TUNING_FOLD = "0"
MIN_TAG_SONGS = 10
SPOKEN_GENRE = ("genre", "comedy/spoken")


def read_rows(data_set):
    with (DATA_DIRECTORY / data_set / "songs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def list_row_tags(row, attributes):
    return [
        (attribute, name.strip())
        for attribute in attributes
        for name in row[attribute].split(";")
        if name.strip()
    ]


def recommend_rows(data_set, rows, tags):
    """Return each row's scores by (attribute, tag key), with `tags` as the vocabulary."""
    with open_temporary_client() as client:
        if tags:
            path = Path(client.settings.home, "vocabulary.csv")
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([("attribute", "tag"), *tags])
            client.set_vocabulary(path)

        def recommend_row(row):
            response = client.recommend(DATA_DIRECTORY / data_set / row["path"], all=True)
            return {
                (attribute.name, compute_tag_key(tag.name)): tag.score
                for attribute in response.attributes
                for tag in attribute.tags
            }

        with ThreadPoolExecutor(client.settings.workers) as executor:
            return list(executor.map(recommend_row, rows))


def is_tagged_as_speech(scores):
    first_genre = max((tag for tag in scores if tag[0] == "genre"), key=scores.get)
    return first_genre[1] == compute_tag_key("spoken word")


def report_data_set(data_set, attributes):
    rows = read_rows(data_set)
    row_tags = [list_row_tags(row, attributes) for row in rows]
    song_counts = Counter(tag for tags in row_tags for tag in tags)
    row_scores = recommend_rows(data_set, rows, sorted(song_counts))

    scored_tags = [tag for tag, count in song_counts.items() if count >= MIN_TAG_SONGS]
    keys = [(attribute, compute_tag_key(name)) for attribute, name in scored_tags]
    truth = np.array([[tag in tags for tag in scored_tags] for tags in row_tags])
    scores = np.array([[song.get(key, 0.0) for key in keys] for song in row_scores])
    is_held_out = np.array([row["fold"] != TUNING_FOLD for row in rows])
    held_out = np.ix_(is_held_out, truth[is_held_out].any(axis=0))
    print(
        f"{data_set}: AP {average_precision_score(truth, scores):.3f} over {len(keys)} tags, "
        f"{average_precision_score(truth[held_out], scores[held_out]):.3f} "
        f"without fold {TUNING_FOLD}"
    )
    for attribute in attributes:
        columns = [index for index, tag in enumerate(scored_tags) if tag[0] == attribute]
        is_correct = truth[:, columns][np.arange(len(rows)), scores[:, columns].argmax(axis=1)]
        print(f"{data_set}: first {attribute} right {is_correct.mean():.3f}")
    music_scores = [
        song for song, tags in zip(row_scores, row_tags, strict=True) if SPOKEN_GENRE not in tags
    ]
    report_speech(data_set, music_scores)


def report_speech(data_set, row_scores):
    speech_count = sum(map(is_tagged_as_speech, row_scores))
    print(f"{data_set}: spoken word first in {speech_count} of {len(row_scores)}", flush=True)


def run_benchmark():
    report_speech("speech", recommend_rows("speech", read_rows("speech"), []))
    for data_set, attributes in ATTRIBUTES_BY_DATA_SET.items():
        report_data_set(data_set, attributes)


if __name__ == "__main__":
    run_benchmark()
