"""Hotelling's T-squared."""

from dataclasses import replace
from typing import Any, ClassVar, Self, overload

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.calibration.empirical import own_p_values
from offkilter.detectors.base import Detector
from offkilter.detectors.fitting import now
from offkilter.detectors.hotelling import mahalanobis
from offkilter.detectors.hotelling.decomposition import myt_terms
from offkilter.detectors.hotelling.mahalanobis import MahalanobisScorer
from offkilter.detectors.hotelling.subgroups import Subgroups, fit_chart
from offkilter.errors import OffkilterError
from offkilter.explain.findings import Findings
from offkilter.model.calibrating import Null
from offkilter.model.fitted import FittedModel
from offkilter.model.record_stages import Learning
from offkilter.model.sources import InMemory, TrainingSet
from offkilter.model.stream import Stream
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.distributions import FDistribution
from offkilter.stats.goodness import contradicts, contradicts_in_bulk
from offkilter.tables import roles
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import Cells, FrameStyle, as_cells
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema
from offkilter.tables.subgroups import find_subgroups


class Hotelling(Detector):
    """The squared Mahalanobis distance from the mean, with the covariance's divisor n.

    It is the best test there is for one cloud of correlated measurements, and costs
    O(columns^2) a row. It cannot see into the gaps between clusters or inside a curve.
    Hotelling (1931); Tracy, Young and Mason (1992).

    Parameters
    ----------
    limit : "f" and "chi2" assume normal data, "empirical" uses held-out scores, and "auto" is
        "f" unless the held-out scores contradict it.
    robust : learn from the bulk of the rows, for a training table that holds abnormal ones.
    subgroup : a column that names each row's subgroup. Rows then get their subgroup's T-squared.

    Example
    -------
    >>> ok.Hotelling(limit="f").fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    robust: bool = False
    subgroup: str | int | None = None

    _limit_names: ClassVar[tuple[str, ...]] = ("auto", "f", "chi2", "empirical")

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one more batch. Moments and exact limits equal those of a single fit.

        Parameters
        ----------
        X : more normal rows.
        y : ignored.

        Example
        -------
        >>> ok.Hotelling().partial_fit(good[:120]).partial_fit(good[120:]).n_rows_
        200
        """
        self._check_parameters()
        if self.subgroup is not None:
            raise OffkilterError("partial_fit would cut subgroups apart. Use fit.")
        if self.time is not None:
            raise OffkilterError("partial_fit learns from single rows. Use fit for a log.")
        if self.given is not None or self.by is not None:
            raise OffkilterError("partial_fit cannot learn given= or by= in batches. Use fit.")
        cells, (schema, stream) = as_cells(X), self._stream_so_far()
        if schema is None and not cells.n_rows * cells.n_columns:
            return self.fit(X)  # for its error
        name = type(self).__name__
        if schema is None:
            schema = roles.with_angles(self._column_choice().infer(cells), self.circular, cells)
        else:
            schema = schema.extended(cells, name)
        with threads.using(self.n_jobs):
            if cells.n_rows and schema.watched:
                batch = InMemory(cells, FrameStyle()).encode(schema, self._seed()).rows
                stream = Stream.of(batch, stream) if batch.n_rows else stream
        if stream is not None and schema.varying.any():
            self._learn(TrainingSet(schema, stream, None))
        self._stream = schema, stream
        return self

    @overload
    def decompose(self, X: None = None) -> Any: ...
    @overload
    def decompose[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F: ...
    def decompose(self, X: Any = None) -> Any:
        """Each number cell's term alone and given the other columns (Mason, Tracy and Young).

        A long table, with the terms' p-values and the value expected from the other columns.

        Parameters
        ----------
        X : the rows to take apart. Without it, the fitted rows, by their own distribution.

        Example
        -------
        >>> ok.Hotelling().fit(good).decompose(today)["column"].to_list()
        ['mass', 'width', 'mass', 'width']
        """
        schema = self._fitted().schema
        if X is None:
            style, rows = self._fitted_table().style, self._fitted_table().unchanged_rows(schema)
        else:
            style, rows = FrameStyle.of(X), self._encode(as_cells(X))
        names = [column.name for column in schema.watched]
        fitted = X is None and not self.robust and self.subgroup is None
        with np.errstate(all="ignore"):
            return style.unindexed().frame(myt_terms(self._scorer, rows.block(), names, fitted))

    @property
    def location_(self) -> Floats:
        """The mean of the columns that vary: numbers first, then each level's share."""
        return self._scorer.gaussian.mean

    @property
    def covariance_(self) -> Floats:
        """With divisor n; in a subgroup chart, the pooled covariance within subgroups."""
        return self._scorer.gaussian.covariance * self._scorer.subgroup_size

    @property
    def rank_(self) -> int:
        """The number of independent directions in which the training rows vary."""
        return self._scorer.gaussian.rank

    @property
    def training_threshold_(self) -> float:
        """The limit for fitted rows (Phase I), which lie nearer the mean than new ones."""
        scorer = self._scorer
        if self.limit_ != "f" or self.robust:
            return self.threshold_
        if self.subgroup is None:
            return scorer.fitted_limit(self.alpha_) / scorer.divisor
        return self.threshold_ * (2 - scorer.inflation) / scorer.inflation

    def _amended(self, findings: Findings, is_own: bool) -> Findings:
        if self.subgroup is not None:
            for each in findings.reasons.values():
                each[0] = each[0].reworded(f"subgroup mean: {each[0].text}")
        return replace(findings, threshold=self.training_threshold_) if is_own else findings

    def _check_own_parameters(self) -> None:
        for name in ("time", "given", "by") if self.subgroup is not None else ():
            if getattr(self, name) is not None:
                raise OffkilterError(f"subgroup cannot be combined with {name}. Give only one.")
        if self.subgroup is not None and (self.robust or self.contamination is not None):
            raise OffkilterError("subgroup cannot be combined with robust or contamination.")

    def _divisor(self, scorer: MahalanobisScorer) -> float:
        return 1.0

    def _published(self, scorer: MahalanobisScorer) -> MahalanobisScorer:
        if scorer.gaussian.wide and self.limit in ("f", "chi2"):
            raise OffkilterError(
                f"limit={self.limit!r} needs more rows than columns, and the table has "
                f"{scorer.gaussian.n:.0f} for {len(scorer.kept)}. Use limit='auto'."
            )
        error_dof = None if self.limit == "chi2" else scorer.error_dof
        return replace(scorer, error_dof=error_dof, divisor=self._divisor(scorer))

    def _fit_scorer(self, rows: TrainingRows) -> MahalanobisScorer:
        return self._published(mahalanobis.fit(rows, self.robust))

    def _held_out_scores(self, scorer: MahalanobisScorer, rows: TrainingRows) -> Floats:
        return mahalanobis.held_out_scores(scorer, rows)

    def _screen(self, rows: TrainingRows) -> TrainingRows:
        return mahalanobis.without_outliers(rows) if self.robust else rows

    def _fit_null(self, scorer: MahalanobisScorer, held_out: Floats) -> Null:
        exact = scorer.distribution()
        if self.limit in ("f", "chi2"):
            fit = "contradict" if contradicts(held_out, exact) else "agree with"
            name = "F" if self.limit == "f" else "chi-square"
            note = f"The limit follows the {name} distribution, as asked. Held-out scores {fit} it."
            return Null(exact, str(self.limit), note, insisted=True)
        # Finding a few outlying subgroups is the purpose of a chart, and no ground to distrust it.
        doubt = contradicts if self.subgroup is None else contradicts_in_bulk
        if self.limit == "empirical":
            why = ""
        elif scorer.gaussian.wide:
            why = " With so few rows, the covariance was shrunk."
        elif scorer.kept[-1] >= scorer.one_hot.n_numbers:
            why = " The F distribution does not hold for categories."
        elif doubt(held_out, exact):
            why = " They contradict the F distribution of normal data."
        else:
            note = "The limit follows the F distribution, and held-out scores agree with it."
            return Null(exact, "f", note)
        null = super()._fit_null(scorer, held_out)
        return null._replace(note=null.note + why)

    def _own_p_values(self, statistics: Floats) -> Floats:
        fitted, scorer = self.fitted_, self._scorer
        if not isinstance(fitted.distribution, FDistribution):
            return super()._own_p_values(statistics)
        p = fitted.p_values(statistics, self.n_jobs)
        if self.robust or scorer.error_dof is None:
            return p
        # Beyond n - 1 lie only rows that the fit left out.
        distances = scorer.from_statistic(statistics)
        return np.where(distances < scorer.gaussian.n, scorer.fitted_p_values(distances), p)

    # Batches

    def _stream_so_far(self) -> tuple[Schema | None, Stream | None]:
        if "_stream" in vars(self):
            return self._stream
        if not self.__sklearn_is_fitted__():
            return None, None
        if self._table is None:
            raise OffkilterError(
                "A loaded model holds no sample of its rows, so it cannot learn from more. "
                "Fit a new one on all the batches."
            )
        schema = self.fitted_.schema
        if context := schema.context.watched:
            raise OffkilterError(
                f"fit took {context[0].name!r} for context, which cannot be learnt in batches. "
                "Give the first batch to partial_fit too."
            )
        self._table.unchanged_rows(schema)
        one_hot = OneHot(schema.n_numbers, schema.n_levels)
        return schema, Stream.of(TrainingRows(self._table.usable_rows, one_hot, self._seed()))

    # Subgroups

    def _column_choice(self) -> ColumnChoice:
        return replace(super()._column_choice(), subgroup=self.subgroup)

    def _learn(
        self, training: TrainingSet, scanning: bool = False, learning: Learning | None = None
    ) -> Self:
        if self.subgroup is None:
            return super()._learn(training, scanning, learning)
        schema, rows, table = training
        assert table is not None and table.groups is not None
        groups = Subgroups.of(table.groups, table.rows)
        scorer, support, reference = fit_chart(groups, table.rows, rows, schema)
        scorer, means = self._published(scorer), groups.averaged(table.rows)
        t2, as_new = groups.fitted_scores(scorer)
        null, rule, note, _ = self._fit_null(scorer, as_new)
        fitted = FittedModel(schema, rows.n_rows, scorer, support, reference, null, null)
        fitted = replace(fitted, baseline=TrainingRows(means, rows.one_hot, rows.seed).baseline())
        self._adopt(fitted, rule, note, replace(table, rows=means, fingerprint=None))
        self.fitted_at_ = now()
        self._set_limit(means)
        p = null.p_values(as_new) if isinstance(null, FDistribution) else own_p_values(as_new)
        self._training = scorer.to_statistic(t2)[groups.of_row], p[groups.of_row]
        return self

    def _encode(self, cells: Cells) -> Rows:
        rows = super()._encode(cells)
        if self.subgroup is None or not len(rows):
            return rows
        return self._subgroups(cells, rows).averaged(rows)

    def _statistics(self, cells: Cells, rows: Rows) -> Floats:
        statistics = super()._statistics(cells, rows)
        if self.subgroup is not None and len(rows):
            groups = self._subgroups(cells, super()._encode(cells))
            statistics *= groups.size_factors(self._scorer)[groups.of_row]
        return statistics

    def _subgroups(self, cells: Cells, rows: Rows) -> Subgroups:
        return Subgroups.of(find_subgroups(self.fitted_.schema, cells)[0], rows)
