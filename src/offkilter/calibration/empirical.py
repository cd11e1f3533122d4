"""A score's law from held-out scores: their ranks where they reach, a cautious tail beyond."""

import numpy as np

from offkilter.arrays import Floats
from offkilter.calibration.laws import LARGEST_SCORE, Law

_MOST_KNOTS = 1024


class EmpiricalLaw(Law):
    """Interpolates ranks up to the largest held-out score.

    Beyond it, the excess over the median has a Pareto tail with Hill's index. That is heavier
    than normal data needs and about right for heavy tails. The index rests on `n_tail` scores,
    and allowing for its error makes the tail heavier still.
    """

    n: int
    knots: Floats
    surprises: Floats
    median: float
    tail_index: float
    n_tail: int

    @classmethod
    def of(cls, held_out: Floats) -> "EmpiricalLaw":
        scores = np.sort(held_out)
        n = len(scores)
        knots, n_above = _ranks(scores)
        median = scores[(n - 1) // 2]
        excess = scores[scores > median] - median
        n_tail = min(len(excess) - 1, max(8, int(2 * np.sqrt(n))))
        index = np.log(excess[-n_tail:] / excess[-n_tail - 1]).mean() if n_tail > 0 else 1.0
        if not len(excess):  # the top half is tied, and only its own size offers a scale
            median -= max(median - scores[0], abs(median)) or 1.0
        surprises = np.log((n + 1) / n_above)
        return cls(n, knots, surprises, float(median), max(float(index), 0.1), max(n_tail, 4))

    def surprise(self, scores: Floats) -> Floats:
        surprise = np.interp(scores, self.knots, self.surprises)
        far = scores > self.knots[-1]
        if far.any():
            excess = np.log(scores[far] - self.median) - np.log(self.knots[-1] - self.median)
            k, t = self.n_tail, excess / self.tail_index
            surprise[far] += k * np.log1p(np.minimum(t, k) / k) + np.maximum(t - k, 0) / 2
        return surprise

    def score_at(self, surprise: Floats) -> Floats:
        k, bend = self.n_tail, self.n_tail * np.log(2)
        beyond = np.maximum(surprise - self.surprises[-1], 0)
        t = k * np.expm1(np.minimum(beyond, bend) / k) + 2 * np.maximum(beyond - bend, 0)
        with np.errstate(over="ignore"):
            tail = (self.knots[-1] - self.median) * np.expm1(t * self.tail_index)
        return np.minimum(np.interp(surprise, self.surprises, self.knots) + tail, LARGEST_SCORE)


def _ranks(scores: Floats) -> tuple[Floats, Floats]:
    """Rising knots, and how many of the sorted scores lie at or above each."""
    n = len(scores)
    # Scores that differ by rounding alone are ties.
    slack = 1e-9 * np.maximum(abs(scores), 1e-3 * abs(scores[n // 2]) + 1e-200)
    first = np.flatnonzero(np.append(True, scores[1:] - scores[:-1] > 4 * slack[1:]))
    after = np.append(first[1:], n)
    tied = after - first > 1
    # A tied value keeps the whole tie's p-value, which drops only just above it.
    knots = np.concatenate([scores[after - 1] + tied * slack[after - 1], scores[after - 1][tied]])
    knots[len(first) :] += 2 * slack[after - 1][tied]
    n_above = np.concatenate([n - first + 0.5 * tied, n - after[tied] + 1.0])
    order = np.argsort(-n_above)
    if len(order) > _MOST_KNOTS and not tied.any():
        steps = np.geomspace(1, len(order), _MOST_KNOTS).round().astype(int)
        order = order[np.unique(len(order) - steps)]
    return knots[order], n_above[order]


def own_p_values(held_out: Floats) -> Floats:
    """P-values for the very rows that the scores come from, each judged by the others.

    A few rows far beyond all the rest are judged by the rest, so that they cannot hide each other.
    """
    scores = np.sort(held_out)
    n = len(scores)
    p = EmpiricalLaw.of(scores).p_values(held_out)
    gaps = scores[1:] - scores[:-1]
    candidates = n - 1 - np.argsort(-gaps[::-1][: max(1, n // 10)])[:8]
    for n_rest in sorted({*candidates, n - 1}) if n > 2 else []:
        rest = EmpiricalLaw.of(scores[:n_rest])
        if n_rest == n - 1 or rest.p_values(scores[n_rest : n_rest + 1])[0] < 0.05 / n:
            apart = held_out >= scores[n_rest]
            p[apart] = np.minimum(p[apart], rest.p_values(held_out[apart]))
            break
    return p
