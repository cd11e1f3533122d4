"""The few lines that a person reads after a run."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from offkilter.cli.terminal import aligned
from offkilter.explain.verdict import Verdict, judge, row_label
from offkilter.tables.reading import Table
from offkilter.wording import listed
lazy from offkilter.explain.findings import Findings

_WORST_ROWS = 10
_DRIVERS = 5
_MOST_COLUMNS = 12
_ROLES = frozendict(given="Given, and never to blame", context="Context, and watched by rules")


@dataclass
class Summary:
    """Gathers a table's findings, a batch at a time, in bounded memory."""

    model: Any
    fdr: float | None = None
    n_rows: int = 0
    n_flagged: int = 0
    drivers: Counter[str] = field(default_factory=Counter)
    worst: list[tuple[float, float, int, list[tuple[str, str]]]] = field(default_factory=list)
    label: str | None = None
    evidence: Any = None

    def add(self, findings: Findings, table: Table) -> None:
        self.label = self.label or row_label(self.model, table.as_written.columns)
        for row in findings.worst(_WORST_ROWS):
            order = findings.p_values[row], -findings.scores[row], self.n_rows + row
            self.worst.append((*order, self._shown(findings, table, row)))
        self.worst = sorted(self.worst)[:_WORST_ROWS]
        # Row by row, so that ties stand in the same order however the table was cut.
        self.drivers.update(name for row in findings.reasons for name in findings.blamed(row))
        assert findings._evidence is not None
        own = findings._evidence
        self.evidence = own if self.evidence is None else self.evidence.merge(own)
        self.n_rows += len(findings.scores)
        self.n_flagged += len(findings.reasons)

    def _shown(self, findings: Findings, table: Table, row: int) -> list[tuple[str, str]]:
        """A row's cells in the list of the worst, each with its heading."""
        cells = [("row", str(self.n_rows + row + 1))]
        if table.origins is not None:
            cells.append(("source", "{} row {}".format(*table.origins.row(row))))
        if self.label:
            name = table.as_written[row, self.label]
            cells.append((self.label, "" if name is None else str(name)[:40]))
        return [
            *cells,
            ("p-value", f"{findings.p_values[row]:.2g}"),
            ("reason", findings.reason(row)),
        ]

    def verdict(self) -> Verdict:
        return judge(self.model._monitored, self.evidence, self.n_flagged, self.fdr)

    def lines(self, verdict: Verdict) -> list[str]:
        lines = verdict.lines()
        if self.drivers:
            counts = [f"{name} ({count:,})" for name, count in self.drivers.most_common(_DRIVERS)]
            lines.append(f"Columns most often to blame: {', '.join(counts)}.")
        if self.worst:
            rows = [[heading for heading, _ in self.worst[0][-1]]]
            rows += [[text for _, text in cells] for *_, cells in self.worst]
            heading = "The worst rows" if self.n_flagged > _WORST_ROWS else "The flagged rows"
            lines += ["", f"{heading}:", *aligned(rows, right=(0,))]
        return [*lines, "", *model_lines(self.model)]


def model_lines(model: Any) -> list[str]:
    kinds = Counter(model.columns_.values())
    n_used = kinds["number"] + kinds["category"] + kinds["constant"]
    lines = [
        f"{type(model).__name__} learnt from {model.n_rows_:,} rows and {n_used:,} "
        f"column{'s' * (n_used != 1)}. {model.limit_note_}"
    ]
    lines += _log_lines(model.fitted_)
    lines += [model.fitted_.group_note] * (model.fitted_.modes is not None)
    clock = model.fitted_.log.clock.columns if model.fitted_.log else ()
    by_use: dict[str, list[str]] = defaultdict(list)
    for column in model.fitted_.schema.columns:
        if column.is_retired:
            by_use["Retired, and not judged"].append(column.name)
        elif column.role in _ROLES:
            by_use[_ROLES[column.role]].append(column.name)
        elif column.kind == "constant":
            by_use["Constant, and watched for a change"].append(column.name)
        elif column.note and not column.watched and column.name not in clock:
            by_use[f"Set aside because {column.note}"].append(column.name)
    in_order = sorted(by_use, key=lambda use: (use.startswith("Constant"), use))
    lines += [f"{use}: {listed(by_use[use], 8)}." for use in in_order]
    return lines


def sensitivity_lines(model: Any) -> list[str]:
    """The columns in which the most would be missed come first."""
    if model.fitted_.baseline is None:
        return []
    table = model._monitored.sensitivity
    found = [row for row in zip(*table.values(), strict=True) if not math.isnan(row[2])]
    rows = [
        [name, "never", ""]
        if math.isinf(size)
        else [name, f"{change:.3g}" if size else "any", f"{size:.2g} sd" * bool(size)]
        for name, change, size in sorted(found, key=lambda row: -row[2])[:_MOST_COLUMNS]
    ]
    more = [f"The other {len(found) - len(rows):,} columns need less."] * (len(found) > len(rows))
    heading = "The smallest change in one column that is caught nine times in ten:"
    return [heading, *aligned(rows, right=(1, 2)), *more] if rows else []


def _log_lines(fitted: Any) -> list[str]:
    watched, log = fitted.schema.watched, fitted.log
    if log is None:
        has_time = any(column.kind == "time" for column in fitted.schema.columns)
        return ["Each row is judged alone. If the table is a log, pass --time."] * has_time
    order = (
        f"in the order of {listed(list(log.clock.columns))}"
        if log.clock.columns
        else "in the order of its rows"
    )
    each = f", and each {log.clock.group} by itself" if log.clock.group else ""
    lines = [f"The table is judged as a log, {order}{each}."]
    groups = {
        "Judged by their rate, as meters": log.levels.columns[log.levels.is_meter],
        "Judged by their changes, as they wander": log.levels.columns[~log.levels.is_meter],
    }
    for cycle in log.charts.cycles if log.charts else ():
        length = f"a cycle of {cycle.period:.4g}" if cycle.name == "cycle" else f"the {cycle.name}"
        groups[f"Following {length}"] = log.charts.columns[cycle.columns]
    for what, at in groups.items():
        if names := [watched[j].name for j in at if not watched[j].is_retired]:
            lines.append(f"{what}: {listed(names, 8)}.")
    return lines
