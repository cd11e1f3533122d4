"""Choosing what to say about a flagged row."""

from collections.abc import Iterator

import numpy as np

from offkilter.arrays import Ints
from offkilter.explain.blame import model_blame
from offkilter.explain.events import events
from offkilter.explain.expected import expected_levels
from offkilter.explain.phrases import Departures, Phrases, Reason, Suspect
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
    told = np.fromiter(map(bool, found), bool, len(found))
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
        if centres.flags.owndata:
            alone[:, :n_numbers] = np.nan_to_num((block.numbers - centres) / scales)
        if turn:
            furthest = np.maximum(abs(alone), abs(given_rest))
            blame = np.where(fitted.one_hot.by_column(furthest, np.maximum) >= _OUT, blame, -1)
        if not len(live := np.flatnonzero((blame >= 0).any(axis=1))):
            return
        every = Departures(alone, given_rest, spread, centres, scales)
        if len(live) < len(rows):
            block, rows, blame = block.take(live), rows[live], blame[live]
            every = Departures._make(each[live] for each in every)
        gross = np.zeros(blame.shape, bool)
        gross[:, :n_numbers] = (abs(every.alone[:, :n_numbers]) >= _GROSS) & (
            blame[:, :n_numbers] >= 0
        )
        chosen = np.where(gross | ~gross.any(axis=1, keepdims=True), blame, -1).argmax(axis=1)
        named = chosen[:, None] == np.arange(block.n_columns)
        if (is_number := chosen < n_numbers).any():
            at = slice(None) if is_number.all() else is_number
            own = Departures._make(each[at] for each in every)
            found = phrases.numbers(rows[at], chosen[at], block.take(at), blame[at], own)
            yield from zip(rows[at].tolist(), found, strict=True)
        if not is_number.all():
            levels = expected_levels(fitted, block.take(~is_number))
            for i, expected in zip(np.flatnonzero(~is_number), levels, strict=True):
                suspect = Suspect(rows[i], chosen[i], blame[i], block.codes[i])
                reason = phrases.level(suspect, expected[chosen[i] - n_numbers])
                named[i, [phrases.names.index(name) for name in reason.columns]] = True
                is_vague = (
                    reason.kind == "combination"
                    and len(reason.columns) == 1
                    and not reason.expected
                )
                if not (turn and is_vague):
                    yield rows[i], reason
        block, blame = block.without(named), np.where(named, -1, blame)
