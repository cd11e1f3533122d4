"""The stages of a fit, and the hooks by which a method takes part in them."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from narwhals.dependencies import is_dask_dataframe

from offkilter.arrays import Floats, Ints
from offkilter.detectors.attributes import FittedState
from offkilter.detectors.parameters import (
    is_number,
    require,
    require_choice,
    require_share,
    seed_from,
)
from offkilter.errors import OffkilterError
from offkilter.logs.model import Log
from offkilter.logs.rows import Sequenced
from offkilter.model import intake, log_stages
from offkilter.model.calibrating import HeldOut, Null, calibrate
from offkilter.model.held_out import cross_fit
from offkilter.model.log_stages import Trace, as_log, fit_charts
from offkilter.model.record_stages import Learning, Plan, encode_records, with_context_roles
from offkilter.model.remembering import remember
from offkilter.model.scorer import Scorer
from offkilter.model.sources import InMemory, InParts, LogRows, Source, TrainingSet
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.preprocessing.decimals import Decimals
from offkilter.records.lots import without_lots
from offkilter.screening.far_rows import APART, Screened, screen, screen_scanned
from offkilter.tables import roles
from offkilter.tables.frames import FrameStyle, as_cells
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.partitions import DaskPartitions
from offkilter.tables.roles import Angles
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema, Selection


class Fitting(FittedState):
    """`Detector` declares and describes these parameters."""

    alpha: float
    contamination: float | None
    limit: float | str | None
    numeric: Selection
    categorical: Selection
    ignore: Selection
    given: Selection
    by: str | int | None
    circular: Angles
    time: str | int | None
    random_state: Any

    _limit_names: ClassVar[tuple[str, ...]] = ("auto", "empirical")
    # True if the fitted model holds training rows, which may then also lend values to blanks.
    _holds_rows: ClassVar[bool] = False
    # The decimals that a cell must lack to count as rounded. It may lack one or two by chance,
    # and a classical statistic is to stay that of the textbook.
    _decimals_lost: ClassVar[int] = 3
    # True if it looks for strong context and for rules by itself.
    _searches: ClassVar[bool] = False
    _takes_any_levels: ClassVar[bool] = False

    # What a method supplies. Only `_fit_scorer` is required.

    def _fit_scorer(self, rows: TrainingRows) -> Scorer:
        raise NotImplementedError

    def _check_own_parameters(self) -> None:
        pass

    def _held_out_scores(self, scorer: Any, rows: TrainingRows) -> Floats:
        """A score for each row of `rows.held_out`, from a model that did not see its fold.

        A costly method may leave NaN for all but a few thousand evenly spread rows.
        """
        return cross_fit(self._fit_scorer, scorer, rows)

    def _for_later_rows(self, scorer: Any, rows: TrainingRows) -> tuple[Scorer, Floats]:
        """The scorer and its held-out scores, where those rows were moved as later ones may be."""
        return scorer, self._held_out_scores(scorer, rows)

    def _fit_null(self, scorer: Any, held_out: Floats) -> Null:
        return Null.empirical(held_out, self.alpha)

    def _screen(self, rows: TrainingRows) -> TrainingRows:
        """The rows to learn from. The others can still be checked."""
        return rows

    def _named_threshold(self, name: str) -> float | None:
        """The limit, on the published statistic, of a named rule that does not follow alpha."""
        return None

    def _column_choice(self) -> ColumnChoice:
        return ColumnChoice(self.numeric, self.categorical, self.ignore)

    def _log_rows(self, source: Source, schema: Schema, by: str | None) -> LogRows | None:
        return source.log_rows(self.time, schema, by)

    def _plan(self, schema: Schema, scanning: bool) -> Plan:
        by = roles.group_name(self.by, schema)
        return Plan(by, self._searches, self._takes_any_levels, scanning, self._seed())

    # The stages

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table of normal rows.

        Parameters
        ----------
        X : an array, a pandas, polars or Dask frame, an Arrow table or a dict of columns.
        y : ignored.

        Example
        -------
        >>> ok.Auto().fit(good).columns_
        {'mass': 'number', 'width': 'number'}
        """
        if not is_dask_dataframe(X):
            return self._fit(InMemory(as_cells(X), FrameStyle.of(X)))
        self._column_choice().infer(as_cells(X._meta))  # a wrong name is reported before the work
        return self._fit(InParts(DaskPartitions(X)))

    def _fit(self, source: Source, scanning: bool = False) -> Self:
        self._check_parameters()
        with threads.using(self.n_jobs):
            schema = self._schema(source)
            plan = self._plan(schema, scanning)
            if (found := self._log_rows(source, schema, plan.by)) is not None:
                return self._fit_log(found, scanning)
            intake.require_variation(schema)
            training, learning = encode_records(
                source, with_context_roles(schema, plan, source.some_cells), plan
            )
            intake.require_values(training.rows.n_rows)
        return self._learn(training, scanning, learning)

    def _schema(self, source: Source) -> Schema:
        choice = self._column_choice()
        schema = source.schema(choice)
        if choice.settled is not None:
            return schema
        if coded := roles.to_be_categories(schema, choice, self.given, self.by):
            schema = source.schema(replace(choice, categorical=coded))
        schema = without_lots(
            roles.with_given(schema, self.given), source.some_cells, (choice.categorical, self.by)
        )
        return roles.with_angles(schema, self.circular, source.some_cells)

    @np.errstate(all="ignore")
    def _fit_log(self, found: LogRows, scanning: bool) -> Self:
        log, rows, apart = self._learn_from_log(found, scanning)
        codes = self._fitted_table().rows.codes
        log = fit_charts(replace(self.fitted_, log=log), log, rows, codes, apart)
        self.fitted_ = replace(self.fitted_, log=log)
        self._own_trace = Trace(
            rows, log_stages.signal(self.fitted_, log, rows, codes, log.start())
        )
        if self.contamination is not None:
            self._set_limit(self._fitted_table().rows)
        self.limit_note_ += found.note
        return self

    def _learn_from_log(
        self, found: LogRows, scanning: bool, plain: bool = False
    ) -> tuple[Log, Sequenced, Ints]:
        """Fit the method, and give the log's first stages, its rows, and those set apart."""
        intake.require_variation(found.schema)
        plan, group = (
            self._plan(found.schema, scanning)._replace(searches=False, is_log=True),
            found.clock.group,
        )
        schema = with_context_roles(found.schema, plan, found.source.some_cells, kept=group)
        if group is not None:  # streams have their own normals, but context must know them too
            plan = plan._replace(by=group if self.given is not None else None)
        training, learning = encode_records(found.source, schema, plan)
        training, log, rows = as_log(training, found, plain)
        intake.require_values(training.rows.n_rows)
        self._learn(training, scanning, learning and learning.moved(found.first_row))
        return log, rows, np.asarray(self.set_apart_["row"]) - found.first_row

    def _learn(
        self, training: TrainingSet, scanning: bool = False, learning: Learning | None = None
    ) -> Self:
        with threads.using(self.n_jobs), np.errstate(all="ignore"):
            names = [column.name for column in training.schema.watched]
            judged = learning.records.judged if learning else {}
            screened = (screen_scanned if scanning else screen)(training.rows, names, judged)
            screened, scorer, own = self._fit_and_hold_out(screened, refit=not scanning)
            rows = screened.rows
            scorer, held_out = (scorer, own) if scanning else self._as_new(scorer, own, rows)
            fit_null = partial(self._fit_null, scorer)
            breaches = (
                learning.held_out_surprisals(rows) if learning else np.zeros(rows.sample.n_rows)
            )
            fitted, null, final = calibrate(
                training._replace(rows=rows), scorer, held_out, own, fit_null, self.alpha, breaches
            )
            baseline, facts = remember(training, rows, learning, own.at, final.scores)
            decimals = Decimals.fit(
                training.rows.sample.numbers, fitted.gaussian, self._decimals_lost
            )
        fitted = replace(
            fitted,
            set_apart=screened.set_apart,
            modes=screened.modes,
            group_note=screened.group_note,
            baseline=baseline,
            decimals=decimals,
            records=learning and learning.records,
            facts=facts,
        )
        self._adopt(fitted, null.rule, null.note, training.table)
        self.fitted_at_ = now()
        if training.table is not None:
            self._held_out = final.at, final.scores
        intake.warn_of_doubtful_columns(fitted.schema)
        intake.warn_of_doubtful_limit(rows.n_rows, null.rule)
        if not scanning:
            intake.warn_of_far_rows(fitted)
        self._set_limit(training.rows.held if training.table is None else training.table.rows)
        self.limit_note_ += rows.sampling_note(self.contamination is not None)
        return self

    def _fit_and_hold_out(
        self, screened: Screened, refit: bool
    ) -> tuple[Screened, Scorer, HeldOut]:
        """With `refit`, rows that only a model shows to be far are set apart too."""
        rows = self._screen(screened.rows)
        scorer, screened = self._fit_scorer(rows), screened._replace(rows=rows)
        held_out = HeldOut.of(self._held_out_scores(scorer, rows), scorer, rows)
        if refit and len(held_out.outlying):
            far = rows.sample_positions[held_out.at[held_out.outlying]]
            # If the method needs every row, they still have no say in the limit.
            with suppress(OffkilterError):
                screened, scorer, held_out = self._fit_and_hold_out(
                    screened.without(far, APART), False
                )
                held_out = held_out._replace(outlying=held_out.outlying[:0])
        return screened, scorer, held_out

    def _as_new(self, scorer: Scorer, own: HeldOut, rows: TrainingRows) -> tuple[Scorer, HeldOut]:
        """New rows may have wandered further than any held-out row, or have fewer blanks."""
        if later := rows.later():
            rows, worth = later
            scorer, scores = self._for_later_rows(scorer, rows)
            own = HeldOut.of(scores, scorer, rows)._replace(worth=worth)
        if complete := rows.complete():
            own = own.beside_complete(self._held_out_scores(scorer, complete), rows)
        return scorer, own

    def _set_limit(self, own: Rows) -> None:
        fitted, by_hand = self.fitted_, is_number(self.limit)
        threshold = self.limit if by_hand else self._named_threshold(str(self.limit))
        if self.contamination is not None:
            threshold = _cut(
                self._with_own_past(fitted.statistics(own, self.n_jobs)), self.contamination
            )
            self.limit_ = "contamination"
            self.limit_note_ = f"The limit flags {self.contamination:.3%} of the training rows."
        elif threshold is not None:
            self.limit_ = "manual" if by_hand else str(self.limit)
            how = "was set by hand" if by_hand else f"follows the rule {self.limit!r}"
            self.limit_note_ = f"The limit {how}."
        if threshold is None:
            self._set_limit_by_alpha()
        else:
            alpha = max(float(fitted.p_values(np.array([float(threshold)]))[0]), 1e-300)
            self.fitted_ = replace(fitted, threshold=float(threshold), alpha=alpha)

    def _set_limit_by_alpha(self) -> None:
        fitted, alpha = self.fitted_, float(self.alpha)
        threshold = fitted.scorer.to_statistic(np.array([fitted.limit_at(alpha)]))[0]
        self.fitted_ = replace(fitted, threshold=float(threshold), alpha=alpha)

    def _check_parameters(self) -> None:
        require_share("alpha", self.alpha)
        named = self.limit is None or self.limit in self._limit_names
        rules = ", ".join(map(repr, self._limit_names))
        require("limit", self.limit, named or is_number(self.limit), f"a number or one of {rules}")
        whole = isinstance(self.n_jobs, int | np.integer) and self.n_jobs != 0
        require("n_jobs", self.n_jobs, self.n_jobs is None or whole, "a number of threads or None")
        if self.contamination is not None:
            require_share("contamination", self.contamination)
            if self.limit not in (None, "auto"):
                raise OffkilterError("limit and contamination both set the limit. Give only one.")
        for name, value in self.get_params(deep=False).items():
            if isinstance(getattr(type(self), name, None), bool):
                require_choice(name, value, (False, True))
        self._check_own_parameters()

    def _seed(self) -> int:
        return seed_from(self.random_state)


def now() -> str:
    return dt.datetime.now().astimezone().isoformat(timespec="seconds")


def _cut(scores: Floats, share: float) -> float:
    """A limit with that share of the scores above it. Rows tied at the cut go unflagged."""
    ordered = np.sort(scores)
    n_kept = max(1, len(scores) - int(len(scores) * share + 0.5))
    highest_kept = ordered[n_kept - 1]
    # A little room, so that rounding in another batch does not flag the row at the cut.
    gap = ordered[n_kept] - highest_kept if n_kept < len(scores) else 0.0
    return float(highest_kept + min(gap / 2, 1e-12 * abs(highest_kept)))
