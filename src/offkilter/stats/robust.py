"""The minimum covariance determinant (Rousseeuw and Van Driessen 1999), and its reweighting."""

from typing import NamedTuple

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints, Mask
from offkilter.errors import OffkilterError
from offkilter.native.products import Metric
from offkilter.stats.distributions import FDistribution

_TRIMMED = 0.025
_N_STARTS, _N_FINALISTS, _SEARCH_ROWS = 60, 5, 600
_FLAT = 1e-10  # the variance of a direction in which the chosen rows do not move


class _Ellipsoid(NamedTuple):
    distances: Floats
    log_determinant: float
    rank: int


def robust_columns(x: Floats) -> Ints:
    """Columns in which no one value fills half the rows. Others would give a determinant of 0."""
    ordered, half = np.sort(x, axis=0), len(x) // 2
    columns = np.flatnonzero((ordered[half:] > ordered[: len(x) - half]).all(axis=0))
    if not len(columns):
        raise OffkilterError(
            "Most rows are identical in every number column, so robust=True finds no spread to "
            "learn. Remove the repeats, or fit with robust=False."
        )
    if len(x) <= 2 * len(columns) + 2:
        raise OffkilterError(
            f"robust=True needs over twice as many rows as columns; the table has {len(x)} rows "
            f"for {len(columns)}. Add rows, leave columns out, or fit with robust=False."
        )
    return columns


def tightest_half(x: Floats, rng: np.random.Generator) -> Mask:
    """The half of the rows whose covariance has the least determinant, as FAST-MCD finds it."""
    z = _robustly_scaled(x)
    n, p = z.shape
    few = z[rng.permutation(n)[: max(_SEARCH_ROWS, 10 * p)]]
    # Random starts are rarely clean in many columns, so the rows nearest the median start too.
    starts = [_nearest(np.einsum("ij,ij->i", few, few), p), _nearest(abs(few).max(axis=1), p)]
    starts += [rng.permutation(len(few))[: p + 1] for _ in range(_N_STARTS * 20 // max(p, 20))]
    radius = np.median(np.linalg.norm(few, axis=1))

    def merit(fit: tuple[float, Ints]) -> tuple[bool, float]:
        # A tight cluster of bad rows can be part of the least determinant, but it then pulls the
        # centre far from the median, and such halves come last.
        return bool(np.linalg.norm(few[fit[1]].mean(axis=0)) > radius), fit[0]

    tried = sorted((_concentrate(few, start, 2) for start in starts), key=merit)
    best = min((_concentrate(few, half, 30) for _, half in tried[:_N_FINALISTS]), key=merit)[1]
    half = _concentrate(z, _nearest(_ellipsoid(z, few[best]).distances, p), 10)[1]
    return np.isin(np.arange(n), half)


def reweighted(x: Floats, core: Mask) -> tuple[Mask, Floats, float]:
    """Grow `core` to the rows inside its 97.5% ellipsoid.

    Returns those rows, every row's p-value, and the factor that undoes the trimming's
    shrinkage of the covariance.
    """
    z = _robustly_scaled(x)
    distances, _, rank = _ellipsoid(z, z[core])
    factor = _consistency(core.mean(), rank)
    for _ in range(5):  # in a small table, the tightest half is far too tight for one step
        distribution = FDistribution.of_new_row(max(int(core.sum()), rank + 1), rank)
        before, core = core, distances / factor <= distribution.limit(_TRIMMED)
        distances, _, rank = _ellipsoid(z, z[core])
        factor = _consistency(1 - _TRIMMED, rank)
        if np.mean(core != before) < 0.02:
            break
    distribution = FDistribution.of_new_row(max(int(core.sum()), rank + 1), rank)
    return core, distribution.p_values(distances / factor), factor


def _consistency(share: float, rank: int) -> float:
    return float(share / special.chdtr(rank + 2, special.chdtri(rank, 1 - share)))


def _robustly_scaled(x: Floats) -> Floats:
    centred = x - np.median(x, axis=0)
    spread = np.quantile(abs(centred), 0.55, axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _concentrate(z: Floats, chosen: Ints, n_steps: int) -> tuple[float, Ints]:
    """Each step refits on the nearest half, which never raises the determinant."""
    fit = _ellipsoid(z, z[chosen])
    for _ in range(n_steps):
        chosen = _nearest(fit.distances, z.shape[1])
        before, fit = fit, _ellipsoid(z, z[chosen])
        if abs(before.log_determinant - fit.log_determinant) < 1e-4:
            break
    return fit.log_determinant, chosen


def _nearest(distances: Floats, n_columns: int) -> Ints:
    half = (len(distances) + n_columns + 1) // 2
    return np.argpartition(distances, half - 1)[:half]


def _ellipsoid(z: Floats, chosen: Floats) -> _Ellipsoid:
    mean = chosen.mean(axis=0)
    centred = chosen - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(chosen))
    rank, variances = max(1, int((variances > _FLAT).sum())), variances.clip(_FLAT)
    distances = Metric.of(mean, (axes / np.sqrt(variances)).T).squared_norms(z)
    return _Ellipsoid(distances, float(np.log(variances).sum()), rank)
