"""The paper's Table 3, on CAL-500's own features: python -m benchmarks.cal500

The distributed file's features appear to be misaligned with its labels by one row, over half its
length. Deleting feature row 485 and label row 232 (counting from 0) raises the ROC-AUC of the
preset `best` from 0.557 to 0.675. That repair is inferred from the data, so the benchmark reports
both versions: as distributed, and realigned.
"""

import csv
from pathlib import Path

import numpy as np
from scipy.io import arff

from benchmarks.harness import DATA_DIRECTORY, open_temporary_client
from timbrel.cli.output import print_table
from timbrel.evaluation.tables import build_report_tables

FEATURE_COUNT = 68
UNMATCHED_FEATURE_ROW, UNMATCHED_LABEL_ROW = 485, 232
ATTRIBUTES = {"Genre": "genre", "Instrument": "instrument", "Song": "song", "Usage": "usage"}
ATTRIBUTES |= {"Vocals": "vocal"}


def get_attribute(label):
    return ATTRIBUTES.get(label.removeprefix("NOT-").replace("_", "-").split("-")[0], "mood")


def load_dataset(*, realigned):
    data, metadata = arff.loadarff(DATA_DIRECTORY / "cal500" / "cal500.arff")
    table = np.array(data.tolist()).astype(float)
    features, truth = table[:, :FEATURE_COUNT], table[:, FEATURE_COUNT:] > 0
    if realigned:
        features = np.delete(features, UNMATCHED_FEATURE_ROW, axis=0)
        truth = np.delete(truth, UNMATCHED_LABEL_ROW, axis=0)
    return features, truth, np.array(metadata.names()[FEATURE_COUNT:])


def evaluate_features(features, truth, labels):
    attributes = sorted(set(map(get_attribute, labels)))
    with open_temporary_client() as client:
        directory = Path(client.settings.home)
        (directory / "vocabulary.csv").write_text("tag,attribute\n,song\n")
        client.set_vocabulary(directory / "vocabulary.csv")
        with (directory / "songs.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *attributes])
            for song_id, label_mask in enumerate(truth):
                cells = (
                    "; ".join(
                        label for label in labels[label_mask] if get_attribute(label) == attribute
                    )
                    for attribute in attributes
                )
                writer.writerow([song_id, *cells])
        np.save(directory / "features.npy", features)
        client.add(
            directory / "songs.csv", vectors=directory / "features.npy", feature_id="marsyas"
        )
        return client.evaluate()


if __name__ == "__main__":
    for realigned in (False, True):
        print("Realigned" if realigned else "As distributed")
        for table in build_report_tables(evaluate_features(*load_dataset(realigned=realigned)))[:3]:
            print_table(table.headings, table.rows)
