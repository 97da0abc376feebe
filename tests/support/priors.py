"""Synthetic pretrained outputs for the tests of the priors."""

import numpy as np

from timbrel.common.numerics.logistic import compute_sigmoid
from timbrel.model.pretrained import PRETRAINED_DTYPE, PRETRAINED_SIZES
from timbrel.model.priors.outputs import load_output_table


def make_outputs(probabilities=None, *, sizes=PRETRAINED_SIZES, absent=()):
    """Return one average song, (1, columns), with `probabilities` by name, such as "mtt:slow".

    The blocks of the feature ids in `absent` are zeros.
    """
    table = load_output_table()
    blocks = {name: np.zeros(size) for name, size in PRETRAINED_SIZES.items()}
    for name, column in table.columns.items():
        feature_id, index = table.locations[column]
        if feature_id not in absent:
            average = compute_sigmoid(table.means[column])
            blocks[feature_id][index] = (probabilities or {}).get(name, average)
    columns = [blocks.get(name, np.ones(size)) for name, size in sizes.items()]
    return np.concatenate(columns)[None].astype(PRETRAINED_DTYPE)
