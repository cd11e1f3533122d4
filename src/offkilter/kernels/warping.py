"""Maps of rows that give the same bits in any batch, which BLAS does not promise.

A neighbour search knows a training row by a distance of exactly 0.
"""

import numpy as np

from offkilter.kernels.compiling import kernel

_ROWS_AT_ONCE = 8


@kernel
def add_triangular_product(x: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    """out += x @ lower, for a lower-triangular matrix."""
    for start in range(0, len(x), _ROWS_AT_ONCE):
        for j in range(len(lower)):
            for i in range(start, min(start + _ROWS_AT_ONCE, len(x))):
                value = x[i, j]
                for k in range(j + 1):
                    out[i, k] += value * lower[j, k]


@kernel
def bend(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> None:
    """Map column j in place along the line through `knots[j]` and `values[j]`, which goes on
    with slope 1 beyond both ends. Knots may repeat, and further columns are left alone."""
    last = knots.shape[1] - 1
    for i in range(len(x)):
        for j in range(len(knots)):
            cell, n_below = x[i, j], 0
            for k in range(last + 1):
                n_below += knots[j, k] <= cell
            k, slope = max(n_below - 1, 0), 1.0
            if 0 < n_below <= last:
                slope = (values[j, k + 1] - values[j, k]) / (knots[j, k + 1] - knots[j, k])
            x[i, j] = values[j, k] + slope * (cell - knots[j, k])
