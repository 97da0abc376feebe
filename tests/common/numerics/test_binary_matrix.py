import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from timbrel.common.numerics.binary_matrix import BinaryMatrix


def convert_to_dense(matrix):
    return matrix.convert_to_csr().toarray()


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=0)), st.integers(0, 99))
def test_binary_matrix_matches_a_dense_array(dense, seed):
    rng, (row_count, column_count) = np.random.default_rng(seed), dense.shape
    repeated = np.tile(np.nonzero(dense), 2)[:, ::-1]
    matrix = BinaryMatrix.convert_coordinates(*repeated, dense.shape)
    assert np.array_equal((matrix.rows, matrix.columns), np.nonzero(dense))
    assert np.array_equal(matrix.count_columns(), dense.sum(axis=0))

    column_mask, row_mask = rng.random(column_count) < 0.5, rng.random(row_count) < 0.5
    assert np.array_equal(matrix.find_rows(column_mask), dense @ column_mask)
    stacked = matrix.select_rows(row_mask).append_rows(matrix)
    assert np.array_equal(convert_to_dense(stacked), np.vstack([dense[row_mask], dense]))

    targets = rng.integers(-1, 3, column_count)
    mapped, expected = matrix.map_columns(targets, 3), dense @ (targets[:, None] == np.arange(3))
    assert np.array_equal((mapped.rows, mapped.columns), np.nonzero(expected))
