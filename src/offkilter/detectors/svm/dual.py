"""The dual problem that the one-class SVM and SVDD share, solved without an n x n matrix.

    minimise alpha'K alpha / 2 - alpha'pull,  with sum(alpha) = 1 and 0 <= alpha <= 1 / (nu n)

`pull` is half of K's diagonal for a sphere, and 0 for a plane. At the optimum one level parts the
gradient K alpha - pull: rows below it have full weight, and rows above it have none.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from offkilter import progress
from offkilter.arrays import Floats, Mask
from offkilter.detectors.svm.descent import ROUNDING, Descent
from offkilter.detectors.svm.kernel_functions import Expansion, Kernel
from offkilter.errors import OffkilterError

# Gradients may be out of order by these shares of the kernel's scale.
_TIGHT, _ROUGH, _LOOSEST = 1e-9, 1e-4, 1e-2
# A plane has no direction once |w|^2 is this share of its support vectors' squared length.
_CANCELLED = 1e-6
_LEAST_ALLOWANCE = 30_000_000
_REFIT_PRODUCTS = 8_000_000

_DEGENERATE = (
    "The one-class SVM with the {kernel} kernel is degenerate on these rows: they surround the "
    "origin, so no plane parts them from it (w = 0). Use SVDD, or kernel='rbf'."
)
_UNSOLVED = (
    "The {kernel} kernel with nu={nu} did not converge on these rows within its limit of work. "
    "Use scale=True, a larger nu, or SVDD with kernel='rbf'."
)


class Solution(NamedTuple):
    alpha: Floats
    gradient: Floats
    cap: float

    def level(self) -> float:
        """The gradient of the free rows; with none, midway between the two kinds of bound row.

        Free rows agree to the solver's tolerance. Taking the least leaves none of them outside.
        """
        full = self.alpha >= self.cap
        if full.all():
            return float(self.gradient.max())
        above = self.gradient[~full].min()
        if self.alpha[~full].any():
            return float(above)
        return float(min(above, (above + self.gradient[full].max()) / 2))


class Dual:
    """The problem for the rows `x`, which are finite."""

    def __init__(self, kernel: Kernel, x: Floats, nu: float, sphere: bool) -> None:
        self.kernel, self.x, self.nu = kernel, x, nu
        # Where k(x, x) is constant, the sphere and the plane have the same weights.
        self.sphere = sphere and kernel.name != "rbf"
        self._diagonal = kernel.diagonal(x)
        self._pull = self._diagonal / 2 if self.sphere else np.zeros(len(x))

    def solve(self) -> Solution:
        """The optimum. Rows that admit none, or none in bounded work, are refused."""
        if not (0 < self.kernel.gamma < np.inf and np.abs(self._diagonal).max() < 1e150):
            raise OffkilterError(
                f"The {self.kernel.name} kernel overflows on these rows. "
                "Use scale=True, a smaller gamma or a lower degree."
            )
        if not self._typical_distance:
            raise OffkilterError(
                f"The {self.kernel.name} kernel has the same value for all these rows. "
                "Leave gamma and coef0 at their defaults, and use scale=True."
            )
        with progress.task("Finding the boundary"):
            rows, failure = self._solve(self.x, self._diagonal, self._pull, _TIGHT)
        if failure:
            raise OffkilterError(failure.format(kernel=self.kernel.name, nu=self.nu))
        return Solution(rows.alpha, rows.gradient, rows.cap)

    def refit_without(self, solution: Solution, held: Mask) -> tuple[Floats, Solution]:
        """The solution without the rows where `held` is true, reached from that on all rows.

        In a large table only the support vectors and the rows next to them take part. The rows
        that took part are returned too.
        """
        kept, support = np.flatnonzero(~held), solution.alpha > 0
        n_support, cap = np.count_nonzero(support), self._cap(len(kept))
        n_near = max(3 * n_support // 2 + 1, _REFIT_PRODUCTS // n_support)
        near = kept[np.argsort(np.where(support, -np.inf, solution.gradient)[kept])[:n_near]]
        x, pull = self.x[near], self._pull[near]
        lost = Expansion(self.kernel, self.x[held & support], solution.alpha[held & support])(x)
        gradient = cap / solution.cap * (solution.gradient[near] + pull - lost) - pull
        rows = Descent(self.kernel, x, solution.alpha[near] / solution.cap * cap, gradient, cap)
        rows.fill(gradient)
        self._descend(rows, self._diagonal[near], _ROUGH)
        return x, Solution(rows.alpha, rows.gradient, cap)

    def _solve(
        self, x: Floats, diagonal: Floats, pull: Floats, precision: float
    ) -> tuple[Descent, str | None]:
        """Descend from a guess, which for many rows is the solution on a quarter of them."""
        rows = Descent(self.kernel, x, np.zeros(len(x)), -pull, self._cap(len(x)))
        if rows.dense:
            guess = rows.matrix.sum(axis=1) / len(x)
        else:
            coarse, _ = self._solve(x[::4].copy(), diagonal[::4], pull[::4], _ROUGH)
            support = coarse.alpha > 0
            guess = Expansion(self.kernel, coarse.x[support], coarse.alpha[support])(x)
        rows.fill(guess - pull)
        return rows, self._descend(rows, diagonal, precision)

    def _cap(self, n_rows: int) -> float:
        # Any cap above 1 is idle, and a huge one would swamp sums of weights.
        return 1.0 / max(self.nu * n_rows, 0.5)

    def _descend(self, rows: Descent, diagonal: Floats, precision: float) -> str | None:
        """Improve `rows` until they are in order, or else return why that failed.

        Past an allowance of work the tolerance widens quickly, which bounds the time that a
        nearly singular kernel matrix can take.
        """
        while True:
            scale = self._typical_distance
            if not self.sphere and self.kernel.name == "sigmoid":  # |w|^2 can have either sign
                scale = min(scale, float(rows.gradient.std()) + _CANCELLED * scale)
            elif not self.sphere:
                squared_norm = float(rows.alpha @ rows.gradient)
                cancelled = _CANCELLED * float(rows.alpha @ diagonal) + ROUNDING * scale
                if self.kernel.name != "rbf" and squared_norm <= cancelled:
                    return _DEGENERATE
                scale = min(scale, squared_norm)
            allowance = _LEAST_ALLOWANCE + 5 * len(rows.x) * np.count_nonzero(rows.alpha)
            share = precision * max(1.0, rows.work / allowance) ** 4
            if rows.disorder() <= min(share, _LOOSEST) * scale:
                return None
            if share > _LOOSEST:
                return _UNSOLVED
            rows.improve(share * scale)

    @cached_property
    def _typical_distance(self) -> float:
        """The kernel's scale: the median squared distance from one row, in its feature space.

        Distances that rounding would swamp count as the least that it does not.
        """
        diagonal = self._diagonal
        middle = np.argpartition(diagonal, len(diagonal) // 2)[len(diagonal) // 2]
        products = Expansion(self.kernel, self.x[middle, None], np.ones(1))(self.x)
        squares = np.abs(diagonal + diagonal[middle] - 2 * products)
        noise = ROUNDING * abs(diagonal[middle])
        apart = np.sort(squares[squares > noise])
        if len(apart):
            return float(apart[len(apart) // 2])
        return float(noise if np.ptp(diagonal) > noise else 0.0)
