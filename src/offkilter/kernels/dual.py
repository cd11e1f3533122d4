"""The dual problem that the one-class SVM and SVDD share, solved without an n x n matrix.

    minimise alpha'K alpha / 2 - alpha'pull,  with sum(alpha) = 1 and 0 <= alpha <= 1 / (nu n)

`pull` is half of K's diagonal for a sphere, and 0 for a plane. At the optimum one level parts the
gradient K alpha - pull: rows below it have full weight, and rows above it have none.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from offkilter import progress
from offkilter.errors import OffkilterError
from offkilter.kernels.kernel_functions import Expansion, Kernel
from offkilter.kernels.smo import pair_steps
from offkilter.kernels.threads import stop_if_cancelled

# Gradients may be out of order by these shares of the kernel's scale.
_TIGHT, _ROUGH, _LOOSEST = 1e-9, 1e-3, 1e-2
_ROUNDING = 1e-13
# A plane has no direction once |w|^2 is this share of its support vectors' squared length.
_CANCELLED = 1e-6
_DENSE_ROWS = 384
_INNER_ROUNDS = 12
_STEPS_A_ROW = 20
_LEAST_ALLOWANCE = 30_000_000
_REFIT_PRODUCTS = 8_000_000


class Solution(NamedTuple):
    alpha: np.ndarray
    gradient: np.ndarray
    cap: float

    def level(self) -> float:
        """The mean gradient of free rows; with none, midway between the two kinds of bound row."""
        full, empty = self.alpha >= self.cap, self.alpha <= 0
        free = self.gradient[~(full | empty)]
        if len(free):
            return float(free.mean())
        below = self.gradient[full].max()
        return float((below + self.gradient[empty].min()) / 2 if empty.any() else below)


class _Rows:
    """Some rows with their weights and gradients, and the descent that improves them in place."""

    def __init__(self, kernel: Kernel, x: np.ndarray, state: Solution) -> None:
        self.kernel, self.x = kernel, x
        self.alpha, self.gradient, self.cap = state
        self.work = 0

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.kernel.matrix(self.x)

    def reweigh(self, at: np.ndarray, alpha: np.ndarray) -> None:
        """Give the rows `at` new weights, and every row its new gradient."""
        change = alpha - self.alpha[at]
        self.alpha[at] = alpha
        moved = change != 0
        if len(self.x) <= _DENSE_ROWS:
            self.gradient += change[moved] @ self.matrix[at[moved]]
        else:
            self.gradient += Expansion(self.kernel, self.x[at[moved]], change[moved])(self.x)
        self.work += len(self.x) * (np.count_nonzero(moved) + 20)

    def fill(self, ranks: np.ndarray) -> None:
        """Bring the weights to a sum of 1: add at the lowest ranks, or take from the highest."""
        lack = 1.0 - self.alpha.sum()
        order = np.argsort(ranks if lack > 0 else -ranks)
        alpha, bound = self.alpha[order], self.cap if lack > 0 else 0.0
        # Sums of many equal weights round, and a crumb of weight would count as a free row.
        left = abs(lack) - np.cumsum(np.abs(bound - alpha))
        crumb = 1e-7 * min(self.cap, 1.0)
        n_bound = np.count_nonzero(left > -crumb)
        rest = left[n_bound - 1] if n_bound else abs(lack)
        alpha[:n_bound] = bound
        if rest > crumb:
            alpha[n_bound : n_bound + 1] += np.copysign(rest, lack)
        self.reweigh(order[: n_bound + 1], alpha[: n_bound + 1])

    def disorder(self) -> float:
        """How far the worst two gradients are out of order, less what rounding explains."""
        lowest = self.gradient[self.alpha < self.cap].min(initial=np.inf)
        highest = self.gradient[self.alpha > 0].max(initial=-np.inf)
        return float(highest - lowest - _ROUNDING * min(abs(highest), abs(lowest)))

    def improve(self, tolerance: float) -> None:
        """One round: descend on the rows that are most out of order, then update the others."""
        stop_if_cancelled()
        n = len(self.x)
        if n <= _DENSE_ROWS:
            problem = self.matrix, self.matrix.diagonal().copy(), self.alpha, self.gradient
            self.work += n * (pair_steps(*problem, self.cap, tolerance, _STEPS_A_ROW * n) + n)
            return
        half = max(_DENSE_ROWS, n // 6) // 2
        gaining = np.where(self.alpha < self.cap, self.gradient, np.inf)
        losing = np.where(self.alpha > 0, -self.gradient, np.inf)
        at = np.union1d(np.argpartition(gaining, half)[:half], np.argpartition(losing, half)[:half])
        part = _Rows(self.kernel, self.x[at], Solution(self.alpha[at], self.gradient[at], self.cap))
        # Precision is wasted while rows outside the part are in disorder too.
        gaining[at] = losing[at] = np.inf
        elsewhere = -losing.min() - gaining.min()
        tolerance = max(tolerance, 0.1 * elsewhere, 1e-4 * part.disorder())
        for _ in range(_INNER_ROUNDS):
            part.improve(tolerance)
            if len(at) <= _DENSE_ROWS or part.disorder() <= tolerance:
                break
        self.work += part.work
        self.reweigh(at, part.alpha)


class Dual:
    """The problem for the rows `x`, which are finite."""

    def __init__(self, kernel: Kernel, x: np.ndarray, nu: float, sphere: bool) -> None:
        self.kernel, self.x, self.nu = kernel, x, nu
        # Where k(x, x) is constant, the sphere and the plane have the same weights.
        self.sphere = sphere and kernel.name != "rbf"
        with np.errstate(over="ignore"):
            self._diagonal = kernel.diagonal(x)
        if not np.abs(self._diagonal).max() < 1e150:
            raise OffkilterError(
                f"The {kernel.name} kernel overflows on these rows. "
                "Use scale=True, a smaller gamma or a lower degree."
            )
        self._pull = self._diagonal / 2 if self.sphere else np.zeros(len(x))

    def solve(self) -> Solution:
        """The optimum. Rows that admit none, or none in bounded work, are refused."""
        with progress.task("Finding the boundary"):
            return self._solve(_TIGHT)

    def refit_without(self, solution: Solution, held: np.ndarray) -> tuple[np.ndarray, Solution]:
        """The solution without the rows where `held` is true, reached from that on all rows.

        In a large table only the support vectors and the rows next to them take part. The rows
        that took part are returned too.
        """
        kept = np.flatnonzero(~held)
        cap, support = self._cap(len(kept)), solution.alpha > 0
        n_support = np.count_nonzero(support)
        n_near = max(3 * n_support // 2 + 1, _REFIT_PRODUCTS // n_support)
        ranks = np.where(support, -np.inf, solution.gradient)[kept]
        near = kept[np.argsort(ranks)[:n_near]]
        x, pull, growth = self.x[near], self._pull[near], cap / solution.cap
        lost = Expansion(self.kernel, self.x[held & support], solution.alpha[held & support])(x)
        gradient = growth * (solution.gradient[near] + pull - lost) - pull
        rows = _Rows(
            self.kernel, x, Solution(solution.alpha[near] / solution.cap * cap, gradient, cap)
        )
        rows.fill(gradient)
        self._descend(rows, self._diagonal[near], _ROUGH)
        return x, Solution(rows.alpha, rows.gradient, cap)

    def _solve(self, precision: float) -> Solution:
        n = len(self.x)
        rows = _Rows(self.kernel, self.x, Solution(np.zeros(n), -self._pull, self._cap(n)))
        if n <= _DENSE_ROWS:
            guess = rows.matrix.mean(axis=1)
        else:
            coarse = Dual(self.kernel, self.x[::4].copy(), self.nu, self.sphere)
            alpha = coarse._solve(_ROUGH).alpha
            guess = Expansion(self.kernel, coarse.x[alpha > 0], alpha[alpha > 0])(self.x)
        rows.fill(guess - self._pull)
        self._descend(rows, self._diagonal, precision)
        return Solution(rows.alpha, rows.gradient, rows.cap)

    def _cap(self, n: int) -> float:
        # Any cap above 1 is idle; a finite one keeps sums of it finite.
        return 1.0 / max(self.nu * n, 0.5)

    def _descend(self, rows: _Rows, diagonal: np.ndarray, precision: float) -> None:
        """Improve `rows` until they are in order. Only a tight solve refuses; a rough one stops.

        Past an allowance of work the tolerance widens quickly, which bounds the time that a
        nearly singular kernel matrix can take.
        """
        while True:
            scale = self._typical_distance
            if not self.sphere and self.kernel.name != "sigmoid":
                length = float(rows.alpha @ rows.gradient)
                cancelled = _CANCELLED * float(rows.alpha @ diagonal) + _ROUNDING * scale
                if self.kernel.name != "rbf" and length <= cancelled:
                    return self._give_up(precision, _DEGENERATE)
                scale = min(scale, length)
            allowance = _LEAST_ALLOWANCE + 5 * len(rows.x) * np.count_nonzero(rows.alpha)
            share = precision * max(1.0, rows.work / allowance) ** 4
            if rows.disorder() <= min(share, _LOOSEST) * scale:
                return None
            if share > _LOOSEST:
                return self._give_up(precision, _UNSOLVED)
            rows.improve(share * scale)

    def _give_up(self, precision: float, message: str) -> None:
        if precision == _TIGHT:
            raise OffkilterError(message.format(kernel=self.kernel.name, nu=self.nu))

    @cached_property
    def _typical_distance(self) -> float:
        """The kernel's scale: a median squared distance between rows in its feature space."""
        step = -(-len(self.x) // 32)
        diagonal = self._diagonal[::step]
        squares = np.abs(diagonal + diagonal[:, None] - 2 * self.kernel.matrix(self.x[::step]))
        apart = np.sort(squares[squares > _ROUNDING * np.abs(diagonal)])
        return float(apart[len(apart) // 2] if len(apart) else np.abs(self._diagonal).max())


_DEGENERATE = (
    "The one-class SVM with the {kernel} kernel is degenerate on these rows: they surround the "
    "origin, so no plane parts them from it (w = 0). Use SVDD, or kernel='rbf'."
)
_UNSOLVED = (
    "The {kernel} kernel with nu={nu} did not converge on these rows within its limit of work. "
    "Use scale=True, a larger nu, or SVDD with kernel='rbf'."
)
