"""Distributions of a score on new normal rows.

A distribution speaks in surprisal, -ln p, which adds up and never underflows.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import special

from offkilter.arrays import Floats
from offkilter.stats.chebyshev import chebyshev
from offkilter.stored import Stored

LARGEST_SCORE = 1e300


class Distribution(Stored):
    def surprisal(self, scores: Floats) -> Floats:
        """Rises with the score."""
        raise NotImplementedError

    def score_at(self, surprisal: Floats) -> Floats:
        """The inverse of `surprisal`."""
        raise NotImplementedError

    def p_values(self, scores: Floats) -> Floats:
        return np.exp(-self.surprisal(scores))

    def limit(self, alpha: float) -> float:
        return float(self.score_at(np.array([-np.log(alpha)]))[0])


class FDistribution(Distribution, tag="f-distribution"):
    """score / factor follows F(dof, error_dof); without error_dof, chi-square(dof)."""

    dof: float
    error_dof: float | None = None
    factor: float = 1.0

    @classmethod
    def of_new_row(cls, n: float, rank: float) -> FDistribution:
        """Of a new row's squared Mahalanobis distance from n normal rows (divisor n)."""
        return cls(float(rank), float(n - rank), float((n + 1) * rank / (n - rank)))

    def surprisal(self, scores: Floats) -> Floats:
        edge = self._edge[1]
        within = np.clip(scores, 0, edge) / self.factor
        if self.error_dof is None:
            p = special.chdtrc(self.dof, within)
        else:
            p = special.fdtrc(self.dof, self.error_dof, within)
        return np.log(np.maximum(scores, edge) / edge) - np.log(p)

    def score_at(self, surprisal: Floats) -> Floats:
        edge = self._edge[0]
        beyond = np.exp(np.clip(surprisal - edge, 0, 400))
        return self._quantile(np.exp(-np.minimum(surprisal, edge))) * beyond

    def _quantile(self, p: Floats) -> Floats:
        if self.error_dof is None:
            return self.factor * special.chdtri(self.dof, p)
        a, b = self.error_dof / 2, self.dof / 2
        share = special.betaincinv(a, b, p)
        if np.isnan(share).any():  # it gives up far out, where the series' first term is exact
            first_term = np.exp((np.log(p * a) + special.betaln(a, b)) / a)
            share = np.where(np.isnan(share), first_term, share)
        return self.factor * self.error_dof * (1 - share) / (self.dof * share)

    @cached_property
    def _edge(self) -> tuple[float, float]:
        """Where p or the score would leave the range of floats, and the tail goes on as 1/score."""
        surprisal = min(500.0, 100 * (self.error_dof or 5))
        return surprisal, float(self._quantile(np.exp(-surprisal)))


def equally_surprising(source: FDistribution, target: FDistribution, scores: Floats) -> Floats:
    """The scores that have under `target` the p-values that `scores` have under `source`."""
    if (target.error_dof or np.inf) < 10:  # too heavy a tail for the polynomial
        return target.score_at(source.surprisal(scores))
    low, high, curve = _matching(
        *(
            (distribution.dof, distribution.error_dof, distribution.factor)
            for distribution in (source, target)
        )
    )
    matched = np.exp(chebyshev(curve, np.log(scores.clip(low, high))))
    if len(rare := np.flatnonzero((scores < low) | (scores > high))):
        matched[rare] = target.score_at(source.surprisal(scores[rare]))
    return matched


@lru_cache(maxsize=256)
def _matching(source: tuple[Any, ...], target: tuple[Any, ...]) -> tuple[float, float, Chebyshev]:
    """A polynomial in the logarithms over the usual range. It is about as exact as the special
    functions, and thirty times as fast."""
    own, other = FDistribution(*source), FDistribution(*target)
    low, high = own.score_at(-np.log([1 - 1e-4, 1e-5]))
    curve = Chebyshev.interpolate(
        lambda logs: np.log(other.score_at(own.surprisal(np.exp(logs)))), 48, np.log([low, high])
    )
    return low, high, curve
