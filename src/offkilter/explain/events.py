"""Reasons that need no model: unusable cells, and leaving the training support."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.explain.phrases import PLAINLY_OUT, Phrases, Reason
from offkilter.model.fitted import empty_rows
from offkilter.model.relations import Relations
from offkilter.model.support import Support
from offkilter.tables.rows import Block
from offkilter.wording import exact, listed, measured, observed, quoted

Written = Callable[[int, int], Any]  # a cell as it came, by row and watched column
_MOST_BLAMED = 4


class Event(NamedTuple):
    row: int
    reason: Reason
    columns: list[int]  # the cells that it accounts for


def events(
    phrases: Phrases, block: Block, given: Floats, unreadable: Mask | None, written: Written
) -> Iterator[Event]:
    """The weightiest first. `given` holds the numbers before they were adjusted."""
    names, support = phrases.names, phrases.fitted.support
    empty = empty_rows(block, phrases.fitted.schema)
    if unreadable is not None:
        empty &= ~unreadable.any(axis=1)
        for row, j in np.argwhere(unreadable).tolist():
            shown = quoted(cell) if isinstance(cell := written(row, j), str) else cell
            text = f"{names[j]} is {shown}, which is not a usable number"
            yield Event(row, Reason((names[j],), text), [j])
    for row in np.flatnonzero(empty).tolist():
        yield Event(row, Reason((), "the row has no values"), [])
    if support is not None:
        yield from _outside_support(phrases, support, block, given, empty, written)


def _outside_support(
    phrases: Phrases, support: Support, block: Block, given: Floats, empty: Mask, written: Written
) -> Iterator[Event]:
    names, n_numbers, found = phrases.names, block.numbers.shape[1], support.events(block)
    for row in np.flatnonzero(found.unmeasured * ~empty).tolist():
        blank = [names[j] for j in support.measurements]
        yield Event(row, Reason(tuple(blank), f"the row has no values for {listed(blank)}"), [])
    unseen = block.codes == np.array(support.n_levels, int)
    happened = np.argwhere(np.hstack([found.cells[:, :n_numbers] > 0, unseen]))
    for row, j in happened[np.argsort(-found.cells[*happened.T], kind="stable")].tolist():
        if j < n_numbers:
            always = support.constant_values[support.constants == j].item()
            text = f"{names[j]} is {exact(given[row, j])}; it was always {exact(always)}"
        else:
            level = exact(cell) if isinstance(cell := written(row, j), float) else cell
            text = f"{names[j]} {quoted(level)} was never seen"
        yield Event(row, Reason((names[j],), text), [j])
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
            text = (
                f"{names[j]} is {observed(value, spread)}; its exact relation with "
                f"{listed(blamed[1:])} gives {exact(float(measured(should, spread)))}"
            )
        else:
            blamed = [names[j] for j in columns]
            cells = [phrases.level_cell(block, row, j) for j in columns]
            text = f"{listed(cells)} were never seen together"
        yield Event(row, Reason(tuple(blamed[:_MOST_BLAMED]), text), columns)
