"""What a check found."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Mask
from offkilter.calibration.discovery import discovery_cut
from offkilter.detectors.judge import Judge
from offkilter.explain.blame import over_chunks
from offkilter.explain.reasons import Reason, Reasoner
from offkilter.tables.rows import Rows

RESULT_COLUMNS = ("score", "p_value", "flagged", "reason")


@dataclass(frozen=True, repr=False)
class Findings:
    scores: Floats
    p_values: Floats
    flagged: Mask
    reasons: dict[int, list[Reason]]  # for each flagged row, by its position from 0
    threshold: float
    alpha: float
    fdr: float | None = None

    def __repr__(self) -> str:
        return f"<Findings: {len(self.reasons):,} of {len(self.scores):,} rows flagged>"

    @property
    def expected_by_chance(self) -> float:
        """How many of the flagged rows may be false alarms."""
        return self.alpha * len(self.scores) if self.fdr is None else self.fdr * len(self.reasons)

    def reason(self, row: int) -> str:
        return "; ".join(reason.text for reason in self.reasons.get(row, ()))

    def blamed(self, row: int) -> list[str]:
        """The columns that a flagged row's reasons blame."""
        return list(dict.fromkeys(name for reason in self.reasons[row] for name in reason.columns))

    def drivers(self) -> list[tuple[str, int]]:
        """Each blamed column with its number of flagged rows, commonest first."""
        return Counter(name for row in self.reasons for name in self.blamed(row)).most_common()

    def worst(self, n: int | None = None) -> list[int]:
        """The positions of the flagged rows, most abnormal first."""
        rows = np.flatnonzero(self.flagged)
        return rows[np.lexsort((-self.scores[rows], self.p_values[rows]))][:n].tolist()

    def columns(self) -> dict[str, np.ndarray | pl.Series]:
        texts = pl.Series(["", *map(self.reason, self.reasons)], dtype=pl.String)
        reasons = texts.gather(np.cumsum(self.flagged, dtype=np.uint32) * self.flagged)
        values = self.scores, self.p_values, self.flagged, reasons
        return dict(zip(RESULT_COLUMNS, values, strict=True))


def examine(
    judge: Judge,
    rows: Rows,
    written: Callable[[tuple[int, int]], Any],
    scores: Floats,
    p_values: Floats,
    flagged: Mask,
    fdr: float | None,
    cut: float | None,
    n_jobs: int | None,
) -> Findings:
    """Find the flagged rows' reasons. `written((row, watched column))` gives a cell as it came."""
    if fdr is not None:
        flagged = p_values <= (discovery_cut(p_values, fdr) if cut is None else cut)
    at = np.flatnonzero(flagged)
    suspects, reasoner = rows.only(at), Reasoner(judge)

    def explain(part: slice) -> list[list[Reason]]:
        positions = at[part].tolist()
        return reasoner.reasons(*suspects.screened(part), lambda i, j: written((positions[i], j)))

    found = over_chunks(judge, suspects, explain, n_jobs) if len(at) else []
    reasons = dict(zip(at.tolist(), (each for part in found for each in part), strict=True))
    return Findings(scores, p_values, flagged, reasons, judge.threshold, judge.alpha, fdr)
