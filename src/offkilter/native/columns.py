"""One-pass summaries of a matrix's columns, blanks aside. NumPy is slow down short rows."""

import numpy as np

from offkilter.arrays import Floats
from offkilter.native.compiling import summing_kernel

_LONG_ROW = 512


def ranges(x: Floats) -> tuple[Floats, Floats, float]:
    """Each column's least and greatest value, and a checksum that is NaN if any is blank."""
    p = x.shape[1]
    # Short rows side by side make one that vectorises.
    repeat = max(1, min(len(x) // 64, _LONG_ROW // max(p, 1)))
    bounds, whole = np.empty((2, repeat * p)), len(x) // repeat * repeat
    bounds[0], bounds[1] = np.inf, -np.inf
    checksum = _widen(x[:whole].reshape(whole // repeat, repeat * p), bounds)
    checksum += _widen(x[whole:], bounds)
    low, high = bounds.reshape(2, repeat, p)
    return low.min(axis=0), high.max(axis=0), checksum


@summing_kernel
def _widen(x: Floats, bounds: Floats) -> float:
    """Takes four rows at a time, for a quarter of the traffic on the bounds."""
    low, high, checksum, last = bounds[0], bounds[1], 0.0, len(x) - 1
    for i in range(0, len(x), 4):
        rows = x[i], x[min(i + 1, last)], x[min(i + 2, last)], x[min(i + 3, last)]
        total = 0.0
        for j in range(x.shape[1]):
            a, b, c, d = rows[0][j], rows[1][j], rows[2][j], rows[3][j]
            low[j] = _less(d, _less(c, _less(b, _less(a, low[j]))))
            high[j] = _more(d, _more(c, _more(b, _more(a, high[j]))))
            total += (a + b) + (c + d)
        checksum += total * (i + 1)
    return checksum


@summing_kernel
def _less(value: float, bound: float) -> float:
    return value if value < bound else bound


@summing_kernel
def _more(value: float, bound: float) -> float:
    return value if value > bound else bound


def means_and_spreads(x: Floats) -> tuple[Floats, Floats]:
    """Standard deviations have divisor n, and are exactly 0 for a constant or empty column."""
    out = np.zeros((4, x.shape[1]))
    _means_and_spreads(x, out)
    return out[0], out[1]


@summing_kernel
def _means_and_spreads(x: Floats, out: Floats) -> None:
    """Sums are taken about each column's first value, so that an offset costs no precision."""
    total, squares, count, origin = out[0], out[1], out[2], out[3]
    for j in range(x.shape[1]):
        for i in range(x.shape[0]):
            if x[i, j] == x[i, j]:
                origin[j] = x[i, j]
                break
    for i in range(x.shape[0]):
        row = x[i]
        for j in range(x.shape[1]):
            seen = row[j] == row[j]
            step = row[j] - origin[j] if seen else 0.0
            total[j] += step
            squares[j] += step * step
            count[j] += 1.0 if seen else 0.0
    for j in range(x.shape[1]):
        shift = total[j] / max(count[j], 1.0)
        total[j] = origin[j] + shift
        squares[j] = max(squares[j] / max(count[j], 1.0) - shift * shift, 0.0) ** 0.5
