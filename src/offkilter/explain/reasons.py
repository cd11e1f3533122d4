"""Choosing what to say about a flagged row."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Ints
from offkilter.explain.blame import model_blame
from offkilter.explain.events import events
from offkilter.explain.expected import expected_levels
from offkilter.explain.phrases import Departure, Phrases, Reason, Suspect
from offkilter.explain.resemblance import resemblances
from offkilter.explain.shown import Shown
from offkilter.model.fitted import empty_rows
from offkilter.tables.rows import Block

_MOST_NAMED, _MOST_EVENTS = 3, 8
_GROSS, _OUT = 6.0, 3.0  # standard deviations


def reasons(shown: Shown) -> list[list[Reason]]:
    """Each row's reasons, weightiest first."""
    phrases, fitted, block = Phrases(shown), shown.fitted, shown.fitted.adjusted(shown.block)
    found: list[list[Reason]] = [[] for _ in range(block.n_rows)]
    explained = np.zeros((block.n_rows, block.n_columns), bool)
    for row, reason, columns in events(phrases, block):
        named = {name for each in found[row] if each.kind != "relation" for name in each.columns}
        is_told = named.intersection(reason.columns[: None if reason.kind == "relation" else 1])
        if len(found[row]) < _MOST_EVENTS and not is_told:
            found[row].append(reason)
        explained[row, columns] = True
    block = block.without(explained) if explained.any() else block
    wanted = ~empty_rows(block, fitted.schema)
    told = np.array([bool(each) for each in found])
    if told.any():  # the rest of such a row is worth a word only if it is odd too
        p = fitted.raw_distribution.p_values(fitted.raw_scores(block.take(told)))
        wanted[told] &= p < max(fitted.alpha, 0.01)
    like_faults = [*resemblances(phrases)]
    wanted[[row for row, _, is_odd in like_faults if not is_odd]] = False
    if len(at := np.flatnonzero(wanted)):
        for row, reason in _departures(phrases, block.take(at), at):
            found[row].append(reason)
    for row, reason, _ in like_faults:
        found[row].append(reason)
    return found


def _departures(phrases: Phrases, block: Block, rows: Ints) -> Iterator[tuple[int, Reason]]:
    """Name the most blamed cell, set it aside, and go on while others are still far out.

    A gross error makes its correlated neighbours look wrong too, until it is set aside.
    """
    fitted, n_numbers = phrases.fitted, block.numbers.shape[1]
    blame = np.where(block.blanks() | ~fitted.schema.varying, -1, model_blame(fitted, block))
    for turn in range(_MOST_NAMED):
        alone, given_rest, spread = fitted.gaussian.departures(fitted.one_hot.expand(block))
        centres, scales = phrases.normals(block.numbers)
        alone[:, :n_numbers] = np.nan_to_num((block.numbers - centres) / scales)
        if turn:
            furthest = np.maximum(abs(alone), abs(given_rest))
            blame = np.where(fitted.one_hot.by_column(furthest, np.maximum) >= _OUT, blame, -1)
        gross = np.zeros(blame.shape, bool)
        gross[:, :n_numbers] = (abs(alone[:, :n_numbers]) >= _GROSS) & (blame[:, :n_numbers] >= 0)
        chosen = np.where(gross | ~gross.any(axis=1, keepdims=True), blame, -1).argmax(axis=1)
        live = np.flatnonzero(blame.max(axis=1) >= 0)
        named = np.zeros(blame.shape, bool)
        named[live, chosen[live]] = True
        if len(at := live[chosen[live] < n_numbers]):
            cells = [
                each[at, chosen[at]].tolist()
                for each in (alone, given_rest, spread, centres, scales)
            ]
            partners = phrases.partners(block.take(at), chosen[at], alone[at])
            for i, j, departure in zip(
                at, chosen[at].tolist(), map(Departure, *cells, partners, strict=True), strict=True
            ):
                suspect = Suspect(rows[i], j, blame[i], block.numbers[i], block.codes[i])
                yield rows[i], phrases.number(suspect, departure)
        if len(at := live[chosen[live] >= n_numbers]):
            for i, j, expected in zip(
                at, chosen[at], expected_levels(fitted, block.take(at)), strict=True
            ):
                suspect = Suspect(rows[i], j, blame[i], block.numbers[i], block.codes[i])
                reason = phrases.level(suspect, expected[j - n_numbers])
                named[i, [phrases.names.index(name) for name in reason.columns]] = True
                if (
                    not turn
                    or reason.kind != "combination"
                    or reason.expected
                    or len(reason.columns) > 1
                ):
                    yield rows[i], reason
        if not len(live):
            return
        block, rows, blame = (
            block.without(named).take(live),
            rows[live],
            np.where(named, -1, blame)[live],
        )
