"""The contract that every detector inherits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, dataclass_transform, overload

import numpy as np
import polars as pl
from narwhals.dependencies import is_dask_dataframe
from sklearn.base import OutlierMixin

import offkilter
from offkilter.arrays import Floats
from offkilter.detectors import on_dask
from offkilter.detectors.monitor import Monitor
from offkilter.detectors.one_record import record_cells, record_result
from offkilter.detectors.parameters import (
    require_share,
)
from offkilter.detectors.service import InService
from offkilter.errors import OffkilterError
from offkilter.explain.blame import blame_table
from offkilter.explain.cells import cell_table
from offkilter.explain.expected import expected_table
from offkilter.explain.findings import Findings, find_reasons
from offkilter.explain.log_reasons import add_log_blame, with_log_reasons
from offkilter.explain.verdict import with_blame
from offkilter.logs.rows import Pace, Past
from offkilter.model import intake
from offkilter.model.log_stages import Trace, follow, with_signal
from offkilter.monitoring.drift import drift_table
from offkilter.monitoring.episodes import episode_table
from offkilter.monitoring.evidence import MOST_EPISODES
from offkilter.monitoring.tally import Part
from offkilter.stats.discovery import discovery_cut
from offkilter.storage import model_file
from offkilter.tables.clock import Clock
from offkilter.tables.frame_types import Frame, TableLike
from offkilter.tables.frames import Cells, FrameStyle, as_cells
from offkilter.tables.partitions import DaskPartitions
from offkilter.tables.roles import Angles
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Selection


@dataclass_transform(kw_only_default=True, eq_default=False)
class _DeclaredParameters(OutlierMixin, InService):
    """Annotated class attributes become the keyword parameters that scikit-learn expects."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        dataclass(kw_only=True, eq=False, repr=False)(cls)


class Detector(_DeclaredParameters):
    """Learns what normal rows look like, then says which rows are abnormal and why.

    Parameters
    ----------
    alpha : the false-alarm rate: how often a new normal row is to be flagged.
    contamination : overrides alpha with a limit that this share of the training rows exceeds.
    limit : a number sets the limit on `anomaly_score` by hand; some methods add named rules.
    numeric, categorical, ignore : columns, by name or position, whose kind is not to be inferred.
    given : columns that say what to expect of the others, and are never to blame themselves.
    by : a column of groups, each of which has its own normal, and in a log its own past.
    circular : columns of degrees, or a dict of columns and their periods. By default, those that
        lie within 0 to 360 and pile up at both ends.
    time : the time column of a log, "rows" if row order is time, "auto" to look for evenly spaced
        times, or None to judge each row alone.
    random_state : the seed; the same seed gives the same scores.
    n_jobs : threads to use; every usable core by default.

    Attributes
    ----------
    threshold_, alpha_ : the limit on `anomaly_score`, and how often a normal row exceeds it.
    limit_, limit_note_ : the rule that set the limit, and the same in a sentence.
    columns_ : each column's kind. `column_notes_` says why any was set aside.
    set_apart_ : the training rows that were taken for faults and left out, with the reasons.
    training_scores_, training_p_values_ : of the training table itself.

    Example
    -------
    Other examples take these tables as given. The second row of `today` is abnormal.

    >>> import numpy as np
    >>> import polars as pl
    >>> import offkilter as ok
    >>> good = pl.DataFrame(np.random.default_rng(0).normal(10, 1, (200, 2)), ["mass", "width"])
    >>> today = pl.DataFrame({"mass": [10.0, 10.0], "width": [10.0, 30.0]})
    >>> ok.Auto(alpha=0.005).fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    alpha: float = 0.01
    contamination: float | None = None
    limit: float | str | None = "auto"
    numeric: Selection = None
    categorical: Selection = None
    ignore: Selection = None
    given: Selection = None
    by: str | int | None = None
    circular: Angles = None
    time: str | int | None = None
    random_state: Any = 0
    n_jobs: int | None = None

    def _encode(self, cells: Cells) -> Rows:
        return self._fitted().encode(cells, type(self).__name__)

    def _prepare(self, cells: Cells, past: Past | None = None) -> tuple[Rows, Trace | None]:
        """The rows as the method's model sees them, and in a log the evidence from their past."""
        rows, log = self._encode(cells), self.fitted_.log
        if log is None:
            return rows, None
        past = past or log.start()
        return follow(self.fitted_, rows, log.clock.stamps(cells, past.instant[1]), past)

    def _statistics(self, cells: Cells, rows: Rows) -> Floats:
        return self.fitted_.statistics(rows, self.n_jobs)

    def anomaly_score(self, X: Any) -> Floats:
        """The method's own statistic. Larger is more abnormal.

        Parameters
        ----------
        X : the rows to score, with the training table's columns.

        Example
        -------
        >>> model = ok.Auto().fit(good)
        >>> (model.anomaly_score(today) > model.threshold_).tolist()
        [False, True]
        """
        if type(X) is np.ndarray and (quick := self._fitted().few_plain_rows(X)) is not None:
            return quick
        rows, trace = self._prepare(cells := as_cells(X))
        statistics = self._statistics(cells, rows)
        return statistics if trace is None else with_signal(self.fitted_, statistics, trace)

    def p_value(self, X: Any) -> Floats:
        """The share of new normal rows that score at least as high.

        Parameters
        ----------
        X : the rows to score, with the training table's columns.

        Example
        -------
        >>> (ok.Auto().fit(good).p_value(today) < 0.05).tolist()
        [False, True]
        """
        return self._fitted().p_values(self.anomaly_score(X), self.n_jobs)

    def score_samples(self, X: Any) -> Floats:
        """Minus `anomaly_score`: lower is more abnormal.

        Parameters
        ----------
        X : the rows to score, with the training table's columns.

        Example
        -------
        >>> print(ok.Auto().fit(good).score_samples(today).argmin())
        1
        """
        return -self.anomaly_score(X)

    def decision_function(self, X: Any) -> Floats:
        """Negative where a row is flagged.

        Parameters
        ----------
        X : the rows to score, with the training table's columns.

        Example
        -------
        >>> (ok.Auto().fit(good).decision_function(today) < 0).tolist()
        [False, True]
        """
        return self.threshold_ - self.anomaly_score(X)

    def predict(self, X: Any) -> np.ndarray:
        """-1 where a row is flagged, else 1.

        Parameters
        ----------
        X : the rows to score, with the training table's columns.

        Example
        -------
        >>> ok.Auto().fit(good).predict(today).tolist()
        [1, -1]
        """
        return np.where(self.anomaly_score(X) > self.threshold_, -1, 1)

    @overload
    def check(
        self, X: None = None, *, fdr: float | None = None, alpha: float | None = None
    ) -> Any: ...
    @overload
    def check[F: Frame = pl.DataFrame](
        self, X: TableLike[F], *, fdr: float | None = None, alpha: float | None = None
    ) -> F: ...
    def check(self, X: Any = None, *, fdr: float | None = None, alpha: float | None = None) -> Any:
        """A table of `score`, `p_value`, `flagged` and `reason`, in the frame type of `X`.

        Parameters
        ----------
        X : the rows to check. Without it, the fitted rows are checked.
        fdr : flag rows so that about this share of the flagged ones, at most, are false alarms.
        alpha : another false-alarm rate for this call. `revised` keeps one.

        Example
        -------
        >>> ok.Auto().fit(good).check(today)["flagged"].to_list()
        [False, True]
        """
        if alpha is not None:
            return self.revised(alpha).check(X, fdr=fdr)
        if is_dask_dataframe(X) and self._fitted().log is not None:
            return on_dask.check_log(self._portable().monitor(), X, fdr)
        if is_dask_dataframe(X):
            return on_dask.check(self._portable()._row_findings, self.fitted_.schema, X, fdr)
        findings = self._row_findings(X, fdr)[0]
        style = self._fitted_table().style if X is None else FrameStyle.of(X)
        return style.frame(findings.columns())

    def check_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """One row's `score`, `p_value`, `flagged`, `reason` and suspect `cells`, ready for JSON.

        Parameters
        ----------
        record : values by column name. A column that was sometimes blank may be left out.

        Example
        -------
        >>> result = ok.Auto().fit(good).check_record({"mass": 10.0, "width": 30.0})
        >>> result["flagged"], result["cells"][0]["column"]
        (True, 'width')
        """
        cells = record_cells(record, self._fitted())
        return record_result(self._row_findings(cells, None)[0], self.fitted_, cells)

    def findings(
        self,
        X: Any = None,
        *,
        fdr: float | None = None,
        cut: float | None = None,
        reasons: bool = True,
    ) -> Findings:
        """What `check` finds, with each reason's parts and the columns that drive the flags.

        Parameters
        ----------
        X : the rows to check. Without it, the fitted rows are checked.
        fdr : as in `check`.
        cut : for one part of a larger table, the highest p-value that `fdr` flags in the whole.
        reasons : False saves the time of finding them, and leaves them empty.

        Example
        -------
        >>> ok.Auto().fit(good).findings(today)
        <Findings: 1 of 2 rows flagged>
        """
        findings, rows = self._row_findings(X, fdr, cut, reasons)
        return self._with_evidence(findings, None if X is None else rows)

    def _with_evidence(self, findings: Findings, rows: Rows | None) -> Findings:
        """`rows` is None for the training rows."""
        evidence = self._monitored.evidence(findings.p_values, rows)
        if (log := self.fitted_.log) is not None:
            episodes = findings._episodes(log.pace, MOST_EPISODES)
            evidence = evidence._replace(episodes=with_blame(episodes, findings), pace=log.pace)
        return replace(findings, _evidence=evidence, _model=self._monitored)

    def _row_findings(
        self,
        X: Any,
        fdr: float | None,
        cut: float | None = None,
        reasons: bool = True,
        past: Past | None = None,
    ) -> tuple[Findings, Rows]:
        fitted = self._fitted()
        if fdr is not None:
            require_share("fdr", fdr)
        if X is None:
            table = self._fitted_table()
            scores, p = self.training_scores_, self.training_p_values_
            by_score = self.limit_ not in ("empirical", "f", "chi2")
            flagged = scores > fitted.threshold if by_score else p < fitted.alpha
            rows, cells = table.unchanged_rows(fitted.schema), table.cells
            trace, alone = vars(self).get("_own_trace"), scores
            if trace is not None:
                alone = fitted.statistics(rows, self.n_jobs)
        else:
            cells = X if isinstance(X, Cells) else as_cells(X)
            rows, trace = self._prepare(cells, past)
            scores = alone = self._statistics(cells, rows)
            if trace is not None:
                scores = with_signal(fitted, alone, trace)
            intake.warn_of_blank_columns(rows, fitted.schema)
            p, flagged = fitted.p_values(scores, self.n_jobs), scores > fitted.threshold

        if fdr is not None:
            flagged = p <= (discovery_cut(p, fdr) if cut is None else cut)
        by_itself = flagged & ((alone >= scores) | (alone > fitted.threshold)) if trace else flagged
        why = find_reasons(fitted, rows, cells, by_itself, self.n_jobs) if reasons else {}
        if reasons and trace is not None:
            why = with_log_reasons(fitted, trace, rows, np.flatnonzero(flagged), why)
        findings = Findings(scores, p, flagged, why, fitted.threshold, fitted.alpha, fdr, trace)
        return self._amended(findings, is_own=X is None), rows

    def _amended(self, findings: Findings, is_own: bool) -> Findings:
        """A method's last word on what was found. `is_own` is true for the training rows."""
        return findings

    @overload
    def cells(self, X: None = None, *, fdr: float | None = None) -> Any: ...
    @overload
    def cells[F: Frame = pl.DataFrame](self, X: TableLike[F], *, fdr: float | None = None) -> F: ...
    def cells(self, X: Any = None, *, fdr: float | None = None) -> Any:
        """A line for each suspect cell of the flagged rows.

        A table of `row` (from 0), `column`, `value` and `expected` (both as text), the row's
        `p_value`, and `reason`.

        Parameters
        ----------
        X : the rows to check. Without it, the fitted rows are checked.
        fdr : as in `check`.

        Example
        -------
        >>> ok.Auto().fit(good).cells(today).select("row", "column", "value").rows()
        [(1, 'width', '30')]
        """
        findings = self._row_findings(X, fdr)[0]
        cells = self._fitted_table().cells if X is None else as_cells(X)
        table = cell_table(findings, self.fitted_.schema, cells)
        return (self._own_style() if X is None else FrameStyle.of(X).unindexed()).frame(table)

    @overload
    def episodes(self, X: None = None) -> Any: ...
    @overload
    def episodes[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F: ...
    def episodes(self, X: Any = None) -> Any:
        """The stretches of flagged rows, with gaps of up to 5 rows bridged, in time order.

        A table of `first_row` and `last_row` (from 0), `start` and `end` (times), `ongoing`,
        `p_value`, `flagged` (more than chance gives in a table so long) and `reason`.

        Parameters
        ----------
        X : the rows to check. Without it, the fitted rows are checked.

        Example
        -------
        >>> later = pl.concat([good[:100], good[100:].with_columns(pl.col("width") + 3)])
        >>> ok.Auto(time="rows").fit(good).episodes(later).filter("flagged")["ongoing"].to_list()
        [True]
        """
        findings, log = self.findings(X), self.fitted_.log
        clock = Clock() if log is None else log.clock
        assert findings._evidence is not None
        found = findings._episodes(Pace() if log is None else log.pace)
        p_values = self._monitored.episode_p_values(findings._evidence, found)
        table = episode_table(found, p_values, self.alpha_, len(findings.scores), clock)
        return (self._own_style() if X is None else FrameStyle.of(X).unindexed()).frame(table)

    def monitor(self, state: str | PathLike[str] | None = None) -> Monitor:
        """An object whose `check` remembers the rows before, for a log that comes in pieces.

        Parameters
        ----------
        state : a file that an earlier monitor of this model saved, to go on from.

        Example
        -------
        >>> monitor = ok.Auto(time="rows").fit(good).monitor()
        >>> [monitor.check(today[row])["flagged"].item() for row in (0, 1)]
        [False, True]
        """
        self._fitted()
        return Monitor(self, state)

    def drift[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """The table as a whole against the training rows: `column`, `p_value`, `flagged`, `reason`.

        It finds a shifted mean or spread, changed shares of levels, a frozen sensor, repeated
        rows, a column gone blank and a changed correlation. Of normal tables, at most `alpha`
        have anything flagged.

        Parameters
        ----------
        X : the rows to judge, in their own order. It may be a Dask DataFrame.

        Example
        -------
        >>> drift = ok.Auto().fit(good).drift(good.with_columns(pl.col("width") + 1))
        >>> drift.filter("flagged")["column"].to_list()
        ['width']
        """
        model = self._monitored
        if is_dask_dataframe(X):
            frame: Any = X
            self._tally(0, as_cells(frame._meta))  # a missing column is reported before the work
            tally = DaskPartitions(frame).fold(self._portable()._tally, "Checking").tally
            style = FrameStyle.of(frame._meta)
        else:
            tally, style = self._tally(0, as_cells(X)).tally, FrameStyle.of(X)
        return style.unindexed().frame(drift_table(model.drift(tally)))

    def _tally(self, number: int, cells: Cells) -> Part:
        return Part(self._monitored.tally(self._prepare(cells)[0]))

    def sensitivity(self) -> Any:
        """For each number column, the smallest lone change that is caught nine times in ten.

        A table of `column`, `change` (in the column's units) and `change_in_sd`, in the training
        table's frame type. A change that is never caught is infinite.

        Example
        -------
        >>> ok.Hotelling().fit(good).sensitivity()["change_in_sd"].round().to_list()
        [4.0, 4.0]
        """
        return self._own_style().frame(self._monitored.sensitivity)

    def explain[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """A table of rows x the training table's columns. Larger means more to blame.

        Parameters
        ----------
        X : the rows to explain. Compare the values within a row, not between rows.

        Example
        -------
        >>> blame = ok.Auto().fit(good).explain(today).row(1, named=True)
        >>> max(blame, key=blame.get)
        'width'
        """
        fitted, (rows, trace) = self._fitted(), self._prepare(as_cells(X))
        blame = blame_table(fitted, rows, self.n_jobs)
        if trace is not None:
            add_log_blame(blame, fitted, trace, fitted.statistics(rows, self.n_jobs))
        return FrameStyle.of(X).frame(blame)

    def expected[F: Frame = pl.DataFrame](self, X: TableLike[F]) -> F:
        """A table of what each watched cell should be, given the rest of its row.

        Parameters
        ----------
        X : rows with the training table's columns.

        Example
        -------
        >>> today["width"][1], round(ok.Hotelling().fit(good).expected(today)["width"][1])
        (30.0, 10)
        """
        fitted, (rows, trace) = self._fitted(), self._prepare(as_cells(X))
        return FrameStyle.of(X).frame(expected_table(fitted, rows, trace, self.n_jobs))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as arrays and JSON, for `offkilter.load`.

        Parameters
        ----------
        path : the file to write, by custom ending in .okm.

        Example
        -------
        >>> ok.Auto().fit(good).save("line3.okm")
        >>> ok.load("line3.okm")
        Auto()
        """
        name = type(self).__name__
        if name == "Wrapped" or getattr(offkilter, name, None) is not type(self):
            raise OffkilterError(
                f"{name} cannot be saved as a model file, which holds only data and could not "
                "bring another library's or your own code back. Pickle it, or fit one of "
                "offkilter's methods."
            )
        model_file.write(path, model_file.Saved(name, self.get_params(), self._saved_state()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
