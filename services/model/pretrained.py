"""The column layout of a song's pretrained tag probabilities."""

from collections.abc import Mapping

import numpy as np

from timbrel.common.core.arrays import Array, decode_vector
from timbrel.common.core.feature_ids import TAG_NAMES

PRETRAINED_DTYPE = np.dtype("<f2")
# The layout of every encoder's outputs: each feature id's column count.
PRETRAINED_SIZES = {feature_id: len(names) for feature_id, names in TAG_NAMES.items()}


def concatenate_pretrained_outputs(
    vectors: Mapping[str, bytes], pretrained_sizes: Mapping[str, int]
) -> Array:
    """Return one song's outputs in the order of `pretrained_sizes`, with zeros for missing ones.

    Both arguments are keyed by feature id.
    """
    blocks = (vectors.get(name) or bytes(4 * size) for name, size in pretrained_sizes.items())
    return decode_vector(b"".join(blocks)).astype(PRETRAINED_DTYPE)
