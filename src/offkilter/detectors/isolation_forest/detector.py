"""The isolation forest of Liu, Ting and Zhou (2008)."""

from functools import cached_property
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.isolation_forest import forest, forest_sweep
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import is_number, require, require_count
from offkilter.model.held_out import cross_fit
from offkilter.model.training import TrainingRows


class Forest(Model, tag="forest"):
    """The score is c/h, for a row of mean path length h, times one plus its overshoot of the
    training ranges. The published statistic is 2^(-1/score)."""

    trees: forest.Trees
    average_total: float  # c, summed over the trees and in their units
    ranges: Annotated[Floats, "3 P"]

    def score(self, x: Floats) -> Floats:
        if forest_sweep.beats_walking(self.trees, x):
            totals = forest_sweep.sweep(self._plan, x)
        else:
            totals = forest.walk(self.trees, x)
        forest.totals_to_scores(totals, self.average_total, x, self.ranges)
        return totals

    def to_statistic(self, scores: Floats) -> Floats:
        return np.exp2(-1.0 / scores)

    @np.errstate(divide="ignore")
    def from_statistic(self, statistics: Floats) -> Floats:
        return 1 / abs(np.log2(statistics.clip(0, 1)))

    @cached_property
    def _plan(self) -> forest_sweep.Plan:
        return forest_sweep.plan_sweep(self.trees)


class IsolationForest(NumericDetector):
    """Finds the rows that a few random cuts set apart from the rest.

    It is very fast, and needs no scaling and no assumption about the columns' distributions. Its
    cuts follow the axes, so it misses broken correlations. The score is the paper's s(x), between
    0 and 1, except that it goes on rising outside the training range.

    Parameters
    ----------
    n_estimators : the number of trees.
    max_samples : the rows that each tree is grown on, as a count or as a share such as 0.5 or 1.0.

    Example
    -------
    >>> ok.IsolationForest(n_estimators=50).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    n_estimators: int = 100
    max_samples: int | float = 256

    def _check_own_parameters(self) -> None:
        require_count("n_estimators", self.n_estimators)
        size = self.max_samples
        holds = is_number(size) and (size >= 2 if isinstance(size, Integral) else 0 < size <= 1)
        require("max_samples", size, holds, "a count of at least 2, or a share such as 0.5 or 1.0")

    def _fit_model(self, training: Training) -> Forest:
        n_trees, n_sampled = int(self.n_estimators), self._n_sampled(training.rows.n_rows)
        x = training.matrix(n_trees * n_sampled)
        trees = forest.grow(x, n_trees, n_sampled, training.rows.rng())
        average_total = float(n_trees * trees.units * forest.average_path_length(n_sampled)[-1])
        low, high = training.ranges
        return Forest(trees, average_total, np.array([low, high, 1 / (high - low)]))

    def _held_out_scores(self, scorer: Any, rows: TrainingRows) -> Floats:
        small_trees = isinstance(self.max_samples, Integral) and int(self.max_samples) <= 1024
        return cross_fit(self._fit_scorer, scorer, rows, halves=small_trees)

    def _n_sampled(self, n_rows: int) -> int:
        size = self.max_samples
        wanted = size if isinstance(size, Integral) else max(2, size * n_rows)
        return min(int(wanted), n_rows)
