"""Keeping a fitted model in service: teaching it, and revising it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from offkilter.detectors.fitting import Fitting, now
from offkilter.detectors.parameters import require_share
from offkilter.detectors.teaching import Marked, taught, with_known_faults
from offkilter.errors import OffkilterError, warn
from offkilter.explain.findings import Findings
from offkilter.model.fitted import FittedModel, finite, require_baseline
from offkilter.model.log_stages import Trace
from offkilter.model.retired import Rescaling
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.stats.distributions import FDistribution
from offkilter.tables.frames import Cells, as_cells
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Selection, select
from offkilter.wording import listed


class InService(Fitting):
    def _prepare(self, cells: Cells) -> tuple[Rows, Trace | None]:
        raise NotImplementedError

    def _row_findings(
        self, X: Any, fdr: float | None, cut: float | None = None, reasons: bool = True
    ) -> tuple[Findings, Rows]:
        raise NotImplementedError

    def teach(self, bad: Any = None, fine: Any = None, *, X: Any = None) -> Self:
        """A new model that has learnt from confirmed faults and confirmed false alarms.

        Rows like the faults are flagged sooner, and rows like the false alarms pass. Faults of
        other kinds are still caught, and `alpha` still holds. Lessons add up.

        Parameters
        ----------
        bad, fine : tables of such rows. With `X`, masks or positions of its rows.
        X : the table that they are from. It gives the rows of a log their past.

        Example
        -------
        >>> model = ok.Auto().fit(good)
        >>> model.teach(fine=today[1:]).check(today)["flagged"].to_list()
        [False, False]
        >>> model.teach(bad=[1], X=today).lessons_[0]["bad"]
        1
        """
        fitted, whole = self._fitted(), None if X is None else as_cells(X)
        marked = {name: _marked(name, rows, whole) for name, rows in (("bad", bad), ("fine", fine))}
        if not any(marked.values()):
            raise OffkilterError("There is nothing to teach. Pass some rows as bad=, or as fine=.")
        if whole and marked["bad"] and marked["fine"]:
            for row in np.intersect1d(marked["bad"].rows, marked["fine"].rows):
                raise OffkilterError(f"Row {row} is in both bad and fine. Keep it in one.")

        def prepare(fitted: FittedModel, cells: Cells) -> tuple[Rows, Trace | None]:
            return self._with(fitted)._prepare(cells)

        with threads.using(self.n_jobs), np.errstate(all="ignore"):
            model = self._with(taught(fitted, marked["bad"], marked["fine"], prepare, self._seed()))
        counts = {name: 0 if rows is None else len(rows.rows) for name, rows in marked.items()}
        model.__dict__["lessons_"] = [*getattr(self, "lessons_", []), {"at": now(), **counts}]
        if (rows := marked["fine"]) is not None:
            flagged = model._row_findings(rows.cells, None, reasons=False)[0].flagged[rows.rows]
            if flagged.any():
                warn(
                    f"{flagged.sum():,} of the {len(flagged):,} rows that were marked fine are "
                    "still flagged. If they show a new normal, fit again with such rows."
                )
        return model

    def revised(self, alpha: float | None = None, ignore: Selection = None) -> Self:
        """A new model with another false-alarm rate, or without some columns. It needs no table.

        Parameters
        ----------
        alpha : the new false-alarm rate.
        ignore : columns to go without from now on, such as a sensor that was retired.

        Example
        -------
        >>> model = ok.Auto().fit(good).revised(alpha=0.001, ignore="width")
        >>> model.alpha_, model.check(today.drop("width"))["flagged"].to_list()
        (0.001, [False, False])
        """
        model = self._with(self._fitted(), keeps_table=ignore is None)
        if positions := select(ignore, list(self.fitted_.schema.positions), "ignore"):
            with threads.using(self.n_jobs), np.errstate(all="ignore"):
                model.fitted_ = with_known_faults(self._retiring(positions), self._seed())
        if alpha is not None:
            require_share("alpha", alpha)
            if model.limit_ not in ("empirical", "f", "chi2"):
                is_exact = isinstance(model.fitted_.distribution, FDistribution)
                model.limit, model.limit_ = "auto", "f" if is_exact else "empirical"
                model.limit_note_ = "The limit follows the false-alarm rate."
            model.alpha, model.contamination = alpha, None
            model._set_limit_by_alpha()
        return model

    def _retiring(self, positions: list[int]) -> FittedModel:
        """A method fitted on the baseline shows how much lower rows score without those columns."""
        fitted, columns = self.fitted_, self.fitted_.schema.columns
        needed = (*fitted.log.clock.columns, fitted.log.clock.group) if fitted.log else ()
        for column in (columns[at] for at in positions):
            if column.role == "group" or column.name in needed:
                raise OffkilterError(
                    f"The model orders or groups its rows by {column.name!r}, and cannot go "
                    "without it. Fit again."
                )
        schema = fitted.schema.changing(
            {at: replace(columns[at], is_retired=True) for at in positions}
        )
        if not schema.varying.any():
            names = listed([repr(columns[at].name) for at in positions])
            raise OffkilterError(f"Without {names} nothing is left to watch. Ignore fewer columns.")
        fitted = fitted.with_schema(schema)
        if fitted.support is not None and not schema.varying[: schema.n_numbers].any():
            fitted = replace(fitted, support=replace(fitted.support, unmeasured_surprisal=0.0))
        if not fitted.retired.any():
            return fitted
        require_baseline(fitted, "it takes to set a limit without a column")
        assert fitted.baseline is not None
        rows = TrainingRows(Rows(*fitted.baseline.block), fitted.one_hot, self._seed())
        scorer = self._fit_anew(rows)
        without = rows.holding_out(rows.held_out.without(fitted.retired[None]))
        scores = np.array([self._held_out_scores(scorer, each) for each in (without, rows)])
        scores = finite(scores[:, ~np.isnan(scores).any(axis=0)])
        return replace(fitted, rescaling=Rescaling.fit(*scores))

    def _fit_anew(self, rows: TrainingRows) -> Any:
        return type(self)(**self.get_params(deep=False))._fit_scorer(rows)

    def _with(self, fitted: FittedModel, keeps_table: bool = False) -> Self:
        model = object.__new__(type(self))
        model.__dict__ = dict(vars(self))
        if not keeps_table:
            model._adopt(fitted, self.limit_, self.limit_note_, None)
            model.__dict__.update(
                {name: value for name, value in vars(self).items() if name.endswith("_")}
            )
        model.fitted_ = fitted
        return model


def _marked(name: str, rows: Any, whole: Cells | None) -> Marked | None:
    if rows is None:
        return None
    if whole is None:
        cells = as_cells(
            [rows] if isinstance(rows, Mapping) and not any(map(np.ndim, rows.values())) else rows
        )
        return Marked(cells, np.arange(cells.n_rows)) if cells.n_rows else None
    at = np.asarray(rows)
    if at.dtype == bool and at.shape == (whole.n_rows,):
        at = np.flatnonzero(at)
    elif at.size and (
        at.ndim != 1 or at.dtype.kind not in "iu" or at.min() < 0 or at.max() >= whole.n_rows
    ):
        raise OffkilterError(
            f"With X, {name} must be True or False for each of its {whole.n_rows:,} rows, or "
            "positions among them, from 0."
        )
    return Marked(whole, np.unique(at)) if at.size else None
