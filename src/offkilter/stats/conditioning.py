"""Blank cells at their conditional means under a Gaussian."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.compiling import summing_kernel

# Variance, in standardised units, granted to a direction in which normal rows never move.
PINNED_VARIANCE = 1e-8


class Filling(NamedTuple):
    rows: Floats
    lost: Floats  # dimensions for each row: fewer than its blanks where exact relations pin some
    doubt: Floats  # the weighted sum of the blanks' conditional covariances, if weights were given
    firmness: Floats  # each cell's precision given the row's observed cells, if asked for


def fill(
    x: Floats,
    mean: Floats,
    scale: Floats,
    precision: Floats,
    weights: Floats | None = None,
    firmness: bool = False,
) -> Filling:
    """Put each NaN at its conditional mean. Precisions and covariances are in standard units."""
    p = len(precision)
    found = Filling(
        x.copy(),
        np.zeros(len(x)),
        np.zeros((0, 0) if weights is None else (p, p)),
        precision.diagonal()[None].repeat(len(x) if firmness else 0, axis=0),
    )
    weights = np.empty(0) if weights is None else weights
    _fill(
        mean,
        1 / scale,
        precision,
        weights,
        np.zeros(2 * p + 1, np.int64),
        np.empty((p + 2, p)),
        *found,
    )
    return found


@summing_kernel
def _fill(
    mean: Floats,
    factor: Floats,
    precision: Floats,
    weights: Floats,
    blank: Ints,
    work: Floats,
    x: Floats,
    lost: Floats,
    doubt: Floats,
    firmness: Floats,
) -> None:
    p = x.shape[1]
    z, pull = work[p], work[p + 1]
    inverted, n_inverted = blank[p + 1 :], -1  # the blanks whose inverse is in `work`
    for i in range(len(x)):
        m = 0
        for j in range(p):  # without branches, since blanks fall where they will
            is_blank = x[i, j] != x[i, j]
            z[j] = 0.0 if is_blank else (x[i, j] - mean[j]) * factor[j]
            blank[m] = j
            m += is_blank
        as_before = m == n_inverted  # an empty column makes row after row alike
        for a in range(m):
            as_before &= blank[a] == inverted[a]
            total, at = 0.0, np.uint64(blank[a])
            for j in range(p):
                total += precision[at, j] * z[j]
            pull[a], inverted[a] = total, blank[a]
        lost[i] = lost[i - 1] if as_before else _invert(precision, blank, m, work)
        n_inverted = m
        for a in range(m):
            total = 0.0
            for b in range(m):
                total += work[a, b] * pull[b]
            x[i, blank[a]] = mean[blank[a]] - total / factor[blank[a]]
            for b in range(m if len(weights) and lost[i] else 0):
                doubt[blank[a], blank[b]] += weights[i] * work[a, b]
            for b in range(m if len(firmness) and not as_before else 0):
                for j in range(p):
                    firmness[i, j] -= precision[blank[a], j] * work[a, b] * precision[blank[b], j]
        for j in range(p if len(firmness) and as_before else 0):
            firmness[i, j] = firmness[i - 1, j]


@summing_kernel
def _invert(precision: Floats, blank: Ints, m: int, work: Floats) -> float:
    """Put the inverse of the blanks' block in `work`, and count the blanks that are not pinned.

    Gauss-Jordan elimination needs no pivoting here, as the block is positive definite.
    """
    n_free = 0.0
    for a in range(m):
        for b in range(m):
            work[a, b] = precision[blank[a], blank[b]]
    for k in range(m):
        pivot = 1.0 / work[k, k]
        n_free += pivot > 1000 * PINNED_VARIANCE
        work[k, k] = 1.0
        for b in range(m):
            work[k, b] *= pivot
        for a in range(m):
            if a != k:
                share = work[a, k]
                work[a, k] = 0.0
                for b in range(m):
                    work[a, b] -= share * work[k, b]
    return n_free
