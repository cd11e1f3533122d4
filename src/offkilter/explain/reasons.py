"""Choosing what to say about a flagged row."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.explain.blame import expected_levels, model_blame
from offkilter.explain.events import Written, events
from offkilter.explain.phrases import Departure, Phrases, Reason, Suspect
from offkilter.model.fitted import FittedModel, empty_rows
from offkilter.tables.rows import Block

_MOST_NAMED = 3
_GROSS, _OUT = 6.0, 3.0  # standard deviations


def reasons(
    fitted: FittedModel, block: Block, unreadable: Mask | None, written: Written
) -> list[list[Reason]]:
    """Each row's reasons, weightiest first."""
    phrases, given, block = Phrases(fitted), block.numbers, fitted.adjusted(block)
    found: list[list[Reason]] = [[] for _ in range(block.n_rows)]
    explained = np.zeros((block.n_rows, block.n_columns), bool)
    for row, reason, columns in events(phrases, block, given, unreadable, written):
        if len(found[row]) < _MOST_NAMED:
            found[row].append(reason)
        explained[row, columns] = True
    block = block.without(explained) if explained.any() else block
    wanted = ~empty_rows(block, fitted.schema)
    told = np.array([bool(each) for each in found])
    if told.any():  # the rest of such a row is worth a word only if it is odd too
        p = fitted.raw_distribution.p_values(fitted.raw_scores(block.take(told)))
        wanted[told] &= p < max(fitted.alpha, 0.01)
    if len(at := np.flatnonzero(wanted)):
        for row, reason in _departures(phrases, block.take(at), given[at]):
            found[at[row]].append(reason)
    return found


def _departures(phrases: Phrases, block: Block, given: Floats) -> Iterator[tuple[int, Reason]]:
    """Name the most blamed cell, set it aside, and go on while others are still far out.

    A gross error makes its correlated neighbours look wrong too, until it is set aside.
    """
    fitted, rows, n_numbers = phrases.fitted, np.arange(block.n_rows), block.numbers.shape[1]
    blame = np.where(block.blanks() | ~fitted.schema.varying, -1, model_blame(fitted, block))
    for turn in range(_MOST_NAMED):
        alone, given_rest, spread = fitted.gaussian.departures(fitted.one_hot.expand(block))
        if turn:
            furthest = np.maximum(abs(alone), abs(given_rest))
            blame = np.where(fitted.one_hot.by_column(furthest, np.maximum) >= _OUT, blame, -1)
        gross = np.zeros(blame.shape, bool)
        gross[:, :n_numbers] = (abs(alone[:, :n_numbers]) >= _GROSS) & (blame[:, :n_numbers] > 0)
        chosen = np.where(gross | ~gross.any(axis=1, keepdims=True), blame, -1).argmax(axis=1)
        live = np.flatnonzero(blame.max(axis=1) >= 0)
        named = np.zeros(blame.shape, bool)
        named[live, chosen[live]] = True
        if len(at := live[chosen[live] < n_numbers]):
            cells = [each[at, chosen[at]].tolist() for each in (alone, given_rest, spread)]
            partners = phrases.partners(block.take(at), chosen[at], alone[at])
            for i, j, departure in zip(
                at, chosen[at].tolist(), map(Departure, *cells, partners, strict=True), strict=True
            ):
                yield (
                    rows[i],
                    phrases.number(Suspect(block, i, j, blame[i], given[rows[i]]), departure),
                )
        if len(at := live[chosen[live] >= n_numbers]):
            for i, j, expected in zip(
                at, chosen[at], expected_levels(fitted, block.take(at)), strict=True
            ):
                reason = phrases.level(
                    Suspect(block, i, j, blame[i], given[rows[i]]), expected[j - n_numbers]
                )
                named[i, [phrases.names.index(name) for name in reason.columns]] = True
                yield rows[i], reason
        if not len(live):
            return
        block, rows, blame = (
            block.without(named).take(live),
            rows[live],
            np.where(named, -1, blame)[live],
        )
