"""What the report of a check says."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from offkilter.arrays import Floats
from offkilter.explain.findings import Findings
from offkilter.reporting.assumptions import assumptions
from offkilter.reporting.checked import Checked
from offkilter.reporting.page_charts import RowChart
from offkilter.reporting.traces import Trace

_MOST_DRIVERS, _MOST_TRENDS, _MOST_CELLS = 6, 4, 5
_MOODS = {"abnormal": "alarm", "inconclusive": "chance"}
_LEAST_BLAME = 0.1  # of the row's largest


class Cell(NamedTuple):
    column: str
    observed: str
    usual: str
    blame: float  # as a share of the row's largest
    named: bool  # by a reason


class FlaggedRow(NamedTuple):
    position: int
    name: str
    score: float
    p_value: float
    reasons: list[str]
    cells: list[Cell]


def check_page(checked: Checked, findings: Findings, max_rows: int) -> dict[str, Any]:
    model, n_rows, n_flagged = checked.model, len(findings.scores), len(findings.reasons)
    verdict = findings.judged
    drivers, notes, watched = findings.drivers(), model.column_notes_, set(checked.columns)
    return {
        "model": model,
        "method": type(model).__name__,
        "findings": findings,
        "n_rows": n_rows,
        "n_flagged": n_flagged,
        "verdict": verdict,
        "mood": _MOODS.get(verdict.state, "chance" if n_flagged else "clear"),
        "drivers": drivers[:_MOST_DRIVERS],
        "n_drivers": len(drivers),
        "chart": RowChart(Trace.of_findings(model, findings), findings.flagged, checked.times),
        "trends": _trends(
            checked, findings, [*dict(drivers) | {each.column: 0 for each in verdict.drift}]
        ),
        "label": checked.names and checked.names.title,
        "rows": _flagged_rows(checked, findings, max_rows),
        "kinds": _grouped(model.columns_),
        "set_aside": _grouped({name: notes[name] for name in notes if name not in watched}),
        "assumptions": assumptions(model, findings),
    }


def _trends(checked: Checked, findings: Findings, blamed: list[str]) -> list[RowChart]:
    charts = []
    for name in [name for name in blamed if name in checked.measurements][:_MOST_TRENDS]:
        j = checked.columns.index(name)
        mean, sd = checked.normal(j)
        trace, band = (
            Trace.of_column(name, checked.numbers(j), mean, sd),
            (mean - 3 * sd, mean + 3 * sd),
        )
        charts.append(RowChart(trace, findings.flagged, None, small=True, band=band))
    return charts


def _flagged_rows(checked: Checked, findings: Findings, max_rows: int) -> list[FlaggedRow]:
    worst = findings.worst(max_rows)
    if not worst:
        return []
    return [
        FlaggedRow(
            row,
            checked.names.at(row) if checked.names else "",
            float(findings.scores[row]),
            float(findings.p_values[row]),
            [reason.text for reason in findings.reasons[row]],
            _cells(checked, row, blame, findings.blamed(row)),
        )
        for row, blame in zip(worst, checked.blame(np.array(worst)), strict=True)
    ]


def _cells(checked: Checked, row: int, blame: Floats, named: list[str]) -> list[Cell]:
    """The cells that the reasons name, then others that share the blame."""
    shares = blame / (blame.max() or 1)
    suspects = [j for j in np.argsort(-shares)[:_MOST_CELLS].tolist() if shares[j] >= _LEAST_BLAME]
    chosen = list(dict.fromkeys([*map(checked.columns.index, named), *suspects]))[:_MOST_CELLS]
    return [
        Cell(
            checked.columns[j],
            checked.observed(row, j),
            checked.usual(row, j),
            float(shares[j]),
            checked.columns[j] in named,
        )
        for j in sorted(chosen, key=lambda j: -shares[j])
    ]


def _grouped(by_name: dict[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, value in by_name.items():
        names[value].append(name)
    return names
