"""A fitted model as the judge of whole tables. What it works out from its baseline is kept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.errors import OffkilterError
from offkilter.model.fitted import FittedModel
from offkilter.monitoring.drift import Drift, find_drift
from offkilter.monitoring.evidence import Evidence
from offkilter.monitoring.reference import Reference
from offkilter.monitoring.sensitivity import blind_columns, sensitivity_table
from offkilter.monitoring.tally import Tally
from offkilter.native import threads
from offkilter.tables.rows import Rows


@dataclass(frozen=True)
class Monitored:
    fitted: FittedModel
    n_jobs: int | None

    @cached_property
    def reference(self) -> Reference:
        if self.fitted.baseline is None:
            raise OffkilterError(
                "This model was saved by an earlier version, and lacks the sample of training rows "
                "that drift and sensitivity need. Fit it again."
            )
        return Reference(self.fitted, self.fitted.baseline)

    @np.errstate(all="ignore")
    def tally(self, rows: Rows) -> Tally | None:
        with threads.using(self.n_jobs):
            return self.reference.tally(rows)

    def evidence(self, p_values: Floats, rows: Rows | None) -> Evidence:
        """`rows` is None for the training rows, which cannot have drifted from themselves."""
        tally = None if rows is None or self.fitted.baseline is None else self.tally(rows)
        return Evidence.of(p_values, self.fitted.alpha, tally)

    def drift(self, tally: Tally | None) -> list[Drift]:
        return find_drift(self.reference, tally)

    def autocorrelation_time(self, tally: Tally | None) -> float:
        """The longest of any number column, in the training rows or in the table."""
        if self.fitted.baseline is None:
            return 1.0
        times = self.reference.in_new_rows(self.reference.times)
        return float(np.append(times, tally.autocorrelation_times if tally else []).max(initial=1))

    @cached_property
    def blind(self) -> tuple[list[str], bool]:
        if self.fitted.baseline is None:
            return [], False
        with threads.using(self.n_jobs):
            return blind_columns(self.fitted, self.fitted.baseline)

    @cached_property
    def sensitivity(self) -> dict[str, np.ndarray | pl.Series]:
        with threads.using(self.n_jobs):
            return sensitivity_table(self.fitted, self.reference.baseline)
