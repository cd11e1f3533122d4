"""The linear, polynomial, RBF and sigmoid kernels, and weighted sums of them."""

import math
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.svm import kernel_sums as loops
from offkilter.native.threads import slices, spread, stop_if_cancelled
from offkilter.native.vectors import LANES
from offkilter.stored import Stored

KERNELS = ("linear", "poly", "rbf", "sigmoid")

_PRODUCTS_AT_ONCE = 30_000_000
_VALUES_AT_ONCE = 500_000
_UNDERFLOWING = 2.0 ** (loops.LEAST_EXPONENT + 100)
_NO_MATRIX = np.empty((0, 0))


class Kernel(Stored, tag="kernel"):
    """k(x - origin, y - origin). The linear kernel is the polynomial (1 x.y + 0)^1."""

    name: str
    gamma: float
    degree: int
    coef0: float
    origin: Annotated[Floats, "P"]

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        """k(x, x) for each row."""
        if self.name == "rbf":
            return np.ones(len(x))
        moved = x - self.origin
        inner = self.gamma * np.einsum("ij,ij->i", moved, moved) + self.coef0
        return np.tanh(inner) if self.name == "sigmoid" else inner**self.degree

    def matrix(self, x: np.ndarray) -> np.ndarray:
        """k between every two rows."""
        return Expansion(self, x, np.zeros(len(x))).terms(x)


class Expansion:
    """f(x) = sum_j weights[j] k(rows[j], x). A row's value does not depend on its batch."""

    def __init__(self, kernel: Kernel, rows: np.ndarray, weights: np.ndarray) -> None:
        n_rows, n_columns = rows.shape
        self._origin = np.require(kernel.origin, np.float64, ["C", "W"])
        self._weights = np.require(weights, np.float64, ["C", "W"])
        self._degree = kernel.degree
        moved = rows - kernel.origin
        self._direction = weights @ moved if kernel.name == "linear" else None
        self._finish = {"rbf": loops.EXPONENTIAL, "sigmoid": loops.TANH}.get(
            kernel.name, loops.POWER
        )
        unit = 1.0 if self._finish == loops.POWER else 2 / math.log(2)
        right = np.zeros((n_rows + -n_rows % LANES, n_columns + 2))
        right[:, 1] = 1.0
        np.multiply(moved, unit * kernel.gamma, out=right[:n_rows, 2:])
        if kernel.name == "rbf":
            self._stretch = -unit * kernel.gamma / 2
            right[:n_rows, 0] = self._stretch * np.einsum("ij,ij->i", moved, moved)
        else:
            self._stretch = 0.0
            right[:, 0] = unit * kernel.coef0
        self._panels = right.reshape(-1, LANES, n_columns + 2).transpose(0, 2, 1).copy()

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self._direction is not None:
            return np.einsum("ij,j->i", x, self._direction) - self._origin @ self._direction
        size = max(48, _PRODUCTS_AT_ONCE // (self._panels.size + 16 * len(self._weights) + 1))
        if len(x) <= size:
            return self._run(self._finish, x, _NO_MATRIX)
        parts = slices(len(x), size)
        return np.concatenate(spread(lambda at: self._run(self._finish, x[at], _NO_MATRIX), parts))

    def terms(self, x: np.ndarray) -> np.ndarray:
        """k(rows[j], x[i]) at [i, j]."""
        values = np.empty((len(x), len(self._weights)))
        self._run(self._finish, x, values)
        return values

    def log(self, x: np.ndarray) -> np.ndarray:
        """ln f(x) for the RBF kernel and positive weights, also where f itself underflows."""
        sums = self(x)
        logs = np.log(sums)
        remote = np.flatnonzero(sums < _UNDERFLOWING)
        for part in slices(len(remote), _VALUES_AT_ONCE // len(self._weights) + 1):
            rows = remote[part]
            exponents = np.empty((len(rows), len(self._weights)))
            self._run(loops.POWER, x[rows], exponents)
            top = exponents.max(axis=1)
            shifted = np.maximum(exponents - top[:, None], loops.LEAST_EXPONENT)
            logs[rows] = top * math.log(2) + np.log(np.exp2(shifted) @ self._weights)
        return logs

    def _run(self, finish: int, x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        stop_if_cancelled()
        sums = np.zeros(len(x))
        x = np.require(x, np.float64, ["C", "W"])
        right = self._origin, self._stretch, self._panels, self._weights
        loops.accumulate(finish, self._degree, x, *right, *loops.scratch(x.shape[1]), sums, matrix)
        return sums
