"""Descent on nested working sets: a sixth of the rows at a time, down to what SMO can hold."""

from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.svm import smo
from offkilter.detectors.svm.kernel_functions import Expansion, Kernel
from offkilter.native.threads import stop_if_cancelled

ROUNDING = 1e-13
DENSE_ROWS = 384

_INNER_ROUNDS = 12
_STEPS_A_ROW = 20
_STEP_OVERHEAD = 64  # in rows


class Descent:
    """Rows whose weights, each within [0, cap], and gradients are improved in place.

    A `dense` set keeps its kernel matrix. `work` counts kernel values and SMO's row visits.
    """

    def __init__(
        self, kernel: Kernel, x: Floats, alpha: Floats, gradient: Floats, cap: float
    ) -> None:
        self.kernel, self.x = kernel, x
        self.alpha, self.gradient, self.cap = alpha, gradient, cap
        self.dense = len(x) <= DENSE_ROWS
        self.work = 0

    @cached_property
    def matrix(self) -> Floats:
        self.work += len(self.x) ** 2
        return self.kernel.matrix(self.x)

    def fill(self, ranks: Floats) -> None:
        """Bring the weights to a sum of 1: add at the lowest ranks, or take from the highest."""
        lack = 1.0 - self.alpha.sum()
        order = np.argsort(ranks if lack > 0 else -ranks)
        alpha, bound = self.alpha[order], self.cap if lack > 0 else 0.0
        left = abs(lack) - np.cumsum(np.abs(bound - alpha))
        # Sums of many equal weights round, and a crumb of weight would count as a free row.
        crumb = 1e-7 * self.cap
        n_bound = np.count_nonzero(left > -crumb)
        rest = left[n_bound - 1] if n_bound else abs(lack)
        alpha[:n_bound] = bound
        if rest > crumb:
            alpha[n_bound : n_bound + 1] += np.copysign(rest, lack)
        self._reweigh(order[: n_bound + 1], alpha[: n_bound + 1])

    def disorder(self) -> float:
        """How far the worst two gradients are out of order, less what rounding explains."""
        lowest = self.gradient[self.alpha < self.cap].min(initial=np.inf)
        highest = self.gradient[self.alpha > 0].max(initial=-np.inf)
        return float(highest - lowest - ROUNDING * min(abs(highest), abs(lowest)))

    def improve(self, tolerance: float) -> None:
        """One round: descend on the rows that are most out of order, then update the others."""
        stop_if_cancelled()
        n = len(self.x)
        may_gain, may_lose = self.alpha < self.cap, self.alpha > 0
        n_free = int(np.count_nonzero(may_gain & may_lose))
        dense_half = min(n_free + DENSE_ROWS // 2, smo.MAX_ROWS // 2)
        self.dense = self.dense or n <= 2 * dense_half
        if self.dense:
            state = self.matrix, self.matrix.diagonal().copy(), self.alpha, self.gradient, self.cap
            size = n + _STEP_OVERHEAD
            self.work += size * (smo.pair_steps(*state, tolerance, _STEPS_A_ROW * size) + 20)
            return
        half = max(dense_half, n // 12)
        gaining = np.where(may_gain, self.gradient, np.inf)
        losing = np.where(may_lose, -self.gradient, np.inf)
        at = np.union1d(np.argpartition(gaining, half)[:half], np.argpartition(losing, half)[:half])
        part = Descent(self.kernel, self.x[at], self.alpha[at], self.gradient[at], self.cap)
        part.dense = half == dense_half
        # Precision is wasted while rows outside the part are in disorder too.
        gaining[at] = losing[at] = np.inf
        elsewhere = -losing.min() - gaining.min()
        tolerance = max(tolerance, 0.1 * elsewhere)
        for _ in range(_INNER_ROUNDS):
            part.improve(tolerance)
            if part.dense or part.disorder() <= tolerance:
                break
        self.work += part.work
        self._reweigh(at, part.alpha)

    def _reweigh(self, at: Ints, alpha: Floats) -> None:
        """Give the rows `at` new weights, and every row its new gradient."""
        change = alpha - self.alpha[at]
        self.alpha[at] = alpha
        at, change = at[change != 0], change[change != 0]
        if self.dense:
            self.gradient += change @ self.matrix[at]
        else:
            self.gradient += Expansion(self.kernel, self.x[at], change)(self.x)
        self.work += len(self.x) * (len(at) + 20)
