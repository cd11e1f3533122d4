"""A fitted model as the judge of whole tables. What it works out from its baseline is kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.model.fitted import FittedModel, require_baseline
from offkilter.monitoring.drift import Drift, find_drift
from offkilter.monitoring.episodes import Episode
from offkilter.monitoring.evidence import Evidence
from offkilter.monitoring.reference import Reference
from offkilter.monitoring.sensitivity import blind_columns, sensitivity_table
from offkilter.monitoring.tally import Tally
from offkilter.native import threads
from offkilter.tables.rows import Rows

_FEW = 20
# In a log, one false alarm lasts for about so many rows.
_LINGERING = 10


@dataclass(frozen=True)
class Monitored:
    fitted: FittedModel
    n_jobs: int | None

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.fitted, require_baseline(self.fitted, "drift and sensitivity need"))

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
        least = 1 if self.fitted.log is None else _LINGERING
        return float(
            np.append(times, tally.autocorrelation_times if tally else []).max(initial=least)
        )

    def doubt(self, time: float) -> float:
        """The factor on a far row's p-value: few independent rows say little of the tail."""
        return 1 + _FEW * (time - 1) / self.fitted.n_rows

    def episode_p_values(self, evidence: Evidence, episodes: Iterable[Episode]) -> list[float]:
        time = self.autocorrelation_time(evidence.tally if self.fitted.log is None else None)
        lasting = _LINGERING if self.fitted.log else 2 * time
        return [evidence.episode_p_value(each, lasting, self.doubt(time)) for each in episodes]

    @cached_property
    def blind(self) -> tuple[list[str], bool]:
        if self.fitted.baseline is None:
            return [], False
        with threads.using(self.n_jobs):
            return blind_columns(self.fitted, self.reference.baseline)

    @cached_property
    def sensitivity(self) -> dict[str, np.ndarray | pl.Series]:
        with threads.using(self.n_jobs):
            return sensitivity_table(self.fitted, self.reference.baseline)
