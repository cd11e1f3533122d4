"""The distribution of held-out scores: their ranks where they reach, a cautious tail beyond."""

from collections.abc import Callable
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.stats.distributions import LARGEST_SCORE, Distribution

_MOST_KNOTS = 1024
# Tail shapes to weigh, from heavy to nearly exponential: how far below the tail a Pareto
# distribution starts, in units of the median excess.
_ORIGINS = np.geomspace(1, 16, 5)[:, None]
# The tail's shape may change beyond the data, so it never counts as known from more scores.
_MOST_TRUSTED = 16
_TAIL_KNOTS = np.linspace(0, np.log(1e4), 40)
_LAST_SLOPE = 2.0
_ROWS_FOR_A_GAP = 10


class EmpiricalDistribution(Distribution, tag="empirical-distribution"):
    """Interpolates ranks up to the largest held-out score, and goes on with a tabled tail."""

    knots: Annotated[Floats, "n"]
    surprisals: Annotated[Floats, "n"]
    unit: float
    # The further surprisal at _TAIL_KNOTS, which are ln(1 + excess / unit)
    tail: Annotated[Floats, "40"]

    @classmethod
    def of(cls, held_out: Floats) -> EmpiricalDistribution:
        scores = np.sort(held_out)
        return cls(*_ranks(scores), *_tail(scores))

    def surprisal(self, scores: Floats) -> Floats:
        surprisal = np.interp(scores, self.knots, self.surprisals)
        far = scores > self.knots[-1]
        if far.any():
            excess = np.log(scores[far] - self.knots[-1] + self.unit) - np.log(self.unit)
            surprisal[far] += _extended(excess, _TAIL_KNOTS, self.tail, _LAST_SLOPE)
        return surprisal

    def score_at(self, surprisal: Floats) -> Floats:
        excess = _extended(surprisal - self.surprisals[-1], self.tail, _TAIL_KNOTS, 1 / _LAST_SLOPE)
        beyond = self.unit * np.expm1(np.minimum(excess, 300))
        return np.minimum(np.interp(surprisal, self.surprisals, self.knots) + beyond, LARGEST_SCORE)


class SummedSurprisal(Distribution, tag="summed-surprisal"):
    """Of scores raised by further evidence: `plain` gives their summed surprisal, and
    held-out sums say how surprising that really is."""

    plain: Distribution
    knots: Annotated[Floats, "n"]
    surprisals: Annotated[Floats, "n"]
    slope: float = 0.8  # a sum of surprisals has a somewhat heavier tail than one

    @classmethod
    def of(cls, plain: Distribution, held_out_sums: Floats) -> SummedSurprisal:
        return cls(plain, *_ranks(np.sort(held_out_sums)))

    def surprisal(self, scores: Floats) -> Floats:
        return _extended(self.plain.surprisal(scores), self.knots, self.surprisals, self.slope)

    def score_at(self, surprisal: Floats) -> Floats:
        return self.plain.score_at(
            _extended(surprisal, self.surprisals, self.knots, 1 / self.slope)
        )


def _extended(x: Floats, knots: Floats, values: Floats, slope: float) -> Floats:
    return np.interp(x, knots, values) + slope * np.maximum(x - knots[-1], 0)


def _tail(scores: Floats) -> tuple[float, Floats]:
    """The predictive tail beyond the largest of the sorted scores.

    It mixes generalised Pareto distributions, weighted by their likelihood for the top scores.
    Near the data it follows the likeliest shape, and far out the heaviest that remains plausible.
    """
    n = len(scores)
    k = min(n - 1, max(6, int(2 * np.sqrt(n))))
    excess = scores[n - k :] - scores[n - k - 1]
    size = abs(scores[-1])
    if k < 1 or excess[k // 2] <= 1e-9 * size:  # ties hide the tail, and only size gives a scale
        excess = np.array([max(scores[-1] - scores[n // 2], 0.1 * size) / 2 or 1.0])
    typical, trusted = excess[len(excess) // 2], min(max(k, 2), _MOST_TRUSTED)
    indices = np.log1p(excess / typical / _ORIGINS).mean(axis=1, keepdims=True)
    likelihood = -trusted * (np.log(_ORIGINS * indices) + indices)
    weights = np.exp(likelihood - likelihood.max())[:, 0]
    steps = np.log1p(np.expm1(_TAIL_KNOTS) / (excess[-1] / typical + _ORIGINS)) / indices
    # Who asks a large table for a rate beyond its ranks fears false alarms most of all.
    steps /= 1 + 0.3 * min(1.0, n / 400)
    survival = weights @ (1 + steps / trusted) ** -trusted
    return float(typical), np.log(survival[0] / survival)


def _ranks(scores: Floats) -> tuple[Floats, Floats]:
    """Rising knots, and the surprisal of each: its rank among the sorted scores."""
    n = len(scores)
    # Scores that differ by rounding alone are ties.
    slack = 1e-9 * np.maximum(abs(scores), 1e-3 * abs(scores[n // 2]) + 1e-200)
    apart = scores[1:] - scores[:-1] > 4 * slack[1:]
    if apart.all():
        n_above = np.arange(n, 0, -1)
        if n > _MOST_KNOTS:
            n_above = np.unique(np.geomspace(1, n, _MOST_KNOTS).round().astype(int))[::-1]
        return scores[n - n_above], np.log((n + 1) / n_above)
    first = np.flatnonzero(np.append(True, apart))
    last = np.append(first[1:], n) - 1
    tied = last > first
    # A tied value keeps the whole tie's p-value, which drops only just above it.
    knots = np.append(scores[last] + tied * slack[last], (scores[last] + 2 * slack[last])[tied])
    counts = np.append(n - first + 0.5 * tied, n - last[tied])
    order = np.argsort(-counts)
    return knots[order], np.log((n + 1) / counts[order])


def n_apart(held_out: Floats, most: int, risk: float) -> int:
    """How many top scores, up to `most`, lie so far beyond the rest that clean scores would show
    such a gap with a chance below `risk`."""
    scores = np.sort(held_out)
    n = len(scores)
    if n < _ROWS_FOR_A_GAP:
        return 0
    top = scores[::-1][: most + 1]
    gaps = top[:-1] - top[1:]
    wide = np.flatnonzero((gaps > top[1:] - scores[n // 2]) & (top[1:] > scores[n // 2]))
    for count in wide[::-1][:8] + 1:
        if EmpiricalDistribution.of(scores[:-count]).p_values(scores[-count:][:1])[0] < risk / n:
            return int(count)
    return 0


def own_p_values(held_out: Floats, lenient: Callable[[Ints], Floats] | None = None) -> Floats:
    """P-values for the very rows that the scores come from, each judged by the others.

    A few rows far beyond all the rest are judged by the rest, so that they cannot hide each other.
    `lenient` gives the scores by which to judge them.
    """
    p, order = EmpiricalDistribution.of(held_out).p_values(held_out), np.argsort(held_out)
    count = max(1, n_apart(held_out, len(held_out) // 10, 0.05))
    if len(held_out) > 2:
        rest, apart = EmpiricalDistribution.of(held_out[order[:-count]]), order[-count:]
        judged = lenient(apart) if lenient else held_out[apart]
        # Rows one step from the rest belong to it, or rows two steps out would seem far.
        is_near = (judged < held_out[apart]) & (rest.p_values(judged) > 1 / len(held_out))
        if is_near.any():
            apart, judged = apart[~is_near], judged[~is_near]
            rest = EmpiricalDistribution.of(np.delete(held_out, apart))
        p[apart] = np.minimum(p[apart], rest.p_values(judged))
    return p
