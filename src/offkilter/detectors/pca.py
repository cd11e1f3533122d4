"""Principal-component monitoring: T-squared within the model, and Q off it."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model, NumericDetector, Training
from offkilter.detectors.parameters import is_number, require
from offkilter.model.held_out import cross_fit
from offkilter.model.training import TrainingRows
from offkilter.native.products import Metric
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import FrameStyle, as_cells


class Components(Model, tag="principal-components"):
    mean: Annotated[Floats, "P"]
    components: Annotated[Floats, "k P"]  # one in each row
    variances: Annotated[Floats, "k"]
    residual_variance: float  # Q over this is about chi-square; infinite if nothing is left out

    def score(self, x: Floats) -> Floats:
        return self._metric.squared_norms(x)

    def blame(self, x: Floats) -> Floats:
        """Reconstruction-based contributions: the fall in the index when a cell is put right."""
        weights = self._metric.lower @ self._metric.lower.T
        return ((x - self.mean) @ weights) ** 2 / weights.diagonal()

    def contributions(self, x: Floats) -> tuple[Floats, Floats]:
        """Each feature's share of T-squared and of Q. Both are squares, and sum to the whole."""
        along = (x - self.mean) @ self.components.T
        t2 = (along / np.sqrt(self.variances)) @ self.components
        return t2**2, (x - self.mean - along @ self.components) ** 2

    @cached_property
    def _metric(self) -> Metric:
        off = np.eye(len(self.mean)) - self.components.T @ self.components
        within = self.components.T @ (self.components / np.sqrt(self.variances)[:, None])
        return Metric.of(self.mean, within + off / np.sqrt(self.residual_variance))


class PCA(NumericDetector):
    """Watches a few principal components by T-squared, and what they leave out by Q.

    The score is the combined index T2 + Q/g, where g = sum(v^2)/sum(v) over the variances left
    out, so that each part is about chi-square. It suits many correlated columns, and misses
    small breaks of tight correlations that `Hotelling` sees.

    Parameters
    ----------
    n_components : how many to keep, or the share of variance that they must explain.
    scale : standardise the columns first.

    Example
    -------
    >>> ok.PCA(n_components=1).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    n_components: int | float = 0.9
    scale: bool = True

    def _check_own_parameters(self) -> None:
        kept = self.n_components
        holds = is_number(kept) and (0 < kept < 1 or (kept >= 1 and kept == int(kept)))
        require("n_components", kept, holds, "a count, or a share of variance between 0 and 1")

    def _fit_model(self, training: Training) -> Components:
        scaling, summary = training.scaling, training.rows.summary.only(training.scaling.kept)
        n, mean, scatter = summary.complete
        if len(summary.incomplete):
            gaussian = training.rows.exact_gaussian(scaling.kept)
            n, mean, scatter = gaussian.n, gaussian.mean, gaussian.n * gaussian.covariance
        covariance = scatter / n * np.outer(scaling.factor, scaling.factor)
        variances, axes = np.linalg.eigh(covariance)
        variances, axes = variances[::-1].clip(0), axes.T[::-1]
        rank = np.count_nonzero(variances > 1e-13 * variances[0])
        wanted = self.n_components
        if wanted < 1:
            wanted = 1 + int(np.searchsorted(np.cumsum(variances), wanted * variances.sum()))
        kept = int(min(wanted, rank))
        rest = variances[kept:rank]
        residual = (rest**2).sum() / rest.sum() if len(rest) else variances[kept - 1]
        centre = (mean - scaling.centre) * scaling.factor
        return Components(centre, axes[:kept].copy(), variances[:kept].copy(), float(residual))

    def _held_out_scores(self, scorer: Any, rows: TrainingRows) -> Floats:
        return cross_fit(self._fit_scorer, scorer, rows, halves=True, cheap=True)

    @property
    def components_(self) -> Floats:
        """The components that were kept, one in each row."""
        return self._model.components

    @property
    def explained_variance_(self) -> Floats:
        """The variance along each component."""
        return self._model.variances

    @property
    def n_components_(self) -> int:
        """How many components were kept."""
        return len(self.explained_variance_)

    def statistics[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """A table of `t2` and `q` for each row.

        Parameters
        ----------
        X : rows with the training table's columns.

        Example
        -------
        >>> ok.PCA(n_components=1).fit(good).statistics(today).columns
        ['t2', 'q']
        """
        t2, q = self._contributions(X)
        return FrameStyle.of(X).frame({"t2": t2.sum(axis=1), "q": q.sum(axis=1)})

    def contributions[F: Frame = pl.DataFrame](self, X: TableLike[F], statistic: str = "q") -> F:
        """A table of rows x watched columns that sums, along each row, to the statistic.

        Parameters
        ----------
        X : rows with the training table's columns.
        statistic : "t2" or "q".

        Example
        -------
        >>> ok.PCA(n_components=1).fit(good).contributions(today, "t2").columns
        ['mass', 'width']
        """
        require("statistic", statistic, statistic in ("t2", "q"), "'t2' or 'q'")
        values = self._contributions(X)[statistic == "q"]
        names = [column.name for column in self.fitted_.schema.watched]
        return FrameStyle.of(X).frame(dict(zip(names, values.T, strict=True)))

    def _contributions(self, X: Any) -> list[Floats]:
        x = self._scorer.transformed(self._encode(as_cells(X)).block()).numbers
        return [
            self._scorer.preprocessing.blame_inputs(part) for part in self._model.contributions(x)
        ]
