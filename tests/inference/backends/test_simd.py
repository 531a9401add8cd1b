"""The SIMD operations, against NumPy."""

import numpy as np
import pytest
from numba import njit

from bayes_wordiff.inference.backends.simd import SIMD_WIDTH, allocate_table, exp, expm1, load, log, store, view_array


@pytest.mark.parametrize(("dtype", "limit", "rtol"), [(np.float64, 299, 1e-13), (np.float32, 39, 3e-6)])
def test_exp_expm1_and_log_match_numpy(dtype, limit, rtol):
    @njit
    def apply_functions(table):
        exp_values, expm1_values, log_values = np.empty_like(table), np.empty_like(table), np.empty_like(table)
        for row in range(len(table)):
            store(exp_values, row, exp(load(table, row)))
            store(expm1_values, row, expm1(load(table, row)))
            store(log_values, row, log(load(exp_values, row)))
        return exp_values, expm1_values, log_values

    arguments = np.r_[np.linspace(-limit, limit, 3500), np.linspace(-1, 1, 3500) ** 3]
    table = arguments.reshape(-1, SIMD_WIDTH).astype(dtype)
    exp_values, expm1_values, log_values = apply_functions(table)
    np.testing.assert_allclose(exp_values, np.exp(table), rtol=rtol)
    np.testing.assert_allclose(expm1_values, np.expm1(table), rtol=rtol)
    np.testing.assert_allclose(log_values, np.log(exp_values), rtol=rtol / 10, atol=rtol / 1000)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_view_array_writes_to_the_rows_of_an_aligned_table(dtype):
    @njit
    def copy_through_view(source):
        table = allocate_table(len(source), source.dtype)
        view = view_array(table, len(source), load(source, 0))
        for row in range(len(view)):
            view[row] = load(source, row)
        return table

    for row_count in range(1, 10):
        source = np.arange(row_count * SIMD_WIDTH, dtype=dtype).reshape(row_count, SIMD_WIDTH)
        table = copy_through_view(source)
        np.testing.assert_array_equal(table, source)
        assert table.ctypes.data % 64 == 0
