"""A multivariate Gaussian that copes with blanks, exact relations and too few rows."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.native import matrices
from offkilter.native.matrices import all_finite
from offkilter.native.products import Metric
from offkilter.stats.conditioning import PINNED_VARIANCE, Filling, fill
from offkilter.stats.moments import Moments, PartialMoments
from offkilter.stored import Stored

_EM_ROUNDS = 25
_EM_TOLERANCE = 0.02  # each round leaves about the share of blanks of the error before it


class Gaussian(Stored, tag="gaussian"):
    """Held as the principal axes of the standardised columns, so nothing is ever inverted."""

    n: float
    mean: Annotated[Floats, "P"]
    scale: Annotated[Floats, "P"]  # standard deviations with divisor n, and 1 for a constant
    axes: Annotated[Floats, "k P"]  # one in each row, strongest first
    variances: Annotated[Floats, "k"]  # along the axes; exactly 0 where rows never move
    shrinkage: float = 0.0  # towards uncorrelated columns
    wide: bool = False  # too few rows for a variance of 0 to mean anything
    steadied: bool = False  # by a prior, for want of complete rows

    @classmethod
    def of(cls, moments: Moments, rows: Floats | None = None, n_tied: int = 0) -> Gaussian:
        """`n_tied` columns are known to follow from others, as each one-hot group's last does.

        Moments resolve variances only down to 1e-13 or so; the weakest axes are measured again
        on `rows`, if given.
        """
        n, mean, scatter = moments
        scale = np.sqrt(scatter.diagonal() / n)
        n_free = np.count_nonzero(scale) - n_tied
        scale[scale == 0] = 1.0
        variances, axes = np.linalg.eigh(scatter / (n * scale) / scale[:, None])
        variances, axes = variances[::-1].copy(), np.ascontiguousarray(axes.T[::-1])
        weak, wide = variances <= 1e-9 * variances[0], bool(n_free >= n - 1)
        if weak.any():
            floor = 1e-13
            if rows is not None and not wide and weak.sum() > len(mean) - n_free:
                rows = rows[: 2000 + 4 * len(mean)]
                rows = np.delete(rows, matrices.rows_with_blanks(rows), axis=0)
                if len(rows) > len(mean):
                    z = (rows - mean) / scale
                    # Rounding in the input itself, which grows with a column's offset.
                    floor = max(1e-16, (1e-15 * np.max(abs(mean) / scale)) ** 2)
                    _, roots, turn = np.linalg.svd(z @ axes[weak].T, full_matrices=False)
                    variances[weak], axes[weak] = roots**2 / len(z), turn @ axes[weak]
            variances[variances <= floor * variances[0]] = 0.0
        gaussian = cls(n, mean, scale, axes, variances, 0.0, wide)
        return gaussian.shrunk() if wide else gaussian

    @classmethod
    def fit(
        cls, summary: PartialMoments, rows: Floats | None = None, n_tied: int = 0, growth: float = 1
    ) -> Gaussian:
        """Maximum likelihood, by expectation-maximisation where there are blanks.

        A refit that stands in for `growth` times as many rows is steadied as much as those are.
        """
        complete, incomplete, weights = summary
        if not len(incomplete):
            return cls.of(complete, rows, n_tied)
        gaussian, prior = cls._start(summary, n_tied, growth)
        pinned = ~gaussian.spanned
        for _ in range(_EM_ROUNDS if len(complete.mean) <= 200 else 3):
            filled, _, doubt, _ = gaussian._fill(incomplete, weights)
            n, mean, scatter = Moments.of(filled, weights)
            spread = gaussian.scale * (scatter.diagonal() > 0)
            doubt *= np.outer(spread, spread)
            moments = complete.merge(Moments(n, mean, scatter + doubt + np.diag(prior)))
            before, gaussian = gaussian, cls.of(moments, rows, n_tied)
            # Filling leaves a trace of variance across an exact relation.
            gaussian.variances[pinned & (gaussian.variances < 10 * PINNED_VARIANCE)] = 0.0
            change = (gaussian.variances + 1e-6) / (before.variances + 1e-6) - 1
            if abs(change).max() < _EM_TOLERANCE:
                break
        return replace(gaussian, steadied=bool(prior.any()))

    @classmethod
    def _start(cls, summary: PartialMoments, n_tied: int, growth: float) -> tuple[Gaussian, Floats]:
        """A first guess, and what the prior adds to the scatter's diagonal in every round."""
        (complete, incomplete, weights), width = summary, len(summary.complete.mean)
        # A column that varies only in rows with blanks would start out pinned; a constant is so.
        still = complete.scatter.diagonal() == 0
        all_vary = not (abs(incomplete[:, still] - complete.mean[still]) > 0).any()
        is_plentiful = growth * complete.n > 5 * width + 10
        if is_plentiful and all_vary:
            return cls.of(complete, None, n_tied), np.zeros(width)
        n, mean, scatter = complete.merge(Moments.of(_mean_filled(complete, incomplete), weights))
        n_blank = weights @ np.isnan(incomplete)
        variances = scatter.diagonal() / np.maximum(n - n_blank, 1)
        further = _further_rows(growth * (n - n_blank), 1 - complete.n / n) / growth
        prior = variances * further * (n_blank > 0) * (not is_plentiful)
        if complete.n > 2 * width + 10 and all_vary:
            start = cls.of(complete, None, n_tied)
            is_related = (start.axes[~start.spanned] ** 2).sum(axis=0) > 1e-9
            return start, prior * ~is_related
        # Filled with its mean, a sparse column would take many rounds to regain its spread.
        scatter = scatter + np.diag(prior + variances * n_blank * (prior > 0))
        return cls.of(Moments(n, mean, scatter), None, n_tied), prior

    def shrunk(self) -> Gaussian:
        """Steadied for predicting cells: the oracle shrinkage of Chen et al. (2010) when columns
        outnumber rows, fading fast as rows become plentiful."""
        p, total, squares = len(self.mean), self.variances.sum(), (self.variances**2).sum()
        spread = (self.n + 1) * (squares - total**2 / p)
        oracle = min(1.0, (squares + total**2) / spread) if spread > 0 else 1.0
        return replace(self, shrinkage=float(oracle * min(1.0, p / self.n) ** 2))

    @cached_property
    def spanned(self) -> Mask:
        """The axes along which rows are taken to move."""
        return (self.variances > 0) | self.wide

    @property
    def moves(self) -> Mask:
        """The columns that are not constant: standardised, their variance is 1."""
        return self.variances @ self.axes**2 > 0.5

    @cached_property
    def rank(self) -> int:
        return int(self.spanned.sum())

    @cached_property
    def whitener(self) -> Floats:
        """Rank x columns: takes standardised rows to independent unit normals."""
        variances = (1 - self.shrinkage) * self.variances[self.spanned] + self.shrinkage
        return self.axes[self.spanned] / np.sqrt(variances)[:, None]

    @cached_property
    def precision(self) -> Floats:
        """Of standardised rows. It is nearly infinite across an exact relation."""
        pinned = self.axes[~self.spanned]
        return self.whitener.T @ self.whitener + pinned.T @ pinned / PINNED_VARIANCE

    @cached_property
    def covariance(self) -> Floats:
        root = self.axes * np.sqrt(self.variances)[:, None] * self.scale
        return root.T @ root

    @cached_property
    def _metric(self) -> Metric:
        return Metric.of(self.mean, self.whitener / self.scale)

    def standardised(self, x: Floats) -> Floats:
        return matrices.standardised(x, self.mean, 1 / self.scale)

    def distances(self, x: Floats) -> Floats:
        """Squared Mahalanobis distances of complete rows."""
        return self._metric.squared_norms(x)

    def filled(self, x: Floats) -> tuple[Floats, Floats]:
        """Rows with each blank at its conditional mean, and the dimensions each row lost."""
        return self._fill(x)[:2]

    def _fill(self, x: Floats, weights: Floats | None = None, firmness: bool = False) -> Filling:
        return fill(x, self.mean, self.scale, self.precision, weights, firmness)

    def marginal(self, x: Floats) -> tuple[Floats, Floats | None]:
        """Each row's distance over the cells it has, and the dimensions lost (None if none)."""
        distances = self.distances(x)
        if all_finite(distances):
            return distances, None
        gaps, lost = np.flatnonzero(np.isnan(distances)), np.zeros(len(x))
        filled, lost[gaps] = self.filled(x[gaps])
        distances[gaps] = self.distances(filled)
        return distances, lost

    def departures(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Each cell in standard deviations: from its mean, and from what the row's other cells
        lead one to expect; then that second deviation in the cell's units. Blanks give 0."""
        seen, (filled, _, _, firmness) = ~np.isnan(x), self._fill(x, firmness=True)
        z, spread = self.standardised(filled), 1 / np.sqrt(np.maximum(firmness, 1e-3))
        return z * seen, (z @ self.precision) * spread * seen, spread * self.scale


def _further_rows(n_values: Floats, incomplete_share: float) -> Floats:
    """In how many further rows each column counts as seen, unrelated to the others.

    With few complete rows the likelihood grows without end by inventing relations. This prior
    stops that, and fades fast as a column's real values get plentiful.
    """
    width = len(n_values)
    further = width * (width / np.maximum(n_values, width) * incomplete_share) ** 2
    return further * (further > 0.05)


def _mean_filled(complete: Moments, incomplete: Floats) -> Floats:
    seen = ~np.isnan(incomplete)
    origin = np.nan_to_num(np.fmin.reduce(incomplete))
    total = np.nansum(incomplete - origin, axis=0) + complete.n * (complete.mean - origin)
    return np.where(seen, incomplete, origin + total / np.maximum(seen.sum(axis=0) + complete.n, 1))
