"""A sparse binary matrix for counting. Importing SciPy's takes longer than most commands."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from timbrel.common.core.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class BinaryMatrix:
    """The distinct coordinates of the ones, as int32, in row-major order."""

    rows: Array
    columns: Array
    shape: tuple[int, int]

    @classmethod
    def convert_coordinates(cls, rows: Array, columns: Array, shape: tuple[int, int]) -> Self:
        """The coordinates may repeat, and be in any order."""
        keys = rows.astype(np.int64) << 32 | columns
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32), shape)

    def count_columns(self) -> Array:
        return np.bincount(self.columns, minlength=self.shape[1])

    def find_rows(self, column_mask: Array) -> Array:
        """Return whether each row has a one in a column of `column_mask`."""
        row_mask = np.zeros(self.shape[0], bool)
        row_mask[self.rows[column_mask[self.columns]]] = True
        return row_mask

    def map_columns(self, targets: Array, column_count: int) -> Self:
        """Move column i to `targets[i]`, merging those that collide. A target of -1 drops it."""
        columns = targets[self.columns]
        is_kept = columns >= 0
        shape = self.shape[0], column_count
        return self.convert_coordinates(self.rows[is_kept], columns[is_kept], shape)

    def select_rows(self, row_mask: Array) -> BinaryMatrix:
        is_kept, new_rows = row_mask[self.rows], row_mask.cumsum(dtype=np.int32) - 1
        shape = int(row_mask.sum()), self.shape[1]
        return BinaryMatrix(new_rows[self.rows[is_kept]], self.columns[is_kept], shape)

    def append_rows(self, other: BinaryMatrix) -> BinaryMatrix:
        """Return both matrices' rows. `other` may have more columns."""
        rows = np.append(self.rows, other.rows + self.shape[0])
        shape = self.shape[0] + other.shape[0], other.shape[1]
        return BinaryMatrix(rows, np.append(self.columns, other.columns), shape)

    def convert_to_csr(self) -> csr_array:
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self.rows), bool), (self.rows, self.columns)), self.shape)
