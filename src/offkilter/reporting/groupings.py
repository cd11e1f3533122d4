"""Flagged rows in groups: by their kind of reason, by the column to blame, or by a level."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from offkilter.arrays import Mask
from offkilter.explain.findings import Findings
from offkilter.reporting.checked import Checked
from offkilter.tables.schema import select

_CHANCE, _LEAST_RATIO, _FEWEST_FLAGGED = 0.01, 2.0, 3
_MOST_COLUMNS_TRIED = 30


class Group(NamedTuple):
    label: str
    rows: list[int]  # the flagged ones, worst first
    size: int | None = None  # of a level, with its unflagged rows


def by_kind(findings: Findings) -> list[Group]:
    """Each row counts once, for its chief reason."""
    return _gathered(findings, lambda row: [each.kind for each in findings.reasons[row][:1]])


def by_kind_and_column(findings: Findings) -> list[Group]:
    def labels(row: int) -> Iterable[str]:
        return (": ".join([*each.columns[:1], each.kind]) for each in findings.reasons[row][:1])

    return _gathered(findings, labels)


def by_column(findings: Findings) -> list[Group]:
    return _gathered(findings, findings.blamed)


def by_level(checked: Checked, findings: Findings, name: str) -> list[Group]:
    """First the levels with the most flags beyond their share."""
    levels = checked.own.levels(name)
    sizes, rate = dict(levels.alias("level").value_counts().rows()), findings.flagged.mean()
    of_row = dict(zip(findings.reasons, levels.gather(list(findings.reasons)), strict=True))
    found = _gathered(findings, lambda row: [of_row[row]])
    found.sort(key=lambda each: rate * sizes[each.label] - len(each.rows))
    return [each._replace(size=sizes[each.label]) for each in found]


def group_column(checked: Checked, findings: Findings) -> str | None:
    """The model's own, or else the category in one of whose levels flags gather most."""
    model, log = checked.model, checked.model.fitted_.log
    names, by = list(model.columns_), getattr(model, "by", None)
    own = names[select(by, names, "by")[0]] if by is not None else log.clock.group if log else None
    if own in checked.own:
        return own
    columns = [each for each in model.fitted_.schema.columns if each.name in checked.own]
    categories = [
        each.name for each in columns if each.type == "category" and each.role != "set aside"
    ]
    blamed = {each.label: each.rows for each in by_column(findings)}

    def log_chance(name: str) -> float:
        flagged = findings.flagged.copy()
        flagged[blamed.get(name, [])] = False  # that a new level's rows are flagged says nothing
        return _log_chance(checked.own.levels(name), flagged)

    chances = {name: log_chance(name) for name in categories[:_MOST_COLUMNS_TRIED]}
    best = min(chances, key=chances.__getitem__, default=None)
    return best if best and chances[best] < np.log(_CHANCE / len(chances)) else None


def _log_chance(levels: pl.Series, flagged: Mask) -> float:
    """Of a level with so many flags, by a likelihood ratio that allows for all the levels."""
    counts = (
        pl.DataFrame({"level": levels, "flagged": flagged})
        .group_by("level")
        .agg(pl.sum("flagged"), pl.len())
    )
    k, n = counts[:, 1:].to_numpy().T.astype(float)
    rate, other_k, other_n = flagged.mean(), flagged.sum() - k, len(flagged) - n
    evidence = sum(
        special.rel_entr(hits, size * rate) + special.rel_entr(size - hits, size * (1 - rate))
        for hits, size in [(k, n), (other_k, other_n)]
    )
    stands_out = (k >= _FEWEST_FLAGGED) & (k * other_n > _LEAST_RATIO * other_k * n)
    return float(np.log(len(n)) + special.log_ndtr(-np.sqrt(2 * np.max(evidence * stands_out))))


def _gathered(findings: Findings, labels: Callable[[int], Iterable[str]]) -> list[Group]:
    """The largest first."""
    rows = defaultdict(list)
    for row in findings.worst():
        for label in labels(row):
            rows[label].append(row)
    return sorted(map(Group, rows, rows.values(), strict=True), key=lambda each: -len(each.rows))
