"""Distance to the nearest training rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import require_choice, require_count
from offkilter.model.pipeline import Pipeline
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.native.neighbours import NeighbourIndex

_SUMMARIES: dict[str, Callable[..., Floats]] = {
    "largest": np.max,
    "mean": np.mean,
    "median": np.median,
}
# From here on, one fold hardly moves the columns' scales, so there is no need to refit.
_ROWS_TO_SHARE_SCALES = 100
_MOST_HELD_OUT = 4000


class NearestRows(Model, tag="nearest-rows"):
    points: Annotated[Floats, "n P"]
    n_neighbors: int
    method: str
    folds: Annotated[Ints, "n"] | None = None

    chunk_rows: ClassVar[int] = 1536

    def score(self, x: Floats, folds: Ints | None = None) -> Floats:
        """With `folds`, each row passes over the points of its own fold."""
        distances = self._index.query(x, self.n_neighbors, groups=folds).distances
        return _SUMMARIES[self.method](distances, axis=1)

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points, self.folds)


class KNN(NumericDetector):
    """Scores a row by its Euclidean distance to the nearest training rows, found exactly.

    It assumes no shape, so it follows clusters and curves. It misses small breaks of tight
    correlations, and the model holds every training row.

    Parameters
    ----------
    n_neighbors : how many rows count, at most all but one of the training rows.
    method : "largest" (the furthest of them), "mean" or "median".
    scale : standardise the columns first.

    Example
    -------
    >>> ok.KNN(n_neighbors=10, method="mean").fit(good).check(today)["flagged"].to_list()
    [False, True]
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
        n_neighbors = int(min(self.n_neighbors, len(points) - 1))
        return NearestRows(points, n_neighbors, self.method, training.folds())

    def _held_out_scores(self, scorer: Pipeline, rows: TrainingRows) -> Floats:
        """Searches all rows outside the fold: a sparser sample would set the limit too high."""
        model, n = scorer.model, rows.sample.n_rows
        assert isinstance(model, NearestRows)
        refit = rows.n_rows == n and rows.held_out.blanks().any()
        if refit or n < max(_ROWS_TO_SHARE_SCALES, 2 * model.n_neighbors):
            return super()._held_out_scores(scorer, rows)
        scores = np.full(n, np.nan)
        chosen = np.linspace(0, n - 1, min(n, _MOST_HELD_OUT)).round().astype(int)

        def score(part: slice) -> None:
            at = chosen[part]
            scores[at] = model.score(
                scorer.transformed(rows.held_out.take(at)).numbers, rows.folds[at]
            )

        model.score(model.points[:0])  # builds the index once, before threads share it
        threads.spread(score, threads.slices(len(chosen), 384), "Setting the limit")
        return scores
