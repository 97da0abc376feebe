"""A matrix product whose rounding does not depend on the other rows of a small batch."""

import numpy as np

from timbrel.common.core.arrays import Array

MAX_INDEPENDENT_ROWS = 64


def multiply_rows(rows: Array, matrix: Array) -> Array:
    """Return `rows @ matrix`. Up to MAX_INDEPENDENT_ROWS rows each get the bits of a lone row.

    BLAS sums in another order for one row than for several, so concurrent calls that share a batch
    would otherwise change each other's scores.
    """
    product: Array
    if 1 < len(rows) <= MAX_INDEPENDENT_ROWS:
        product = (np.ascontiguousarray(rows)[:, None] @ matrix)[:, 0]
    else:
        product = rows @ matrix
    return product
