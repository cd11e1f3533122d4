"""Auto's two ways of looking at a row's neighbours."""

from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated

import numpy as np
from scipy import linalg

from offkilter.arrays import Floats, Ints, Mask
from offkilter.detectors.numeric import Model
from offkilter.native import row_maps, threads
from offkilter.native.columns import means_and_spreads
from offkilter.native.neighbours import NeighbourIndex, Neighbours
from offkilter.stats.values import normal_scores
from offkilter.stored import Stored

_N_NEIGHBOURS = 10
_N_KNOTS = 24
_RIDGE = 0.1
# Keeps a pile of copies from making everything near it look infinitely far.
_LEAST_SPACING = 0.1


class View(Stored):
    def __call__(self, x: Floats) -> Floats:
        raise NotImplementedError

    def parts(self, steps: Floats) -> Floats:
        """Each feature's part in the squared length of steps in the view."""
        return steps**2


class NormalScores(View, tag="normal-scores"):
    """Maps each number column to its normal scores: crowded ranges stretch, long tails shrink."""

    knots: Annotated[Floats, "k n"]
    values: Annotated[Floats, "k n"]

    @classmethod
    def fit(cls, numbers: Floats) -> NormalScores:
        knots, values = normal_scores(numbers, _N_KNOTS)
        # A column keeps its spread, which is below 1 for a rare flag.
        numbers = np.ascontiguousarray(numbers)
        before = means_and_spreads(numbers)[1].clip(max=1)
        after = means_and_spreads(cls(knots, values)(numbers))[1]
        varies = knots[:, -1] > knots[:, 0]
        return cls(
            knots, values * np.divide(before, after, np.ones(len(knots)), where=varies)[:, None]
        )

    def __call__(self, x: Floats) -> Floats:
        mapped = x.copy()
        row_maps.interpolate(mapped, self.knots, self.values)
        return mapped


class LocalWhitening(View, tag="local-whitening"):
    """Measures in units of how rows differ from their neighbours, so that a step along the data
    counts for little and a step off it for much."""

    lower: Annotated[Floats, "P P"]

    @classmethod
    def fit(cls, x: Floats, nearest: Ints) -> LocalWhitening:
        steps = x - sum(x.take(column, axis=0) for column in nearest.T) / nearest.shape[1]
        scatter = steps.T @ steps / len(x)
        unit = scatter.diagonal().mean()
        # Among exact copies the steps are rounding errors, with no shape to learn.
        shape = scatter / unit if unit > 1e-20 else np.zeros_like(scatter)
        precision = linalg.inv(shape + _RIDGE * np.eye(len(shape)), assume_a="pos")
        return cls(np.linalg.cholesky(precision))

    def __call__(self, x: Floats) -> Floats:
        whitened = np.zeros(x.shape)
        row_maps.add_triangular_product(x, self.lower, whitened)
        return whitened

    def parts(self, steps: Floats) -> Floats:
        return (steps @ self._back) * (steps @ self.lower.T)

    @cached_property
    def _back(self) -> Floats:
        return np.linalg.inv(self.lower)


class LocalDistance(Model, tag="local-distance"):
    """The distance to the nearest rows in a view, discounted where those are sparse themselves."""

    view: View
    points: Annotated[Floats, "n P"]
    spacing: Annotated[Floats, "n"]  # each point's own distance, as a multiple of the mean
    locality: float  # 0 ignores the spacing; 1 divides by it, as the local outlier factor does

    @classmethod
    def fit(cls, view: View, x: Floats, locality: float) -> tuple[LocalDistance, Neighbours]:
        """The model, and the neighbours of its own rows."""
        points = view(x)
        index = NeighbourIndex(points)
        parts = threads.spread(
            lambda part: _nearest(index, points[part], len(x)), threads.slices(len(x), 1024)
        )
        own = Neighbours(*map(np.concatenate, zip(*parts, strict=True)))
        spacing = _weighted(own.distances)
        model = cls(view, points, spacing / (spacing.mean() or 1.0), locality)
        vars(model)["_index"] = index
        return model, own

    def among(self, kept: Mask) -> LocalDistance:
        return replace(self, points=self.points[kept], spacing=self.spacing[kept])

    def score(self, x: Floats) -> Floats:
        distances, indices = _nearest(self._index, self.view(x), len(self.points))
        around = np.einsum("ij->i", self.spacing[indices]) / indices.shape[1] + _LEAST_SPACING
        return _weighted(distances) / around**self.locality

    def blame(self, x: Floats) -> Floats:
        points = self.view(x)
        nearest = _nearest(self._index, points, len(self.points)).indices.T
        weighted = zip(_weights(len(nearest)), nearest, strict=True)
        return sum(
            (w * self.view.parts(points - self.points[at]) for w, at in weighted), np.zeros(x.shape)
        )

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points)


def _nearest(index: NeighbourIndex, queries: Floats, n_points: int) -> Neighbours:
    return index.query(queries, min(_N_NEIGHBOURS, n_points - 1))


def _weighted(distances: Floats) -> Floats:
    """The mean in which the i-th nearest row counts 1/i."""
    return distances @ _weights(distances.shape[1])


@cache
def _weights(count: int) -> Floats:
    weights = 1 / np.arange(1, count + 1)
    return weights / weights.sum()
