"""Rows in the user's terms, where a method sees them in context or unwrapped."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.fitted import FittedModel
from offkilter.records.context import Context
from offkilter.records.fields import Fields
from offkilter.records.level_effects import off_scale
from offkilter.records.rule import Record
from offkilter.tables.angles import wrapped
from offkilter.tables.rows import Block, Rows
from offkilter.tables.schema import Written


@dataclass(frozen=True)
class Shown:
    fitted: FittedModel
    block: Block  # as encoded for the method, before any adjustment
    unreadable: Mask | None
    fields: Block
    written: Written

    @classmethod
    def of(
        cls, fitted: FittedModel, rows: Rows, at: Ints | slice, written: Written | None = None
    ) -> Shown:
        block, unreadable = rows.screened(at)
        places = rows.positions(np.arange(*at.indices(len(rows))) if isinstance(at, slice) else at)

        def own(row: int, column: int) -> object:
            return written and written(int(places[row]), column)

        return cls(fitted, block, unreadable, rows.field_block(at) or block, own)

    @cached_property
    def layout(self) -> Fields:
        return self.fitted.records.fields if self.fitted.records else Fields(self.fitted.schema)

    @property
    def context(self) -> Context | None:
        return None if self.fitted.records is None else self.fitted.records.context

    @cached_property
    def numbers(self) -> Floats:
        """The watched ones."""
        schema, judged = self.fitted.schema, list(self.fitted.judged)
        if not (judged or schema.angles):
            return self.block.numbers
        numbers = self.block.numbers.copy()
        numbers[:, judged] = self.fields.numbers[:, judged]
        for j in schema.angles:
            numbers[:, j] = wrapped(numbers[:, j], schema.watched[j]).round(12)
        return numbers

    @cached_property
    def keyed(self) -> dict[int, list[int]]:
        """For each code that numbers are judged by, those numbers."""
        found: dict[int, list[int]] = {}
        for j, k in self.fitted.judged.items():
            if self.context and (effects := self.context.effects[k]) is not None:
                found.setdefault(effects.category.item(), []).append(j)
        return found

    @cached_property
    def offsets(self) -> Floats:
        """Of the rare mode, or the confirmed false alarm, that each row is like."""
        if (moved := self.fitted.in_main_mode(self.block)) is self.block:
            return np.zeros(moved.numbers.shape)
        return np.nan_to_num(self.block.numbers - moved.numbers)

    @cached_property
    def standardised(self) -> Floats:
        return self.fitted.gaussian.standardised(self.fitted.one_hot.expand(self.block))[
            :, : self.block.numbers.shape[1]
        ]

    def record(self, row: int) -> Record:
        numbers, codes = self.fields
        return Record(self.layout, numbers[row], codes[row], partial(self.written, row))

    @cached_property
    def in_context(self) -> tuple[Floats, Floats]:
        assert self.context is not None
        return self.context.expect(self.fields)

    def in_units(
        self, rows: Ints, columns: Ints, centres: Floats, spreads: Floats, margin: float = 0.0
    ) -> tuple[Floats, Floats]:
        """What the method expects of some numbers, and how surely. It is never beyond the training
        range by more than a `margin` of its width, unless that is where the given columns lead."""
        fitted, context, centres, spreads = (
            self.fitted,
            self.context,
            centres.copy(),
            spreads.copy(),
        )
        for j, k in fitted.judged.items():
            if context is not None and len(at := np.flatnonzero(columns == j)):
                middle, unit = (each[rows[at], k] for each in self.in_context)
                own = middle + unit * centres[at], unit * spreads[at]
                centres[at], spreads[at] = off_scale(*own, context.knees[k])
        if fitted.facts and not (fitted.log or fitted.lessons or (context and context.regression)):
            low, high = fitted.facts.low[columns], fitted.facts.high[columns]
            if margin:
                room = margin * (high - low)
                low, high = np.maximum(low - room, np.where(low >= 0, 0, -np.inf)), high + room
            centres = np.minimum(np.maximum(centres, low), high)
        for j in fitted.schema.angles:
            centres[columns == j] = wrapped(centres[columns == j], fitted.schema.watched[j])
        return centres, spreads

    def cell_in_units(self, row: int, j: int, centre: float, spread: float) -> tuple[float, float]:
        if j not in self.fitted.judged:
            return centre, spread
        centres, spreads = self.in_units(*np.array([[row], [j]]), *np.array([[centre], [spread]]))
        return centres.item(), spreads.item()

    def grounds(self, row: int, j: int) -> list[str]:
        """The level and the given columns that a number is judged by."""
        context, fields = self.context, self.layout
        if context is None or (k := context.places.get(j)) is None:
            return []
        found = []
        if (effects := context.effects[k]) is not None:
            field = effects.category.item()
            if 0 <= self.fields.codes[row, field] < fields.n_levels[field]:
                found.append(self.record(row).setting(field))
        own = [] if effects is None else [fields.codes[effects.category.item()]]
        return found + [
            fields.schema.columns[at].name for at in self._weightiest[k] if at not in own
        ]

    @cached_property
    def _weightiest(self) -> list[list[int]]:
        assert self.context is not None
        return self.context.weightiest(self.layout)
