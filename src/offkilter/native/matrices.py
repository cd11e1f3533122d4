"""Quick ways to assemble, standardise and screen a matrix."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.compiling import kernel

LARGEST_NUMBER = 1e150  # its square is still a float
_LARGEST_SQUARE = LARGEST_NUMBER**2


def all_finite(x: np.ndarray) -> bool:
    """True if every value is an ordinary number. One dot product is the quickest look."""
    return float(np.vdot(x, x)) < _LARGEST_SQUARE


def side_by_side(columns: list[np.ndarray], n_rows: int) -> Floats:
    """The columns as a C-ordered matrix, in half the time of NumPy's copy and transposition."""
    out = np.empty((n_rows, len(columns)))
    if len(columns) < 4 or n_rows < 2048:  # not worth compiling for
        for position, column in enumerate(columns):
            out[:, position] = column
        return out
    columns = [np.ascontiguousarray(column, np.float64).view() for column in columns]
    for column in columns:
        column.flags.writeable = False  # or each mix of flags would be compiled
    for first in (*range(0, len(columns) - 4, 4), len(columns) - 4):
        _place_four(tuple(columns[first : first + 4]), first, out)
    return out


@kernel
def _place_four(columns: tuple[Floats, ...], first: int, out: Floats) -> None:
    a, b, c, d = columns
    for i in range(len(out)):
        row = out[i, first:]
        row[0], row[1], row[2], row[3] = a[i], b[i], c[i], d[i]


def standardised(x: Floats, centre: Floats, factor: Floats) -> Floats:
    """(x - centre) * factor. NumPy's broadcasting is slow on short rows."""
    out = np.empty(x.shape)
    _standardise(x, centre, factor, out)
    return out


@kernel
def _standardise(x: Floats, centre: Floats, factor: Floats, out: Floats) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = (x[i, j] - centre[j]) * factor[j]


def rows_with_blanks(x: Floats) -> Ints:
    with np.errstate(all="ignore"):
        return np.flatnonzero(np.isnan(x @ np.ones(x.shape[1])))
