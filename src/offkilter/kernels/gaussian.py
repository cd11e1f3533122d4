"""Loops behind Gaussian models: centring, Mahalanobis norms and filling blanks."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats
from offkilter.kernels.compiling import kernel, summing_kernel

# Beyond this, BLAS's matrix product beats our triangular loop.
_NARROW = 48
_LANES = 64
# Variance, in standardised units, granted to a direction in which normal rows never move.
PINNED_VARIANCE = 1e-8


@kernel
def standardise(x: Floats, centre: Floats, factor: Floats, out: Floats) -> None:
    """out = (x - centre) * factor. NumPy's broadcasting is slow on short rows."""
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = (x[i, j] - centre[j]) * factor[j]


def standardised(x: Floats, centre: Floats, factor: Floats) -> Floats:
    out = np.empty(x.shape)
    standardise(x, centre, factor, out)
    return out


def triangular(whitener: Floats) -> Floats:
    """An upper triangular (or trapezoidal) T with |T d| = |whitener d|."""
    return np.ascontiguousarray(np.linalg.qr(whitener, mode="r"))


def squared_norms(x: Floats, centre: Floats, upper: Floats) -> Floats:
    """|upper (row - centre)|^2 for each row, where `upper` is zero below its diagonal."""
    if x.shape[1] > _NARROW:
        whitened = (x - centre) @ upper.T
        return np.einsum("ij,ij->i", whitened, whitened)
    out = np.empty(len(x))
    _squared_norms(x, centre, upper, np.zeros((x.shape[1] + 5, _LANES)), out)
    return out


@summing_kernel
def _squared_norms(x: Floats, centre: Floats, upper: Floats, work: Floats, out: Floats) -> None:
    """Rows are transposed into lanes, so that every inner loop is a vector operation."""
    n, p = x.shape
    dot, total = work[p + 3], work[p + 4]
    for start in range(0, n, _LANES):
        width = min(_LANES, n - start)
        for i in range(width):
            for j in range(p):
                work[j, i] = x[start + i, j] - centre[j]
            total[i] = 0.0
        for axis in range(upper.shape[0]):
            for i in range(width):
                dot[i] = 0.0
            for j in range(axis, p, 4):  # the three rows of `work` after the last column are 0
                a, b = upper[axis, j], upper[axis, min(j + 1, p - 1)]
                c, d = upper[axis, min(j + 2, p - 1)], upper[axis, min(j + 3, p - 1)]
                w, y, z, v = work[j], work[j + 1], work[j + 2], work[j + 3]
                for i in range(width):
                    dot[i] += a * w[i] + b * y[i] + c * z[i] + d * v[i]
            for i in range(width):
                total[i] += dot[i] * dot[i]
        for i in range(width):
            out[start + i] = total[i]


class Filling(NamedTuple):
    lost: Floats  # dimensions for each row: fewer than its blanks where exact relations pin some
    doubt: Floats  # the weighted sum of the blanks' conditional covariances, if weights were given
    firmness: Floats  # each cell's precision given the row's observed cells, if asked for


def fill(
    z: Floats, precision: Floats, weights: Floats | None = None, firmness: bool = False
) -> Filling:
    """Replace each NaN in the centred rows `z` by its conditional mean, in place."""
    p = len(precision)
    found = Filling(
        np.zeros(len(z)),
        np.zeros((0, 0) if weights is None else (p, p)),
        np.tile(precision.diagonal(), (len(z) if firmness else 0, 1)),
    )
    weights = np.empty(0) if weights is None else weights
    _fill(z, precision, weights, np.empty(p, np.int64), np.empty((p + 1, p)), *found)
    return found


@summing_kernel
def _fill(
    z: Floats,
    precision: Floats,
    weights: Floats,
    blank: np.ndarray,
    work: Floats,
    lost: Floats,
    doubt: Floats,
    firmness: Floats,
) -> None:
    pull = work[-1]
    for i in range(z.shape[0]):
        m = 0
        for j in range(z.shape[1]):
            if z[i, j] != z[i, j]:
                z[i, j] = 0.0
                blank[m] = j
                m += 1
        for a in range(m):
            total = 0.0
            for j in range(z.shape[1]):
                total += precision[blank[a], j] * z[i, j]
            pull[a] = total
            for b in range(m):
                work[a, b] = precision[blank[a], blank[b]]
        for k in range(m):  # Gauss-Jordan inversion in place; the block is positive definite
            pivot = 1.0 / work[k, k]
            if pivot > 1000 * PINNED_VARIANCE:
                lost[i] += 1.0
            work[k, k] = 1.0
            for b in range(m):
                work[k, b] *= pivot
            pull[k] *= pivot
            for a in range(m):
                if a != k:
                    factor = work[a, k]
                    work[a, k] = 0.0
                    for b in range(m):
                        work[a, b] -= factor * work[k, b]
                    pull[a] -= factor * pull[k]
        for a in range(m):
            z[i, blank[a]] = -pull[a]
        if len(weights) and lost[i]:
            for a in range(m):
                for b in range(m):
                    doubt[blank[a], blank[b]] += weights[i] * work[a, b]
        if len(firmness):
            for a in range(m):
                for b in range(m):
                    first, second = precision[blank[a]], precision[blank[b]]
                    for j in range(z.shape[1]):
                        firmness[i, j] -= first[j] * work[a, b] * second[j]


@kernel
def borrow(z: Floats, donors: Floats, chosen: np.ndarray) -> None:
    """For each row, the donor nearest in the cells that it has. `donors` is columns x donors."""
    distance = np.empty(donors.shape[1])
    for i in range(z.shape[0]):
        for d in range(len(distance)):
            distance[d] = 0.0
        for j in range(z.shape[1]):
            value = z[i, j]
            if value == value:
                for d in range(len(distance)):
                    distance[d] += (donors[j, d] - value) ** 2
        best = 0
        for d in range(len(distance)):
            if distance[d] < distance[best]:
                best = d
        chosen[i] = best
