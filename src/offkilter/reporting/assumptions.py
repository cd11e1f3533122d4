"""Whether what the limit and the verdict take for granted holds for the checked rows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from offkilter.detectors.base import Detector
from offkilter.explain.findings import Findings
from offkilter.explain.verdict import percent

_LEAST_ROWS = 30
_ENOUGH_BEYOND = 5  # with five rows beyond a limit, its rate is known to a factor of about two
_DOUBT = 0.001


class Assumption(NamedTuple):
    claim: str
    held: bool
    evidence: str


def assumptions(model: Detector, findings: Findings) -> list[Assumption]:
    """Those that the rows are enough to judge."""
    is_log = model.fitted_.log is not None  # whose episodes allow for runs
    found = [_enough_rows(model), None if is_log else _independent(findings)]
    return [each for each in found if each is not None]


def _enough_rows(model: Detector) -> Assumption | None:
    if model.limit_ in ("f", "chi2"):  # a distribution has no need of rows beyond the limit
        return None
    needed = _ENOUGH_BEYOND / max(model.alpha_, 1e-9)
    held, rate = model.n_rows_ >= round(needed), percent(model.alpha_)
    evidence = (
        f"{model.n_rows_:,} rows are enough to place a {rate} limit."
        if held
        else f"With {model.n_rows_:,} rows, the true false-alarm rate may be well above or below "
        f"{rate}. About {needed:,.0f} would pin it down."
    )
    return Assumption("Enough normal rows", held, evidence)


def _independent(findings: Findings) -> Assumption | None:
    pairs = ~findings.flagged[1:] & ~findings.flagged[:-1]
    earlier, later = findings.p_values[:-1][pairs], findings.p_values[1:][pairs]
    if len(later) < _LEAST_ROWS or not (np.ptp(earlier) and np.ptp(later)):
        return None
    r = float(np.corrcoef(earlier, later)[0, 1])
    held = bool(r < 0.2 or special.ndtr(-r * np.sqrt(len(later))) > _DOUBT)
    evidence = f"The p-values of neighbouring unflagged rows correlate at {r:z.2f}."
    if not held:
        evidence += " False alarms will come in runs, so their count strays further from its mean."
    return Assumption("Independent rows", held, evidence)
