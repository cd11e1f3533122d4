"""Reasons that need no model: unusable cells, and leaving the training support."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.explain.breaches import breaches, other_levels
from offkilter.explain.phrases import PLAINLY_OUT, Phrases, Reason
from offkilter.explain.shown import Shown
from offkilter.model.fitted import empty_rows
from offkilter.model.relations import Relations
from offkilter.model.support import Support
from offkilter.records.rule import Breach
from offkilter.tables.rows import Block
from offkilter.wording import exact, listed, measured, observed, quoted

_MOST_BLAMED = 4


class Event(NamedTuple):
    row: int
    reason: Reason
    columns: list[int]  # the cells that it accounts for


def events(phrases: Phrases, block: Block) -> Iterator[Event]:
    """The weightiest first. `block` is adjusted."""
    names, support, shown = phrases.names, phrases.fitted.support, phrases.shown
    schema, unreadable = phrases.fitted.schema, shown.unreadable
    empty = empty_rows(block, phrases.fitted.schema)
    if unreadable is not None:
        empty &= ~unreadable.any(axis=1)
        for row, j in np.argwhere(unreadable).tolist():
            cell = shown.written(row, schema.order[j])
            text = f"{names[j]} is {quoted(cell) if isinstance(cell, str) else cell}"
            yield Event(
                row, Reason((names[j],), f"{text}, which is not a usable number", "unusable"), [j]
            )
    for row in np.flatnonzero(empty).tolist():
        yield Event(row, Reason((), "the row has no values", "blank"), [])
    for row, breach in breaches(shown):
        yield _of_breach(shown, row, breach, [])
    for row, breach, numbers in other_levels(shown):
        yield _of_breach(shown, row, breach, numbers)
    if support is not None:
        yield from _outside_support(phrases, support, block, empty)


def _of_breach(shown: Shown, row: int, breach: Breach, numbers: list[int]) -> Event:
    """Numbers that were judged by a wrong level need no reason of their own."""
    schema, blamed = shown.fitted.schema, breach.columns
    if breach.kind == "mismatch":
        keys = (field for field in shown.keyed if shown.layout.codes[field] in blamed)
        numbers = [j for field in keys for j in shown.keyed[field]]
    names = tuple(schema.columns[at].name for at in blamed[:_MOST_BLAMED])
    own = [schema.order.index(at) for at in blamed if schema.columns[at].watched]
    return Event(row, Reason(names, *breach[1:]), own + numbers)


def _outside_support(
    phrases: Phrases, support: Support, block: Block, empty: Mask
) -> Iterator[Event]:
    names, n_numbers, found = phrases.names, block.numbers.shape[1], support.events(block)
    given, order = phrases.shown.block.numbers, phrases.fitted.schema.order
    for row in np.flatnonzero(found.unmeasured * ~empty).tolist():
        blank = [names[j] for j in support.measurements]
        yield Event(
            row, Reason(tuple(blank), f"the row has no values for {listed(blank)}", "blank"), []
        )
    unseen = block.codes == np.array(support.n_levels, int)
    happened = np.argwhere(np.hstack([found.cells[:, :n_numbers] > 0, unseen]))
    for row, j in happened[np.argsort(-found.cells[*happened.T], kind="stable")].tolist():
        if j < n_numbers:
            always = support.constant_values[support.constants == j].item()
            text = f"{names[j]} is {exact(given[row, j])}; it was always {exact(always)}"
            reason = Reason((names[j],), text, "moved constant", exact(always))
        else:
            level = (
                exact(cell)
                if isinstance(cell := phrases.shown.written(row, order[j]), float)
                else cell
            )
            reason = Reason((names[j],), f"{names[j]} {quoted(level)} was never seen", "new level")
        yield Event(row, reason, [j])
    if support.relations is not None and found.relation.any():
        yield from _broken(phrases, support.relations, block, given, np.flatnonzero(found.relation))


def _broken(
    phrases: Phrases, relations: Relations, block: Block, given: Floats, rows: Ints
) -> Iterator[Event]:
    """Each row's most broken relation, favouring those of few columns."""
    gaussian, one_hot, names = relations.gaussian, relations.one_hot, phrases.names
    filled = gaussian.filled(one_hot.expand(block.take(rows)))[0]
    involved = abs(relations.simplest) > 1e-6
    for row, x, z in zip(rows.tolist(), filled, gaussian.standardised(filled), strict=True):
        residuals = relations.simplest @ z
        worst = (abs(residuals) / involved.sum(axis=1)).argmax()
        weights = relations.simplest[worst]
        columns = np.unique(one_hot.owners[involved[worst]]).tolist()
        if numbers := [j for j in columns if j < one_hot.n_numbers]:
            # A lone far cell is the likeliest to be wrong; else take the total.
            least_far = max(PLAINLY_OUT, abs(z[numbers]).max() / 2)
            far = [j for j in numbers if abs(z[j]) >= least_far]
            j = max((round(abs(weights[j]), 3), j) for j in (far if len(far) == 1 else numbers))[1]
            blamed = [names[j], *(names[k] for k in columns if k != j)]
            own = x.copy()
            np.copyto(own[: given.shape[1]], given[row], where=~np.isnan(given[row]))
            value, residual = own[j], weights @ ((own - gaussian.mean) / gaussian.scale)
            should = value - residual / weights[j] * gaussian.scale[j]
            spread = min(gaussian.scale[j] / 100, abs(value - should))
            if j in phrases.fitted.judged:
                should, spread = phrases.shown.cell_in_units(row, j, should, spread)
                value = phrases.shown.numbers[row, j]
            expected = exact(float(measured(should, spread)))
            text = (
                f"{names[j]} is {observed(value, spread)}; its exact relation with "
                f"{listed(blamed[1:])} gives {expected}"
            )
        else:
            blamed = [names[j] for j in columns]
            cells = [phrases.cell(row, j) for j in columns]
            text, expected = f"{listed(cells)} were never seen together", ""
        yield Event(row, Reason(tuple(blamed[:_MOST_BLAMED]), text, "relation", expected), columns)
