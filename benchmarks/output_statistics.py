"""Rewrite the priors' data/outputs.txt: python -m benchmarks.output_statistics

Run it when a profile names a new output. It reads the audio of one fold, and no label.
"""

import numpy as np

from benchmarks.harness import DATA_DIRECTORY, ROOT
from benchmarks.zero_shot import ATTRIBUTES_BY_DATA_SET, TUNING_FOLD, read_rows
from timbrel.common.core.feature_ids import TAG_NAMES, YAMNET_TAGS
from timbrel.common.core.settings import Settings
from timbrel.feature.analysis import analyse_file
from timbrel.model.pretrained import PRETRAINED_DTYPE
from timbrel.model.priors.outputs import compute_log_odds, list_output_locations
from timbrel.model.priors.profile_files import list_output_names

OUTPUT_PATH = ROOT / "services" / "model" / "priors" / "data" / "outputs.txt"
HEADER = """\
# The mean and standard deviation of each output's log odds over music.
# `python -m benchmarks.output_statistics` writes this file.
# output | mean | standard deviation
"""
# A rare class hardly varies in a small sample, which would exaggerate its standardised values.
MIN_DEVIATION = 1.0
MIN_YAMNET_DEVIATION = 1.5


def extract_log_odds():
    """Return each feature id's log odds, (clips, outputs), on the tuning fold."""
    paths = [
        DATA_DIRECTORY / data_set / row["path"]
        for data_set in ATTRIBUTES_BY_DATA_SET
        for row in read_rows(data_set)
        if row["fold"] == TUNING_FOLD
    ]
    settings = Settings.read_environment()
    clips = [analyse_file(path, list(TAG_NAMES), settings) for path in paths]
    return {
        feature_id: compute_log_odds(
            np.array([clip[feature_id] for clip in clips], PRETRAINED_DTYPE)
        )
        for feature_id in TAG_NAMES
    }


def write_statistics():
    log_odds, names, text = extract_log_odds(), list_output_names(), HEADER
    for name, (feature_id, index) in list_output_locations().items():
        if name in names:
            values = log_odds[feature_id][:, index]
            minimum = MIN_YAMNET_DEVIATION if feature_id == YAMNET_TAGS else MIN_DEVIATION
            text += f"{name} | {values.mean():.2f} | {max(values.std(), minimum):.2f}\n"
    OUTPUT_PATH.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_statistics()
