"""Distributions of a score on new normal rows.

A distribution speaks in surprisal, -ln p, which adds up and never underflows.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.stats.pieces import Pieces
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

    def p_values(self, scores: Floats) -> Floats:
        """By polynomials over the usual range, twenty times as fast as the special function."""
        with np.errstate(all="ignore"):
            surprisals = self._curve(np.log(scores))
        if len(rare := np.flatnonzero(np.isnan(surprisals))):
            surprisals[rare] = self.surprisal(scores[rare])
        return np.exp(np.negative(surprisals, out=surprisals), out=surprisals)

    @cached_property
    def _curve(self) -> Pieces:
        low, high = np.log(self._quantile(np.array([1 - 1e-4, 1e-6])))
        return Pieces.of(lambda logs: self.surprisal(np.exp(logs)), low, high)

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
    curve = _matching(*((each.dof, each.error_dof, each.factor) for each in (source, target)))
    with np.errstate(all="ignore"):
        matched = np.exp(curve(np.log(scores)))
    if len(rare := np.flatnonzero(np.isnan(matched))):
        matched[rare] = target.score_at(source.surprisal(scores[rare]))
    return matched


@lru_cache(maxsize=256)
def _matching(source: tuple[Any, ...], target: tuple[Any, ...]) -> Pieces:
    """In the logarithms, over the usual range."""
    own, other = FDistribution(*source), FDistribution(*target)
    low, high = np.log(own.score_at(-np.log([1 - 1e-4, 1e-5])))
    return Pieces.of(lambda x: np.log(other.score_at(own.surprisal(np.exp(x)))), low, high, 12)
