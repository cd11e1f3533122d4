"""The compiled loop behind every kernel value: inner products in registers, finished in cache.

Each kernel is a function of an inner product plus two offsets, one for each row. The left row is
(stretch |x - origin|^2, x - origin). The right ones arrive in panels of `LANES` rows: a line of
their offsets, a line of ones to meet the left offset, and a line for each column.
"""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from offkilter.native.compiling import summing_kernel
from offkilter.native.vectors import LANES, add_products, load, multiply, store

# What is done to an inner product t: t^degree, 2^t for t <= 0, or tanh(t ln(2) / 2).
POWER, EXPONENTIAL, TANH = range(3)
LEAST_EXPONENT = -900.0

_GROUP = 6  # 6 x 8 running sums fill twelve of AVX2's sixteen registers
_BLOCK = 8 * _GROUP
_TILE = 32 * LANES

# (2^r - 1) / r on [-1/2, 1/2]. It gives 2^r to 4e-14, and exactly at 0.
_EXP2_SERIES = tuple(
    Chebyshev.interpolate(lambda r: np.log(2) * exprel(r * np.log(2)), 8, domain=[-0.5, 0.5])
    .convert(kind=Polynomial)
    .coef.tolist()
)
_EXPONENT_BIAS = 2.0**52 + 1023  # 2^52 puts a whole number in the lowest bits


@summing_kernel
def _multiply(
    left: np.ndarray, row: int, lines: np.ndarray, first: int, width: int, tile: np.ndarray
) -> None:
    """Fill the tile from left[row : row + _GROUP] and the panels that start at lines[first].

    The vectors are explicit: with 20 columns BLAS takes 1.3 ns a product, and this takes 1.0.
    """
    count = left.shape[1]
    for at in range(0, width, LANES):
        s = load(lines, first, 0)
        sums = add_products((s, s, s, s, s, s), left, (row, 0), lines, (first + 1, 0), count)
        for i in range(_GROUP):
            store(tile, i, at, sums[i])
        first += count + 1


@summing_kernel
def _exp2(t: float) -> float:
    """2^t for t in [LEAST_EXPONENT, 0]. numba's own exp is a call, which stops vectorisation."""
    whole = np.rint(t)
    r = t - whole
    whole = min(abs(whole), -LEAST_EXPONENT)
    r2 = r * r
    c1, c2, c3, c4, c5, c6, c7, c8, c9 = _EXP2_SERIES
    series = ((c9 * r + c8) * r2 + (c7 * r + c6)) * r2 + (c5 * r + c4)
    series = (series * r2 + (c3 * r + c2)) * r2 + (c1 * r + 1.0)
    power = np.float64(_EXPONENT_BIAS - whole).view(np.int64) << 52
    return series * np.int64(power).view(np.float64)


@summing_kernel
def _finish(
    finish: int, degree: int, tile: np.ndarray, weights: np.ndarray, sums: np.ndarray
) -> None:
    """Turn inner products into kernel values in place, and add up each line with weights."""
    for i in range(len(sums)):
        total = 0.0
        if finish == EXPONENTIAL:
            for j in range(len(weights)):
                value = tile[i, j] = _exp2(tile[i, j])
                total += weights[j] * value
        elif finish == TANH:
            for j in range(len(weights)):
                small = _exp2(-abs(tile[i, j]))
                value = tile[i, j] = np.copysign((1.0 - small) / (1.0 + small), tile[i, j])
                total += weights[j] * value
        else:
            for j in range(0, len(weights), LANES):
                power = base = load(tile, i, j)
                for _ in range(degree - 1):
                    power = multiply(power, base)
                store(tile, i, j, power)
            for j in range(len(weights)):
                total += weights[j] * tile[i, j]
        sums[i] += total


@summing_kernel
def accumulate(
    finish: int,
    degree: int,
    x: np.ndarray,
    origin: np.ndarray,
    stretch: float,
    panels: np.ndarray,
    weights: np.ndarray,
    left: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    matrix: np.ndarray,
) -> None:
    """Add sum_j weights[j] k(x_i, j) to sums[i], and fill `matrix` with k unless it has no rows."""
    (n_rows, n_columns), lines = x.shape, panels.reshape(-1, LANES)
    for first in range(0, n_rows, _BLOCK):
        height = min(_BLOCK, n_rows - first)
        for i in range(height):
            row, extended, square = x[first + i], left[i], 0.0
            for k in range(n_columns):
                moved = extended[k + 1] = row[k] - origin[k]
                square += moved * moved
            extended[0] = stretch * square
        for start in range(0, len(weights), _TILE):
            part = weights[start : start + _TILE]
            for group in range(0, height, _GROUP):
                _multiply(left, group, lines, start // LANES * (n_columns + 2), len(part), tile)
                top, bottom = first + group, min(first + group + _GROUP, n_rows)
                _finish(finish, degree, tile, part, sums[top:bottom])
                for i in range(top, min(bottom, len(matrix))):
                    line, kept = tile[i - top], matrix[i, start:]
                    for j in range(len(part)):
                        kept[j] = line[j]


def scratch(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The `left` and `tile` that `accumulate` works in."""
    return np.zeros((_BLOCK, n_columns + 1)), np.empty((_GROUP, _TILE))
