"""Distance to the nearest training rows."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import require_choice, require_count
from offkilter.kernels.neighbours import NeighbourIndex

_SUMMARIES = {"largest": np.max, "mean": np.mean, "median": np.median}


class NearestRows(Model):
    points: Floats
    n_neighbors: int
    method: str

    chunk_rows: ClassVar[int] = 1536

    def score(self, x: Floats) -> Floats:
        distances = self._index.query(x, self.n_neighbors).distances
        return _SUMMARIES[self.method](distances, axis=1)

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points)


class KNN(NumericDetector):
    """Scores a row by its Euclidean distance to the nearest training rows, found exactly.

    It assumes no shape, so it follows clusters and curves. It misses small breaks of tight
    correlations, and the model holds every training row.

    Parameters
    ----------
    n_neighbors : how many rows count, at most all but one of the training rows.
    method : "largest" (the furthest of them), "mean" or "median".
    scale : standardise the columns first.
    """

    n_neighbors: int = 5
    method: str = "largest"
    scale: bool = True

    _holds_rows: ClassVar[bool] = True

    def _check_own_parameters(self) -> None:
        require_count("n_neighbors", self.n_neighbors)
        require_choice("method", self.method, tuple(_SUMMARIES))

    def _fit_model(self, training: Training) -> NearestRows:
        points = training.matrix().copy()
        return NearestRows(points, int(min(self.n_neighbors, len(points) - 1)), self.method)
