"""All that context and rules read of a table, as one wider block.

Its numbers are the watched ones, the context's, and each date in seconds. Its codes are the
watched ones, the context's, each date's hour and weekday, and what each text check found.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.records.patterns import Pattern
from offkilter.records.spelling import NONE, Speller
from offkilter.stored import Stored
from offkilter.tables.clock import Clock, date_orders
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells, as_text
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema
from offkilter.tables.values import BLANK, holds_numbers

HOUR, DAY, WEEK, YEAR = 3600, 86_400, 604_800, 31_556_952
_CALENDAR = (24, 7)  # the levels of a date's two codes
_SEVERAL_DAYS = 5
_THURSDAY = 3  # the first day of 1970


class Dates(Stored, tag="dates"):
    column: int  # in the table
    order: str | None  # of day and month in text
    is_dated: bool = True  # else they are times of day

    @classmethod
    def fit(cls, column: int, cells: np.ndarray | pl.Series) -> Dates | None:
        """None for the seconds since a start, and for a clock that simply goes on."""
        orders = date_orders(("time",), Cells(["time"], [cells], len(cells)))
        readings = [
            (each := cls(column, order).seconds(cells))[np.isfinite(each)] for order in orders
        ]
        merits = [(len(each), -np.ptp(each) if len(each) else 0) for each in readings]
        order, seconds = orders[best := merits.index(max(merits))], readings[best]
        if not 2 * len(seconds) > pl.Series(cells).count():
            return None
        if np.median(abs(seconds)) > 3 * YEAR:
            return cls(column, order)
        is_of_day = not holds_numbers(cells) and seconds.min() >= 0 and seconds.max() < DAY
        return (
            cls(column, order, False)
            if is_of_day and (np.diff(seconds) < 0).sum() >= _SEVERAL_DAYS
            else None
        )

    def seconds(self, cells: np.ndarray | pl.Series) -> Floats:
        """As the clock on the wall showed them."""
        if isinstance(cells, pl.Series) and cells.dtype == pl.String:
            digits = cells.cast(pl.Int64, strict=False)
            cells = digits if 2 * digits.count() > cells.count() else cells
        return Clock(("time",), self.order).stamps(Cells(["time"], [cells], len(cells))).local


class TextCheck(Stored, tag="text-check"):
    """Gives NONE for a cell that passes. Else 0 for a pattern, and the word for a spelling."""

    column: int  # in the table
    check: Pattern | Speller
    known: Annotated[Ints, "k"]  # the answer for each level

    @property
    def n_answers(self) -> int:
        return len(self.check.words) if isinstance(self.check, Speller) else 1

    def answers(self, cells: np.ndarray | pl.Series, codes: Ints | None) -> Ints:
        if codes is None:
            return self._of_texts([cell or "" for cell in as_text(cells).to_list()])
        answers = np.append(self.known, [NONE, NONE])[codes]
        if len(new := np.flatnonzero(codes == len(self.known))):
            texts = np.array(as_text(cells[new]).to_list(), np.dtypes.StringDType())
            distinct, places = np.unique(np.strings.strip(texts), return_inverse=True)
            answers[new] = self._of_texts(distinct.tolist())[places]
        return answers

    def _of_texts(self, texts: Sequence[str]) -> Ints:
        if isinstance(self.check, Speller):
            return self.check.meant(texts)
        return np.where(self.check.misfits(texts), 0, NONE)


class Fields(Stored, tag="fields"):
    schema: Schema
    dates: tuple[Dates, ...] = ()
    checks: tuple[TextCheck, ...] = ()

    @cached_property
    def numbers(self) -> list[int]:
        """The table's column for each number."""
        own, context = self.schema, self.schema.context
        return [
            *own.order[: own.n_numbers],
            *context.order[: context.n_numbers],
            *(d.column for d in self.dates),
        ]

    @cached_property
    def categories(self) -> list[int]:
        """The table's column for each of the first codes, which are its own levels."""
        own, context = self.schema, self.schema.context
        return own.order[own.n_numbers :] + context.order[context.n_numbers :]

    @cached_property
    def codes(self) -> list[int]:
        calendar = [each.column for each in self.dates for _ in _CALENDAR]
        return self.categories + calendar + [each.column for each in self.checks]

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        own = self.schema.n_levels + self.schema.context.n_levels
        return own + _CALENDAR * len(self.dates) + tuple(each.n_answers for each in self.checks)

    @property
    def first_date(self) -> int:
        """Among the numbers."""
        return len(self.numbers) - len(self.dates)

    @property
    def first_check(self) -> int:
        """Among the codes."""
        return len(self.codes) - len(self.checks)

    @cached_property
    def are_the_watched(self) -> bool:
        return len(self.numbers) + len(self.codes) == len(self.schema.watched)

    def number_column(self, field: int) -> Column:
        return self.schema.columns[self.numbers[field]]

    def code_column(self, field: int) -> Column:
        return self.schema.columns[self.codes[field]]

    def read(self, cells: Cells, watched: Rows) -> Rows:
        if self.are_the_watched:
            return watched
        parts = [
            watched,
            *([self.schema.context.encode(cells)] if self.schema.context.watched else []),
        ]
        numbers = [each for part in parts for each in _columns(part.numbers)]
        codes = np.full((cells.n_rows, len(self.codes)), BLANK, np.int32)
        codes[:, : len(self.categories)] = np.hstack([part.codes for part in parts])
        for k, dates in enumerate(self.dates):
            at = self.schema.find(cells, dates.column)
            numbers.append(
                np.full(cells.n_rows, np.nan) if at is None else dates.seconds(cells.column(at))
            )
            days, seconds = np.divmod(numbers[-1], DAY)
            # A date alone comes as midnight, and says nothing of the hour.
            calendar = np.where(seconds > 0, seconds // HOUR, np.nan), (days + _THURSDAY) % 7
            first = len(self.categories) + 2 * k
            codes[:, first : first + 2] = np.nan_to_num(calendar, nan=BLANK).T
        for field, check in enumerate(self.checks, self.first_check):
            if (at := self.schema.find(cells, check.column)) is not None:
                own = codes[:, self.categories.index(check.column)] if len(check.known) else None
                codes[:, field] = check.answers(cells.column(at), own)
        return Rows(numbers, codes)


def _columns(numbers: np.ndarray | list[np.ndarray]) -> list[np.ndarray]:
    return numbers if isinstance(numbers, list) else list(numbers.T)
