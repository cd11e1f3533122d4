"""Fitted models and results, as a notebook shows them."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Template

from offkilter.explain.verdict import percent
from offkilter.wording import listed

_WORST_ROWS, _DRIVERS, _NAMES, _NOTES = 10, 5, 12, 20


def model_html(model: Any) -> str:
    by_role, notes = defaultdict(list), model.column_notes_
    for name, kind in model.columns_.items():
        by_role[kind, notes.get(name, "")].append(name)
    watched = ("number", "category", "constant")
    rows = [
        (kind, listed(names, _NAMES), note if kind in watched else f"set aside: {note}")
        for (kind, note), names in sorted(
            by_role.items(), key=lambda item: item[0][0] == "constant"
        )
    ]
    lines = [
        f"Learnt from {model.n_rows_:,} rows. Flags a score above {model.threshold_:.4g}, which "
        f"about {percent(model.alpha_)} of normal rows reach.",
        model.limit_note_,
    ]
    if len(rows) > _NOTES:
        lines.append(f"Only some columns are shown. columns_ has all {len(model.columns_):,}.")
    return _card(repr(model), lines, ["kind", "columns", "note"], rows[:_NOTES])


def findings_html(findings: Any) -> str:
    n_flagged, (count, *lines) = int(findings.flagged.sum()), findings.judged.lines()
    if drivers := findings.drivers()[:_DRIVERS]:
        counts = ", ".join(f"{name} ({n:,})" for name, n in drivers)
        lines.append(f"Columns most often to blame: {counts}.")
    if n_flagged > _WORST_ROWS:
        lines.append(f"The worst {_WORST_ROWS} rows:")
    rows = [
        (row, f"{findings.scores[row]:.4g}", f"{findings.p_values[row]:.2g}", findings.reason(row))
        for row in findings.worst(_WORST_ROWS)
    ]
    return _card(count, lines, ["position", "score", "p-value", "reason"], rows)


def comparison_html(comparison: Any) -> str:
    means = comparison.summary.drop("^.*_sd$")
    rows = [(method, *(f"{value:.3f}" for value in values)) for method, *values in means.rows()]
    lines = [f"{method} failed: {error}" for method, error in comparison.failures.items()]
    return _card(comparison.describe_labels(), lines, means.columns, rows)


def _card(title: str, lines: list[str], headings: list[str], rows: Sequence[Sequence[Any]]) -> str:
    source = (files("offkilter.explain") / "notebook.html").read_text("utf-8")
    template = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(title=title, lines=lines, headings=headings, rows=rows)
