"""The pretrained outputs that profiles refer to, and the statistics that standardise them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from timbrel.common.core.arrays import Array
from timbrel.common.core.feature_ids import MSD_TAGS, MTT_TAGS, TAG_NAMES, YAMNET_TAGS

# The feature id of each prefix in the data files.
ENCODER_PREFIXES = {"msd": MSD_TAGS, "mtt": MTT_TAGS, "yam": YAMNET_TAGS}
# Added to both terms of the odds, since a lower probability carries no information.
_ODDS_FLOOR = np.float32(1e-4)


@dataclass(frozen=True)
class OutputTable:
    """One column for each line of `data/outputs.txt`."""

    columns: dict[str, int]  # by name, such as "mtt:slow"
    locations: list[tuple[str, int]]  # the feature id, and the index in its vector
    means: Array  # of `compute_log_odds` over music
    deviations: Array


def compute_log_odds(outputs: Array) -> Array:
    """Return the float32 log odds of the probabilities in `outputs`, which may be 0 or 1."""
    probabilities = outputs.astype(np.float32).clip(0, 1)
    log_odds: Array = np.log((probabilities + _ODDS_FLOOR) / (1 + _ODDS_FLOOR - probabilities))
    return log_odds


def read_data_lines(name: str) -> Iterator[str]:
    """Yield the lines of `data/{name}.txt`, without comments."""
    text = (files(__package__) / "data" / f"{name}.txt").read_text(encoding="utf-8")
    return (line for line in text.splitlines() if line and not line.startswith("#"))


def list_output_locations() -> dict[str, tuple[str, int]]:
    """Return each output's feature id and index, by prefix and name up to the first comma."""
    return {
        f"{prefix}:{name.partition(',')[0]}": (feature_id, index)
        for prefix, feature_id in ENCODER_PREFIXES.items()
        for index, name in enumerate(TAG_NAMES[feature_id])
    }


@cache
def load_output_table() -> OutputTable:
    rows = (line.split(" | ") for line in read_data_lines("outputs"))
    names, means, deviations = zip(*rows, strict=True)
    locations = list_output_locations()
    return OutputTable(
        columns={name: column for column, name in enumerate(names)},
        locations=[locations[name] for name in names],
        means=np.array(means, np.float32),
        deviations=np.array(deviations, np.float32),
    )
