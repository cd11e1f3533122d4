"""The multivariate exponentially weighted moving average chart."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.base import Detector
from offkilter.detectors.hotelling import mahalanobis
from offkilter.detectors.hotelling.mahalanobis import MahalanobisScorer
from offkilter.detectors.parameters import is_number, require
from offkilter.logs.rows import Signal
from offkilter.logs.smoothing import Smoothing
from offkilter.model import log_stages
from offkilter.model.calibrating import Null
from offkilter.model.sources import LogRows, Source
from offkilter.model.training import TrainingRows
from offkilter.stats.dependence import may_depend
from offkilter.stats.goodness import contradicts
from offkilter.tables.column import Column
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema


class MEWMA(Detector):
    """Hotelling's statistic of a moving average of the rows, which finds small lasting shifts.

    Rows are taken in the order of the time column, or else as they stand. As in the textbook, a
    spike lingers in the rows after it. Lowry, Woodall, Champ and Rigdon (1992).

    Parameters
    ----------
    smoothing : the weight of the latest row, above 0 and up to 1, which is Hotelling's chart.

    Example
    -------
    >>> shifted = good.with_columns(pl.col("width") + 1.5)
    >>> ok.MEWMA().fit(good).check(shifted)["flagged"][30:].mean() > 0.9
    True
    """

    smoothing: float = 0.1

    _limit_names: ClassVar[tuple[str, ...]] = ("auto", "empirical", "f")

    def _check_own_parameters(self) -> None:
        is_weight = is_number(self.smoothing) and 0 < self.smoothing <= 1
        require("smoothing", self.smoothing, is_weight, "above 0 and at most 1")

    def _log_rows(self, source: Source, schema: Schema, by: str | None) -> LogRows | None:
        """One chart follows all groups, each in its own standard deviations."""
        columns = (
            replace(column, role="context") if column.name == by else _unless_a_category(column)
            for column in schema.columns
        )
        schema = replace(schema, columns=tuple(columns))
        found = source.log_rows("auto" if self.time is None else self.time, schema, None)
        return found or source.log_rows("rows", schema, None)

    def _fit_scorer(self, rows: TrainingRows) -> MahalanobisScorer:
        return mahalanobis.fit(rows)

    def _held_out_scores(self, scorer: MahalanobisScorer, rows: TrainingRows) -> Floats:
        return mahalanobis.held_out_scores(scorer, rows)

    @np.errstate(all="ignore")
    def _fit_log(self, found: LogRows, scanning: bool) -> Self:
        """The mean and the covariance are those of single rows, and the limit is of averages."""
        log, single, apart = self._learn_from_log(found, scanning, plain=True)
        fitted, table = self.fitted_, self._fitted_table()
        smoothing = Smoothing(float(self.smoothing), fitted.gaussian.mean)
        log = replace(log, smoothing=smoothing)
        stamps = found.clock.stamps(found.source.cells)
        averaged = log.sequence(
            stamps, np.asarray(table.rows.numbers), table.rows.codes, log.start()
        )
        rows = log_stages.in_table_order(log, averaged, table.rows)
        # Rows that were set apart must not linger in the averages that set the limit.
        kept = ~np.isin(single.ordered.order, apart)
        clean = smoothing.apply(
            single.given[kept], single.ordered.links[kept], log.start().averages
        )
        usable = np.flatnonzero(np.isfinite(clean).any(axis=1))
        learnt = TrainingRows(Rows(clean, table.rows.codes[kept], usable), fitted.one_hot, 0)
        null = self._null_of_averages(single.given[np.isfinite(single.given).any(axis=1)], learnt)
        self.fitted_ = replace(
            fitted,
            log=log,
            raw_distribution=null.distribution,
            distribution=null.distribution,
            baseline=learnt.baseline(),
            decimals=None,
            blank_rows=None,
        )
        self._table, self.limit_, self.limit_note_ = (
            replace(table, rows=rows),
            null.rule,
            null.note + found.note,
        )
        self._own_trace = log_stages.Trace(averaged, Signal.none(len(rows)))
        self._set_limit(rows)
        return self

    def _null_of_averages(self, single: Floats, averages: TrainingRows) -> Null:
        scorer: Any = self._scorer
        exact, n = scorer.distribution(), self.n_rows_
        # The mean's error is not averaged away, and is scaled up with everything else.
        exact = replace(
            exact, factor=exact.factor * (n + (2 - self.smoothing) / self.smoothing) / (n + 1)
        )
        is_textbook = not may_depend(single) and not scorer.gaussian.wide
        is_textbook = is_textbook and not contradicts(self._held_out[1], scorer.distribution())
        if self.limit == "f" or (self.limit != "empirical" and is_textbook):
            return Null(
                exact, "f", "The limit follows the F distribution of independent normal rows."
            )
        # Each fold's averages, about the mean of the other folds.
        x, folds = (
            averages.sample.numbers,
            np.arange(averages.sample.n_rows) * 5 // averages.sample.n_rows,
        )
        errors = np.array(
            [
                np.nanmean(x[folds == fold], axis=0) - np.nanmean(x, axis=0)
                for fold in np.unique(folds)
            ]
        )
        held_out = scorer.score_rows(
            averages.sample._replace(
                numbers=x + np.nan_to_num(errors)[np.unique(folds, return_inverse=True)[1]] / 4
            )
        )
        return Null.empirical(held_out, self.alpha)

    def _own_p_values(self, statistics: Floats) -> Floats:
        return self.fitted_.p_values(statistics, self.n_jobs)


def _unless_a_category(column: Column) -> Column:
    return (
        Column.set_aside(column.name, "category", "levels have no average")
        if column.levels and column.watched
        else column
    )
