"""How alike neighbouring rows are, and so how few independent rows they are worth."""

import numpy as np
from scipy import fft, special

from offkilter.arrays import Floats, Mask

_FEWEST_ROWS, _N_STRETCHES = 30, 10


def centred(x: Floats) -> Floats:
    """Each column less its mean, with 0 for a blank."""
    return np.nan_to_num(x - np.nanmean(x, axis=0))


def autocorrelation_time(z: Floats) -> Floats:
    """For each column of centred rows, how many rows in a run are worth one independent row.

    It sums the autocorrelations until they fade. That falls short for a memory nearly as long as
    the table, where a first-order autoregression does better, so the longer of the two counts.
    """
    n = len(z)
    if n < _FEWEST_ROWS:
        return np.ones(z.shape[1])
    size = fft.next_fast_len(n + n // 3, real=True)
    sums = fft.irfft(abs(fft.rfft(z, size, axis=0)) ** 2, size, axis=0)[: n // 3]
    correlations = sums[1:] / np.where(sums[0] > 0, sums[0], 1)
    lasting = np.logical_and.accumulate(correlations > 0.02, axis=0)
    first = correlations[0].clip(0, 1 - 1 / n)
    return np.maximum(1 + 2 * (correlations * lasting).sum(axis=0), (1 + first) / (1 - first))


def lag_correlations(z: Floats) -> Floats:
    """Of each centred column with itself one row earlier."""
    squares = np.einsum("ij,ij->j", z, z)
    return np.einsum("ij,ij->j", z[1:], z[:-1]) / np.where(squares > 0, squares, 1)


def are_independent(z: Floats) -> Mask:
    """The centred columns that show no dependence, between neighbours or over long stretches."""
    n = len(z)
    if n < _FEWEST_ROWS:
        return np.zeros(z.shape[1], bool)
    means = z[: n - n % _N_STRETCHES].reshape(_N_STRETCHES, n // _N_STRETCHES, -1).mean(axis=1)
    ratio = means.var(axis=0, ddof=1) * (n // _N_STRETCHES) / z.var(axis=0)
    most = special.chdtri(_N_STRETCHES - 1, 0.005) / (_N_STRETCHES - 1)
    return (ratio < most) & (lag_correlations(z) < max(2.8 / np.sqrt(n), 0.05))


def may_depend(x: Floats) -> bool:
    """A quick look: False if no column follows its last value more than chance allows."""
    if len(x) < _FEWEST_ROWS or not x.size:
        return False
    every = max(1, len(x) // 512)
    pairs = np.stack([x[:-1:every], x[1::every]])
    ordered = np.sort(pairs[0].T)
    middle = (np.count_nonzero(ordered == ordered, axis=1) - 1) // 2
    above = pairs > ordered[np.arange(len(ordered)), middle]
    first, second = above.mean(axis=1)
    covariance = (above[0] & above[1]).mean(axis=0) - first * second
    least = max(0.15, 3.5 / np.sqrt(pairs.shape[1]))
    return bool((covariance > least * first * (1 - first) + 1e-12).any())
