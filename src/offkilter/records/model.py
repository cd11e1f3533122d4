"""The stage between a table's encoded rows and a method: context, and rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native import threads
from offkilter.records.context import Context
from offkilter.records.fields import Fields
from offkilter.records.rules import Rules
from offkilter.stored import Stored
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Rows

_PART_ROWS = 8192


class HeldOutScores(NamedTuple):
    """For the rows that a context was learnt from, which would else lie too near to it."""

    positions: Ints
    scores: Floats

    def within(self, start: int, count: int) -> HeldOutScores:
        own = slice(*np.searchsorted(self.positions, [start, start + count]))
        return HeldOutScores(self.positions[own] - start, self.scores[own])


class Records(Stored, tag="records"):
    fields: Fields
    context: Context | None = None
    rules: Rules | None = None

    @property
    def judged(self) -> dict[int, int]:
        """The numbers that a method sees in standard deviations from what is expected of them."""
        return {} if self.context is None else self.context.places

    @property
    def changes_rows(self) -> bool:
        return self.context is not None or not self.fields.are_the_watched

    @np.errstate(all="ignore")
    def apply(self, cells: Cells, watched: Rows, own: HeldOutScores | None = None) -> Rows:
        if not self.changes_rows:
            return watched
        fields, context = self.fields.read(cells, watched), self.context
        if context is None:
            return replace(watched, fields=fields)
        numbers = np.empty((len(watched), self.fields.schema.n_numbers))

        @np.errstate(all="ignore")
        def score(part: slice) -> None:
            block, unreadable = fields.screened(part)
            numbers[part] = block.numbers[:, : numbers.shape[1]]
            numbers[part, context.columns] = context.scores(block).clip(-1e100, 1e100)
            if unreadable is not None:
                numbers[part][unreadable[:, : numbers.shape[1]]] = np.inf

        threads.spread(score, threads.slices(len(watched), _PART_ROWS))
        if own is not None:
            at = np.ix_(own.positions, context.columns)
            numbers[at] = np.where(np.isinf(numbers[at]), np.inf, own.scores)
        return Rows(numbers, watched.codes, fields=fields)
