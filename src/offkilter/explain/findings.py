"""What a check found."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Mask
from offkilter.explain.blame import over_chunks
from offkilter.explain.phrases import Reason
from offkilter.explain.reasons import reasons
from offkilter.explain.shown import Shown
from offkilter.explain.verdict import State, Verdict, judge
from offkilter.logs.rows import Pace
from offkilter.model.fitted import FittedModel
from offkilter.model.log_stages import Trace
from offkilter.monitoring.episodes import Episode, find_episodes
from offkilter.monitoring.evidence import Evidence
from offkilter.monitoring.monitored import Monitored
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Rows
lazy from offkilter.explain.notebook import findings_html

RESULT_COLUMNS = ("score", "p_value", "flagged", "reason")
_ROWS_WORTH_A_GATHER = 3000


@dataclass(frozen=True, repr=False)
class Findings:
    """What `Detector.findings` found. Rows are named by their position, from 0.

    Attributes
    ----------
    scores, p_values, flagged : one value for each row.
    reasons : the parts of each flagged row's reason.
    threshold, alpha : the limit on the scores, and how often a normal row exceeds it.
    fdr : the false discovery rate that decided the flags, if one did.
    _trace, _evidence, _model : what the verdict rests on.
    verdict : on the table as a whole, from its rows and from drift. A normal table is called
        "abnormal" at most `alpha` of the time. "inconclusive" means that nothing was found, by a
        model that would miss a gross change in most columns.

    Example
    -------
    >>> findings = ok.Auto().fit(good).findings(today)
    >>> findings.flagged.tolist()
    [False, True]
    """

    scores: Floats
    p_values: Floats
    flagged: Mask
    reasons: dict[int, list[Reason]]
    threshold: float
    alpha: float
    fdr: float | None = None
    _trace: Trace | None = None
    _evidence: Evidence | None = None
    _model: Monitored | None = None

    @property
    def verdict(self) -> State:
        """On the whole table: "normal", "abnormal" or "inconclusive"."""
        return self.judged.state

    @cached_property
    def judged(self) -> Verdict:
        """The verdict with its grounds, in words."""
        assert self._model is not None and self._evidence is not None
        return judge(self._model, self._evidence, int(self.flagged.sum()), self.fdr)

    def __repr__(self) -> str:
        return f"<Findings: {self.flagged.sum():,} of {len(self.scores):,} rows flagged>"

    def _repr_html_(self) -> str:

        return findings_html(self)

    def reason(self, row: int) -> str:
        """Why a row was flagged, in words. Empty if it was not.

        Parameters
        ----------
        row : its position, from 0.

        Example
        -------
        >>> ok.Auto().fit(good).findings(today).reason(1).startswith("width")
        True
        """
        return "; ".join(reason.text for reason in self.reasons.get(row, ()))

    def blamed(self, row: int) -> list[str]:
        """The columns that a flagged row's reasons blame.

        Parameters
        ----------
        row : its position, from 0.

        Example
        -------
        >>> ok.Auto().fit(good).findings(today).blamed(1)
        ['width']
        """
        return list(dict.fromkeys(name for reason in self.reasons[row] for name in reason.columns))

    def _episodes(self, pace: Pace, most: int | None = None) -> list[Episode]:
        return find_episodes(self.p_values, self.flagged, self.reason, self._trace, pace, most)

    def drivers(self) -> list[tuple[str, int]]:
        """Each blamed column with its number of flagged rows, commonest first.

        Example
        -------
        >>> ok.Auto().fit(good).findings(today).drivers()
        [('width', 1)]
        """
        return Counter(name for row in self.reasons for name in self.blamed(row)).most_common()

    def worst(self, n: int | None = None) -> list[int]:
        """The positions of the flagged rows, most abnormal first.

        Parameters
        ----------
        n : the most to list; all by default.

        Example
        -------
        >>> ok.Auto().fit(good).findings(today).worst(5)
        [1]
        """
        rows = np.flatnonzero(self.flagged)
        return rows[np.lexsort((-self.scores[rows], self.p_values[rows]))][:n].tolist()

    def columns(self) -> dict[str, np.ndarray | pl.Series]:
        """The columns of the table that `check` gives, by name.

        Example
        -------
        >>> list(ok.Auto().fit(good).findings(today).columns())
        ['score', 'p_value', 'flagged', 'reason']
        """
        texts = [
            each[0].text if len(each) == 1 else "; ".join([reason.text for reason in each])
            for each in self.reasons.values()
        ]
        values = (
            self.scores,
            self.p_values,
            self.flagged,
            _spread_out(texts, list(self.reasons), len(self.scores)),
        )
        return dict(zip(RESULT_COLUMNS, values, strict=True))


def _spread_out(texts: list[str], rows: list[int], n_rows: int) -> pl.Series:
    """With empty text in the other rows."""
    if n_rows <= max(_ROWS_WORTH_A_GATHER, 4 * len(rows)):
        every = [""] * n_rows
        for row, text in zip(rows, texts, strict=True):
            every[row] = text
        return pl.Series(every, dtype=pl.String)
    text_of_row = np.zeros(n_rows, np.uint32)
    text_of_row[rows] = np.arange(1, len(texts) + 1)
    return pl.Series(["", *texts], dtype=pl.String).gather(text_of_row)


def find_reasons(
    fitted: FittedModel,
    rows: Rows,
    cells: Cells,
    flagged: Mask,
    n_jobs: int | None,
) -> dict[int, list[Reason]]:
    if not len(at := np.flatnonzero(flagged)):
        return {}
    suspects, written = rows.only(at), fitted.schema.written(cells)

    def explain(part: slice) -> list[list[Reason]]:
        return reasons(Shown.of(fitted, suspects, part, written))

    found = over_chunks(fitted, suspects, explain, n_jobs)
    return dict(zip(at.tolist(), (each for part in found for each in part), strict=True))
