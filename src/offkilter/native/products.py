"""Matrix products that are fused with centring, and skip the half that is zero or repeated.

With 20 columns, both run about three times as fast as NumPy's subtraction and BLAS.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from offkilter.arrays import Floats
from offkilter.native.compiling import kernel
from offkilter.native.vectors import (
    LANES,
    add_products,
    filled,
    load,
    multiply_add,
    prefetch,
    store,
    subtract,
    total,
)

# Beyond these widths BLAS wins, as it minds the caches.
_NORMS_WIDTH, _SCATTER_WIDTH = 400, 96
_GROUP = 4  # rows of a product at once: with LANES, as many sums as there are registers for
_TILE = 64


def _padded(width: int) -> int:
    return -(-width // LANES) * LANES


class Metric(NamedTuple):
    """The squared length of whitener @ (row - centre), held as a triangle for half the work."""

    centre: Floats  # one row, padded
    lower: Floats  # columns x axes, padded; zero above its diagonal

    @classmethod
    def of(cls, centre: Floats, whitener: Floats) -> Metric:
        n_axes, width = min(whitener.shape), len(centre)
        metric = cls(np.zeros((1, _padded(width))), np.zeros((width, _padded(n_axes))))
        metric.centre[0, :width] = centre
        metric.lower[:, :n_axes] = lapack.dgeqrf(whitener)[0][:n_axes].T
        metric.lower[:, :n_axes] *= np.arange(width)[:, None] >= np.arange(n_axes)
        return metric

    def squared_norms(self, x: Floats) -> Floats:
        """NaN for a row with a blank."""
        if x.shape[1] > _NORMS_WIDTH:
            whitened = (x - self.centre[0, : x.shape[1]]) @ self.lower
            return np.einsum("ij,ij->i", whitened, whitened)
        out = np.empty(len(x) + _GROUP)
        _squared_norms(np.ascontiguousarray(x), *self, np.empty((_TILE, self.centre.shape[1])), out)
        return out[: len(x)]


def sums_of_products(x: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The column sums of z = x - origin, and z'z."""
    width = x.shape[1]
    if width > _SCATTER_WIDTH:
        z = x - origin
        return np.ones(len(z)) @ z, z.T @ z
    # A last column of ones turns the sums into products too.
    size = _padded(width + 1)
    centre, products = np.zeros((1, size)), np.zeros((size, size))
    centre[0, :width] = origin
    _scatter(np.ascontiguousarray(x), centre, np.zeros((_TILE, size)), products)
    return products[width, :width], products[:width, :width]


@kernel
def _centre_tile(x: Floats, start: int, centre: Floats, tile: Floats) -> int:
    """Fill the tile from row `start`, and say with how many rows. Its padding gets junk."""
    n, width = x.shape
    count = min(_TILE, n - start)
    for i in range(count):
        if (n - start - i) * width >= width + LANES:  # a load may run on into the next rows
            for j in range(0, width, LANES):
                store(tile, i, j, subtract(load(x, start + i, j), load(centre, 0, j)))
        else:
            for j in range(width):
                tile[i, j] = x[start + i, j] - centre[0, j]
    return count


@kernel
def _squared_norms(x: Floats, centre: Floats, lower: Floats, tile: Floats, out: Floats) -> None:
    for start in range(0, len(x), _TILE):
        for i in range(0, _centre_tile(x, start, centre, tile), _GROUP):
            for j in range(0, _GROUP * x.shape[1], LANES):  # the next tile arrives meanwhile
                prefetch(x, start + _TILE + i, j)
            first = second = third = fourth = z = filled(0.0)
            for axis in range(0, lower.shape[1], LANES):
                a, b, c, d = add_products(
                    (z, z, z, z), tile, (i, axis), lower, (axis, axis), len(lower) - axis
                )
                first, second = multiply_add(a, a, first), multiply_add(b, b, second)
                third, fourth = multiply_add(c, c, third), multiply_add(d, d, fourth)
            at = start + i
            out[at], out[at + 1] = total(first), total(second)
            out[at + 2], out[at + 3] = total(third), total(fourth)


@kernel
def _scatter(x: Floats, centre: Floats, tile: Floats, out: Floats) -> None:
    width, transposed = x.shape[1], tile.T
    for start in range(0, len(x), _TILE):
        count = _centre_tile(x, start, centre, tile)
        for i in range(count):
            tile[i, width] = 1.0
        for j in range(0, width, _GROUP):
            for k in range(0, _GROUP * _TILE, LANES):  # the next tile arrives meanwhile
                prefetch(x, start + _TILE, j * _TILE + k)
            for k in range(j // LANES * LANES, width + 1, LANES):
                old = load(out, j, k), load(out, j + 1, k), load(out, j + 2, k), load(out, j + 3, k)
                sums = add_products(old, transposed, (j, 0), tile, (0, k), count)
                for i in range(_GROUP):
                    store(out, j + i, k, sums[i])
    for j in range(width):
        for k in range(j, width + 1):
            out[k, j] = out[j, k]
