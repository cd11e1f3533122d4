"""Means and covariances that merge exactly, so that batches give what one table gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.matrices import rows_with_blanks
from offkilter.native.products import sums_of_products

MAX_INCOMPLETE_ROWS = 50_000


class Moments(NamedTuple):
    n: float
    mean: Floats
    scatter: Floats  # the sum of outer products about the mean

    @classmethod
    def of(cls, x: Floats, weights: Floats | None = None) -> Moments:
        if not len(x):
            return cls(0.0, np.zeros(x.shape[1]), np.zeros((x.shape[1], x.shape[1])))
        # About a point near the mean, an offset costs no precision and a constant is exactly 0.
        head = x[:32] - x[0]
        origin = x[0] + head.sum(axis=0) / len(head)
        if weights is None or (weights == 1).all():
            n, (sums, products) = float(len(x)), sums_of_products(x, origin)
        else:
            n, z = float(weights.sum()), x - origin
            sums, products = weights @ z, z.T @ (z * weights[:, None])
        return cls(n, origin + sums / n, products - sums * (sums / n)[:, None])

    def merge(self, other: Moments) -> Moments:
        if not (self.n and other.n):
            return self if self.n else other
        n, gap = self.n + other.n, other.mean - self.mean
        between = np.outer(gap, gap * (self.n * other.n / n))
        return Moments(n, self.mean + gap * (other.n / n), self.scatter + other.scatter + between)


class PartialMoments(NamedTuple):
    """All that a Gaussian needs: the complete rows' moments, and the rows with blanks."""

    complete: Moments
    incomplete: Floats
    weights: Floats  # above 1 once the incomplete rows have been thinned

    @classmethod
    def of(cls, x: Floats, keep: float = 1.0) -> PartialMoments:
        """`keep` is the share of rows that may be held, for tables too large to hold them all."""
        moments = Moments.of(x)  # looking for blanks first would cost half as much again
        if not np.isnan(moments.mean).any():
            return cls(moments, np.empty((0, x.shape[1])), np.empty(0))
        gaps = rows_with_blanks(x)
        summary = cls(Moments.of(np.delete(x, gaps, axis=0)), x[gaps], np.ones(len(gaps)))
        return summary._thinned(int(np.ceil(keep * len(x))))

    @classmethod
    def merged(cls, parts: Sequence[PartialMoments]) -> PartialMoments:
        complete = parts[0].complete
        for part in parts[1:]:
            complete = complete.merge(part.complete)
        incomplete = np.concatenate([part.incomplete for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        return cls(complete, incomplete, weights)._thinned(MAX_INCOMPLETE_ROWS)

    def only(self, columns: Ints) -> PartialMoments:
        n, mean, scatter = self.complete
        if len(columns) == len(mean):
            return self
        complete = Moments(n, mean[columns], scatter[np.ix_(columns, columns)])
        return PartialMoments(complete, np.take(self.incomplete, columns, axis=1), self.weights)

    def _thinned(self, most: int) -> PartialMoments:
        if len(self.weights) <= most:
            return self
        passed = np.cumsum(self.weights)
        share = passed[-1] / most
        kept = np.searchsorted(passed, (np.arange(most) + 0.5) * share)
        return PartialMoments(self.complete, self.incomplete[kept], np.full(most, share))
