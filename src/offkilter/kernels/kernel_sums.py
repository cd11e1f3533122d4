"""The compiled loop behind every kernel value: inner products in registers, finished in cache.

Each kernel is a function of an inner product plus two offsets, one for each row. A row carries its
offset as a last column: the left one is (x - origin, stretch |x - origin|^2). The right ones arrive
in panels of `LANES` rows, column by column.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import exprel

from offkilter.kernels.compiling import summing_kernel

# What is done to an inner product t: t^degree, 2^t for t <= 0, or tanh(t ln(2) / 2).
POWER, EXPONENTIAL, TANH = range(3)
LANES = 8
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


@intrinsic
def _multiply(typing: Any, left: Any, row: Any, panels: Any, panel: Any, tile: Any, at: Any) -> Any:
    """Set tile[:, at : at + LANES] from left[row : row + _GROUP] and panels[panel].

    The vectors are explicit: with 20 columns BLAS took 1.3 ns a product, and this takes 1.0.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, panels, tile = (
            context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 2, 4)
        )
        row, panel, at = arguments[1::2]
        vector = ir.VectorType(ir.DoubleType(), LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        depth = builder.extract_value(left.shape, 1)

        def cell(array: Any, line: Any, width: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(line, width), column)])

        def factors(column: Any) -> list[tuple[Any, Any]]:
            """For each left row, its value in every lane beside the panel's values."""
            line = builder.add(builder.mul(panel, depth), column)
            start = cell(panels, line, row.type(LANES), row.type(0))
            right = builder.load(builder.bitcast(start, vector.as_pointer()), align=8)
            pairs = []
            for i in range(_GROUP):
                value = builder.load(cell(left, builder.add(row, row.type(i)), depth, column))
                lanes = builder.insert_element(vector(None), value, row.type(0))
                pairs.append((builder.shuffle_vector(lanes, lanes, first_lane), right))
            return pairs

        last = builder.sub(depth, row.type(1))
        sums = [cgutils.alloca_once_value(builder, builder.fadd(*pair)) for pair in factors(last)]
        with cgutils.for_range(builder, last) as loop:
            for total, pair in zip(sums, factors(loop.index), strict=True):
                product = builder.fmul(*pair, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for i, total in enumerate(sums):
            start = cell(tile, row.type(i), row.type(_TILE), at)
            builder.store(builder.load(total), builder.bitcast(start, vector.as_pointer()), align=8)

    return types.void(left, types.intp, panels, types.intp, tile, types.intp), generate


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
            for j in range(len(weights)):
                tile[_GROUP, j] = tile[i, j]
            for _ in range(degree - 1):
                for j in range(len(weights)):
                    tile[i, j] *= tile[_GROUP, j]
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
    n_rows, n_columns = x.shape
    for first in range(0, n_rows, _BLOCK):
        height = min(_BLOCK, n_rows - first)
        for i in range(height):
            row, extended, square = x[first + i], left[i], 0.0
            for k in range(n_columns):
                moved = extended[k] = row[k] - origin[k]
                square += moved * moved
            extended[n_columns] = stretch * square
        for start in range(0, len(weights), _TILE):
            part = weights[start : start + _TILE]
            for group in range(0, height, _GROUP):
                for at in range(0, len(part), LANES):
                    _multiply(left, group, panels, (start + at) // LANES, tile, at)  # type: ignore[call-arg]
                top, bottom = first + group, min(first + group + _GROUP, n_rows)
                _finish(finish, degree, tile, part, sums[top:bottom])
                for i in range(top, min(bottom, len(matrix))):
                    line, kept = tile[i - top], matrix[i, start:]
                    for j in range(len(part)):
                        kept[j] = line[j]


def scratch(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The `left` and `tile` that `accumulate` works in."""
    return np.zeros((_BLOCK, n_columns + 1)), np.empty((_GROUP + 1, _TILE))
