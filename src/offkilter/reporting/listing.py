"""Flagged rows with their cells, as a page lists them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats
from offkilter.explain.findings import Findings
from offkilter.reporting.checked import Checked
from offkilter.reporting.groupings import Group

DIGITS = 8  # of a cell; the page's search rounds a number in the same way
_MOST_SUSPECTS, _MOST_CELLS, _MOST_SHEET_COLUMNS = 5, 48, 8
_LEAST_BLAME = 0.1  # of the row's largest
_FROM_EACH_GROUP, _EXAMPLES = 15, 3


class Suspect(NamedTuple):
    column: str
    observed: str
    usual: str
    blame: float  # as a share of the row's largest
    named: bool  # by a reason


class Cell(NamedTuple):
    column: str
    text: str
    is_suspect: bool
    expected: str


class FlaggedRow(NamedTuple):
    position: int
    rank: int  # from the worst
    name: str
    score: float
    p_value: float
    reasons: list[str]
    suspects: list[Suspect]
    cells: list[Cell]
    keys: list[str]  # of the groups that it is in


class Sheet(NamedTuple):
    """The worst rows of each group, in the few columns that matter."""

    columns: list[str]
    parts: list[tuple[Group, dict[int, list[Cell]]]]


def flagged_rows(
    checked: Checked, findings: Findings, groups: Mapping[str, Sequence[int]], most: int
) -> list[FlaggedRow]:
    """Those most worth listing come first. Up to half are the worst of each of `groups`, so that
    one common fault does not crowd out the others."""
    worst = findings.worst()
    in_turn = zip_longest(*(rows[:_FROM_EACH_GROUP] for rows in groups.values()))
    fair = dict.fromkeys(row for turn in in_turn for row in turn if row is not None)
    chosen = list(dict.fromkeys([*worst[:1], *islice(fair, most // 2), *worst[:most]]))[:most]
    if not chosen:
        return []
    ranks, keys = {row: rank for rank, row in enumerate(worst)}, defaultdict(list)
    for key, rows in groups.items():
        for row in set(chosen).intersection(rows):
            keys[row].append(key)
    cells = _cells(checked, findings, chosen, _columns(checked, findings, chosen, _MOST_CELLS))
    blames = checked.blame(np.array(chosen))
    names, matrix = list(blames), np.column_stack(list(blames.values()))
    return [
        FlaggedRow(
            row,
            ranks[row],
            checked.names.at(row) if checked.names else "",
            float(findings.scores[row]),
            float(findings.p_values[row]),
            [reason.text for reason in findings.reasons[row]],
            _suspects(checked, findings, row, _shares(names, blame)),
            cells[row],
            keys[row],
        )
        for row, blame in zip(chosen, matrix, strict=True)
    ]


def sheet(checked: Checked, findings: Findings, groups: list[Group]) -> Sheet:
    def examples(group: Group) -> list[int]:
        """The worst, but not three times the same."""
        worst = {findings.reasons[row][0].text: row for row in reversed(group.rows)}
        unlike = set(worst.values())
        return sorted(group.rows, key=lambda row: row not in unlike)[:_EXAMPLES]

    chosen = [examples(group) for group in groups]
    rows = [row for own in chosen for row in own]
    columns = _columns(checked, findings, rows, _MOST_SHEET_COLUMNS)
    cells = _cells(checked, findings, rows, columns)
    parts = [{row: cells[row] for row in own} for own in chosen]
    return Sheet(columns, list(zip(groups, parts, strict=True)))


def _columns(checked: Checked, findings: Findings, rows: list[int], most: int) -> list[str]:
    """In the table's order. If not all fit: the rows' names, chief suspects, and then others.
    What the user asked to ignore stays out of a page that will be passed on."""
    kinds = checked.model.columns_
    names = [name for name in checked.own.columns if kinds[name] != "ignored"]
    in_turn = zip_longest(*map(findings.blamed, rows))
    wanted = [checked.names and checked.names.title, *(name for turn in in_turn for name in turn)]
    known = set(names)
    kept = set(islice(dict.fromkeys(name for name in wanted + names if name in known), most))
    return [name for name in names if name in kept]


def _cells(
    checked: Checked, findings: Findings, rows: list[int], columns: list[str]
) -> dict[int, list[Cell]]:
    texts = {name: checked.own.texts(name, np.array(rows), DIGITS) for name in columns}

    def cells(at: int, row: int) -> list[Cell]:
        expected = _expected(findings, row)
        return [
            Cell(name, texts[name][at], name in expected, expected.get(name, ""))
            for name in columns
        ]

    return {row: cells(at, row) for at, row in enumerate(rows)}


def _expected(findings: Findings, row: int) -> dict[str, str]:
    """Of each suspect cell, which is one that a reason begins with. A pattern is no value."""
    reasons = [each for each in findings.reasons[row] if each.columns]
    return {each.columns[0]: each.expected * (each.kind != "pattern") for each in reasons[::-1]}


def _shares(names: list[str], blame: Floats) -> dict[str, float]:
    shares = blame / (blame.max() or 1)
    return {names[at]: float(shares[at]) for at in np.argsort(-shares)[: 2 * _MOST_SUSPECTS]}


def _suspects(
    checked: Checked, findings: Findings, row: int, shares: dict[str, float]
) -> list[Suspect]:
    """The cells that the reasons name, then others that share the blame."""
    named, expected = findings.blamed(row), _expected(findings, row)
    if named and shares.get(named[0], 0.0) < _LEAST_BLAME:  # its past tells, and not its row
        shares = {named[0]: 1.0}
    chosen = dict.fromkeys([*named, *(name for name in shares if shares[name] >= _LEAST_BLAME)])

    def suspect(name: str) -> Suspect:
        usual = checked.usual(row, name) or expected.get(name, "")
        return Suspect(
            name, checked.observed(row, name), usual, shares.get(name, 0.0), name in named
        )

    return sorted(map(suspect, islice(chosen, _MOST_SUSPECTS)), key=lambda each: -each.blame)
