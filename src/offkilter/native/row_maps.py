"""Maps of rows that give the same bits in any batch, which BLAS does not promise.

A neighbour search knows a training row by a distance of exactly 0.
"""

import numpy as np

from offkilter.native.compiling import kernel

_ROWS_AT_ONCE = 8


@kernel
def add_triangular_product(x: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    """out += x @ lower, for a lower-triangular matrix."""
    width = len(lower)
    for start in range(0, len(x), _ROWS_AT_ONCE):
        rows = range(start, min(start + _ROWS_AT_ONCE, len(x)))
        for j in range(width % 4):
            for i in rows:
                for k in range(j + 1):
                    out[i, k] += x[i, j] * lower[j, k]
        for j in range(width % 4, width, 4):  # four lines at once, for a quarter of the stores
            for i in rows:
                a, b, c, d = x[i, j], x[i, j + 1], x[i, j + 2], x[i, j + 3]
                for k in range(j + 4):
                    first = a * lower[j, k] + b * lower[j + 1, k]
                    out[i, k] += first + (c * lower[j + 2, k] + d * lower[j + 3, k])


@kernel
def interpolate(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> None:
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
