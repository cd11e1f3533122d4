"""Fitted boundaries: a weighted sum f of kernels on the support vectors, and its limit."""

from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.numeric import Model
from offkilter.detectors.svm.dual import Solution
from offkilter.detectors.svm.kernel_functions import Expansion, Kernel

# The boundary is moved out by this share, so that rounding leaves the rows on it inside.
_SLACK = 1e-12
# Where f falls below this share of rho, rho - f would soon round to rho for every row.
_VANISHING = 1e-11
_TERMS_A_CHUNK = 4_000_000


class Boundary(Model):
    kernel: Kernel
    positions: Annotated[Ints, "n"]  # of the support vectors, among the rows that were fitted
    vectors: Annotated[Floats, "n P"]
    weights: Annotated[Floats, "n"]
    level: float  # on the boundary: f, less k(x, x) / 2 for a `Sphere`
    squared_norm: float  # alpha'K alpha

    @property
    def chunk_rows(self) -> int:
        n_terms = 1 if self.kernel.name == "linear" else len(self.weights)
        return min(max(_TERMS_A_CHUNK // n_terms, 256), super().chunk_rows)

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.kernel, self.vectors, self.weights)


class Plane(Boundary, tag="plane"):
    """The statistic is rho - f. The score divides it by |w|, which differs between refits."""

    def score(self, x: Floats) -> Floats:
        return (self.level - self.expansion(x)) / self._norm

    def to_statistic(self, scores: Floats) -> Floats:
        return scores * self._norm

    def from_statistic(self, statistics: Floats) -> Floats:
        return statistics / self._norm

    @property
    def _norm(self) -> float:
        return 1.0 if self.kernel.name == "sigmoid" else self.squared_norm**0.5


class Sphere(Boundary, tag="sphere"):
    """The score is D2 - R^2, in which alpha'K alpha cancels."""

    def score(self, x: Floats) -> Floats:
        return self.kernel.diagonal(x) - 2 * (self.expansion(x) - self.level)

    @property
    def squared_radius(self) -> float:
        return self.squared_norm - 2 * self.level


class Contour(Boundary, tag="rbf-boundary"):
    """The RBF kernel's plane and sphere. The score is -ln f, which grows without bound.

    The statistic is `times` (rho - f). Where f vanishes it goes on rising, by less than 1e-8 rho
    in all, so that remote rows keep their order.
    """

    times: float

    def score(self, x: Floats) -> Floats:
        return -self.expansion.log(x)

    def to_statistic(self, scores: Floats) -> Floats:
        near = np.minimum(scores, self._remote)
        creep = self.level * _VANISHING * np.log1p(scores - near)
        return self.times * (self.level - np.exp(-near) + creep)

    def from_statistic(self, statistics: Floats) -> Floats:
        f, least = self.level - statistics / self.times, self.level * _VANISHING
        return -np.log(np.maximum(f, least)) + np.expm1(np.clip(1 - f / least, 0, 700))

    @property
    def squared_radius(self) -> float:
        return 1 - 2 * self.level + self.squared_norm

    @cached_property
    def _remote(self) -> float:
        return -float(np.log(self.level * _VANISHING))


def boundary_from(kernel: Kernel, x: Floats, solution: Solution, sphere: bool) -> Boundary:
    """The model that a solution for the rows `x` describes."""
    at = np.flatnonzero(solution.alpha)
    vectors, weights = x[at], solution.alpha[at]
    squared_norm = float(weights @ solution.gradient[at])
    if sphere and kernel.name != "rbf":
        squared_norm += float(weights @ kernel.diagonal(vectors)) / 2
    level = solution.level()
    level -= _SLACK * (abs(level) + abs(squared_norm))
    fields = kernel, at, vectors, weights, level, squared_norm
    if kernel.name == "rbf":
        return Contour(*fields, 2.0 if sphere else 1.0)
    return Sphere(*fields) if sphere else Plane(*fields)
