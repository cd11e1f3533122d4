"""Whether held-out scores contradict a distribution, where it matters: in the upper tail."""

import numpy as np
from scipy import special

from offkilter.arrays import Floats
from offkilter.stats.distributions import Distribution

_TOO_MANY, _TOO_FEW = 0.03, 0.005


def contradicts(held_out: Floats, distribution: Distribution) -> bool:
    """Count the scores beyond several of its limits, and test each count as a binomial.

    Doubting a true distribution costs little, so too many exceedances are readily believed.
    """
    n = len(held_out)
    rates = np.array([0.25, 0.1, 0.03, 0.01, 0.003, 1e-3, 0.03 / n])
    limits = distribution.score_at(-np.log(rates))
    counts = n - np.searchsorted(np.sort(held_out), limits, side="right")
    at_least, at_most = special.bdtrc(counts - 1, n, rates), special.bdtr(counts, n, rates)
    if _too_uneven(held_out[:: 1 + n // 2000], distribution):
        return True
    return bool((at_least[1:] < _TOO_MANY).any() or (at_most < _TOO_FEW).any())


def _too_uneven(held_out: Floats, distribution: Distribution) -> bool:
    """Greenwood's test, which sees mildly heavy tails sooner than counts do. If it holds, the
    surprisals are exponential, and this ratio is 2 with a standard error of 2/sqrt(n)."""
    surprisals = distribution.surprisal(held_out)
    ratio = len(surprisals) * (surprisals @ surprisals) / surprisals.sum() ** 2
    return bool(ratio > 2 + 1.5 * 2 / np.sqrt(len(surprisals)))


def contradicts_in_bulk(held_out: Floats, distribution: Distribution) -> bool:
    """Whether far too many scores exceed its median. A few outliers cannot cause that."""
    count = np.count_nonzero(held_out > distribution.limit(0.5))
    return bool(special.bdtrc(count - 1, len(held_out), 0.5) < 0.005)
