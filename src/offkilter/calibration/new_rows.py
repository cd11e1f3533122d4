"""Held-out rows made as new as tomorrow's will be, where the training rows alone are too tame."""

from itertools import pairwise

import numpy as np

from offkilter.arrays import Floats
from offkilter.calibration.units import free_variation
from offkilter.stats.dependence import autocorrelation_time
from offkilter.stats.gaussian import Gaussian

_WIDENING = 4.0  # theory gives 3 for a known m, and the estimate of m is too high
_PLENTY = 30  # independent values
_LEAST_CORRELATION = 0.3
_ENOUGH_COMPLETE_ROWS = 100


def wander(x: Floats, groups: list[int], rng: np.random.Generator) -> tuple[Floats, float] | None:
    """Random steps that take ordered rows to where a slow process may be later, and how many
    independent rows they are worth along its slowest direction. None if they are worth plenty.

    A new value scatters about the mean of m others as Student's t does, with a variance that is
    larger by a multiple of 1 / (m - 3). Rows at `groups` begin a product or machine that will
    come again.
    """
    (z, scale), n = free_variation(x), len(x)
    for start, stop in pairwise([0, *groups, n]):
        z[start:stop] -= z[start:stop].mean(axis=0)
    variances, axes = np.linalg.eigh(z.T @ z / n)
    axes, spreads = axes[:, variances > 1e-8], np.sqrt(variances[variances > 1e-8])
    if not 0 < len(spreads) < n / 2:
        return None
    white = z @ (axes / spreads)
    lagged = white[1:].T @ white[:-1] / n
    correlations, turn = np.linalg.eigh((lagged + lagged.T) / 2)
    # Among many directions, some follow their past by chance.
    turn = turn[:, correlations > _LEAST_CORRELATION + 1.5 * np.sqrt(len(spreads) / n)]
    worth = (n / autocorrelation_time(white @ turn)).clip(2)
    turn, worth = turn[:, worth < _PLENTY], worth[worth < _PLENTY]
    if not len(worth):
        return None
    steps = rng.normal(size=(n, len(worth))) * np.sqrt(_WIDENING / (worth.clip(4) - 3))
    return steps @ ((axes * spreads) @ turn).T * scale, float(worth.min())


def lacks_complete_rows(x: Floats) -> bool:
    n_complete = np.count_nonzero(~np.isnan(x).any(axis=1))
    return bool(n_complete < min(_ENOUGH_COMPLETE_ROWS, len(x) / 2))


def completed(x: Floats, gaussian: Gaussian, rng: np.random.Generator) -> Floats:
    """Each blank drawn from its distribution given the rest of its row."""
    root = gaussian.axes * np.sqrt(gaussian.variances)[:, None] * gaussian.scale
    drawn = gaussian.mean + rng.normal(size=(len(x), len(root))) @ root
    errors = drawn - gaussian.filled(np.where(np.isnan(x), np.nan, drawn))[0]
    return gaussian.filled(x)[0] + errors
