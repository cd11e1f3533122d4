"""What a fitted detector holds, and shows through its attributes."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from offkilter.arrays import Floats, Ints
from offkilter.calibration.counts import scores_one_step_in
from offkilter.calibration.empirical import own_p_values
from offkilter.errors import OffkilterError
from offkilter.model.fitted import FittedModel
from offkilter.model.intake import FittedTable
from offkilter.model.log_stages import with_signal
from offkilter.model.set_apart import set_apart_table
from offkilter.monitoring.monitored import Monitored
from offkilter.native import threads
from offkilter.tables.frames import FrameStyle
lazy from offkilter.explain.notebook import model_html

# Scoring more fitted rows than this would make saving slower than fitting.
_MOST_SAVED_SCORES = 100_000


class _NoTrainingRows(OffkilterError, AttributeError):
    """Also an AttributeError, so that `hasattr(model, "training_scores_")` answers."""


class FittedState(BaseEstimator):
    n_jobs: int | None
    _held_out: tuple[Ints, Floats]  # positions in the training table, and those rows' scores

    @property
    def threshold_(self) -> float:
        """The limit on `anomaly_score`."""
        return self._fitted().threshold

    @property
    def alpha_(self) -> float:
        """How often a normal row exceeds the limit."""
        return self._fitted().alpha

    @property
    def n_rows_(self) -> int:
        """The number of rows learnt from."""
        return self._fitted().n_rows

    @property
    def offset_(self) -> float:
        """The limit on `score_samples`, as scikit-learn names it."""
        return -self.threshold_

    @property
    def columns_(self) -> dict[str, str]:
        """Each column's kind."""
        return {column.name: column.kind for column in self._fitted().schema.columns}

    @property
    def column_notes_(self) -> dict[str, str]:
        """Why a column was set aside, for each that was."""
        return {column.name: column.note for column in self._fitted().schema.columns if column.note}

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return len(self._fitted().schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the training table's columns."""
        if not self._fitted().schema.named:
            raise AttributeError("A model fitted on a plain array has no feature_names_in_.")
        return np.array(list(self.columns_), dtype=object)

    @property
    def set_apart_(self) -> Any:
        """The training rows that were left out as faults: `row` (from 0) and `reason`."""
        return self._own_style().frame(set_apart_table(self._fitted().set_apart))

    def _own_style(self) -> FrameStyle:
        self._fitted()
        return FrameStyle() if self._table is None else self._table.style.unindexed()

    @property
    def training_scores_(self) -> Floats:
        """The score of each row of the training table."""
        return self._training_results()[0]

    @property
    def training_p_values_(self) -> Floats:
        """The p-value of each row of the training table."""
        return self._training_results()[1]

    def _training_results(self) -> tuple[Floats, Floats]:
        """Worked out on first use, since scoring every fitted row can cost more than the fit."""
        if "_training" not in vars(self):
            fitted, table = self._fitted(), self._fitted_table()
            with threads.using(self.n_jobs):
                rows = table.unchanged_rows(fitted.schema)
            scores = fitted.statistics(rows, self.n_jobs)
            p = self._own_p_values(scores)
            strays = [row for row, _ in table.stray_cells]
            strays += fitted.rows_with_faults(rows)
            p[strays] = fitted.p_values(scores[strays])
            raised = self._with_own_past(scores)
            at = raised > scores
            p[at] = np.minimum(p[at], fitted.p_values(raised[at]))
            self._training = raised, p
        return self._training

    def _with_own_past(self, statistics: Floats) -> Floats:
        """The training rows' statistics, raised in a log by the evidence from their order."""
        trace = vars(self).get("_own_trace")
        return statistics if trace is None else with_signal(self.fitted_, statistics, trace)

    def _own_p_values(self, statistics: Floats) -> Floats:
        """P-values of the fitted rows, whose own scores are too low to be read as new rows'."""
        p = self.fitted_.p_values(statistics, self.n_jobs)
        at, held_out = self._held_out
        fitted = self.fitted_
        rows = fitted.in_main_mode(self._fitted_table().rows.block(at))
        lenient = partial(scores_one_step_in, held_out, rows, score=fitted.raw_scores)
        with np.errstate(all="ignore"):
            p[at] = own_p_values(held_out, lenient)
        return p

    @property
    def _scorer(self) -> Any:
        return self._fitted().scorer

    @property
    def _model(self) -> Any:
        """Of a method that sits behind preprocessing."""
        return self._scorer.model

    def _fitted(self) -> FittedModel:
        try:
            return self.fitted_
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet. Call fit first.") from None

    @property
    def _monitored(self) -> Monitored:
        known = vars(self).get("_known_monitored")
        if known is None or known.fitted is not self._fitted():
            known = self._known_monitored = Monitored(self._fitted(), self.n_jobs)
        return known

    def _fitted_table(self) -> FittedTable:
        self._fitted()
        if self._table is None:
            raise _NoTrainingRows(
                "This model was loaded, copied or fitted in batches, so it does not hold its "
                "training rows. Pass the table to check."
            )
        return self._table

    def _adopt(self, fitted: FittedModel, rule: str, note: str, table: FittedTable | None) -> None:
        for earlier in (
            "_training",
            "_held_out",
            "_own_trace",
            "_stream",
            "_known_monitored",
            "reading_",
            "lessons_",
            "fitted_on_",
        ):
            self.__dict__.pop(earlier, None)
        self.fitted_, self.limit_, self.limit_note_, self._table = fitted, rule, note, table

    def _portable(self) -> Self:
        """For a worker: without the training table, and on the one thread that a task is given."""
        light = object.__new__(type(self))  # `copy` would first score the training rows
        light.__dict__ = dict(vars(self))
        light._adopt(self._fitted(), self.limit_, self.limit_note_, None)
        light.n_jobs = 1
        return light

    def _saved_state(self) -> dict[str, Any]:
        """Every fitted attribute, and never the training table."""
        self._fitted()
        state = {name: value for name, value in vars(self).items() if name.endswith("_")}
        known = "_training" in vars(self)
        if known or (self._table is not None and len(self._table.rows) <= _MOST_SAVED_SCORES):
            state["training"] = self._training_results()
        return state

    def _restore_state(self, state: dict[str, Any]) -> None:
        self._adopt(state["fitted_"], state["limit_"], state["limit_note_"], None)
        if "training" in state:
            self._training = state["training"]
        self.__dict__.update({name: value for name, value in state.items() if name.endswith("_")})

    def __getstate__(self) -> dict[str, Any]:
        """Like a model file, a pickle has the training rows' scores but not their table."""
        if self.__sklearn_is_fitted__():
            self._saved_state()
        state = dict(super().__getstate__())
        state.pop("_known_monitored", None)
        state.pop("_own_trace", None)
        return state | {"_table": None} if "_table" in state else state

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    @property
    def _repr_html_(self) -> Callable[[], str]:

        return partial(model_html, self) if self.__sklearn_is_fitted__() else super()._repr_html_

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)
