import numpy as np
import pytest

from offkilter.native.matrices import side_by_side


@pytest.mark.parametrize("n_rows", [0, 7, 3001])
@pytest.mark.parametrize("width", [1, 4, 5, 11])
def test_columns_of_any_type_and_stride_are_put_side_by_side(n_rows, width):
    x = np.random.default_rng(0).normal(scale=50, size=(n_rows, width))
    kinds = [np.float64, np.float32, np.int64, ">f8"]
    columns = [x[:, j].astype(kinds[j % 4], copy=j > 0) for j in range(width)]
    np.testing.assert_array_equal(side_by_side(columns, n_rows), np.column_stack(columns))
    assert all(column.flags.writeable for column in columns)
