"""What a rule is, and how it sees a row when it says why the row breaks it."""

import datetime as dt
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.records.fields import DAY, Fields
from offkilter.stored import Stored
from offkilter.tables.rows import Block
from offkilter.wording import as_written, quoted

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999


class Breach(NamedTuple):
    columns: tuple[int, ...]  # of the table, the chief one first
    text: str
    kind: str
    expected: str = ""


class Record(NamedTuple):
    """One row's fields."""

    fields: Fields
    numbers: Floats
    codes: Ints
    written: Callable[[int], Any]  # a cell as it came, by the table's column
    learnt_from: str = "training rows"

    def number(self, field: int) -> str:
        value = float(self.numbers[field])
        return as_written(value) if field < self.fields.first_date else self.moment(field, value)

    def moment(self, field: int, seconds: float) -> str:
        is_dated = self.fields.dates[field - self.fields.first_date].is_dated
        return moment(seconds) if is_dated else moment(seconds % DAY)[11:] or "00:00"

    def level(self, field: int) -> str:
        """The text of the cell that a code comes from."""
        levels, code = self.fields.code_column(field).levels or (), self.codes[field]
        if field < len(self.fields.categories) and 0 <= code < len(levels):
            return levels[code]
        cell = self.written(self.fields.codes[field])
        return as_written(cell) if isinstance(cell, float) else str(cell).strip()

    def setting(self, field: int) -> str:
        """Such as "shop 'North'", or the hour or weekday of a date."""
        name, turn = self.fields.code_column(field).name, field - len(self.fields.categories)
        if turn < 0:
            return f"{name} {quoted(self.level(field))}"
        code = self.codes[field]
        return f"{name} on a {WEEKDAYS[code]}" if turn % 2 else f"{name} in hour {code}"


class Rule(Stored):
    """Something that nearly all training rows keep."""

    def broken(self, block: Block) -> Mask:
        """Of rows of fields. A blank breaks no rule."""
        raise NotImplementedError

    def tell(self, record: Record) -> Breach:
        raise NotImplementedError

    def tell_of(self, record: Record, column: int) -> Breach:
        """The same breach, as the fault of another of its columns."""
        raise NotImplementedError

    def borne_out(self, record: Record) -> list[int]:
        """The table's columns that are likely to be right, since the row keeps this rule."""
        return []

    def forgiving(self, block: Block, fields: Fields) -> Rule | None:
        """What is left of it once these rows, which break it, are confirmed as fine."""
        return None


class Forgiven(Rule, tag="forgiven"):
    """A rule, but for rows with certain levels."""

    rule: Rule
    fields: Annotated[Ints, "n < C"]
    levels: Annotated[Ints, "m n"]

    @classmethod
    def of(cls, rule: Rule, fields: Ints, block: Block) -> Forgiven:
        return cls(rule, fields, np.unique(block.codes[:, fields], axis=0))

    def broken(self, block: Block) -> Mask:
        at = np.flatnonzero(broken := self.rule.broken(block))
        broken[at] = (block.codes[at][:, None, self.fields] != self.levels).any(axis=2).all(axis=1)
        return broken

    def tell(self, record: Record) -> Breach:
        return self.rule.tell(record)

    def tell_of(self, record: Record, column: int) -> Breach:
        return self.rule.tell_of(record, column)

    def forgiving(self, block: Block, fields: Fields) -> Rule:
        return replace(
            self, levels=np.vstack([self.levels, Forgiven.of(self, self.fields, block).levels])
        )


class Found(NamedTuple):
    rule: Rule
    held_out: Mask  # the sample's rows that break it, had they not been learnt from
    shows_faults: bool = False  # so in a scan its breaches are flagged, however many they are


def moment(seconds: float) -> str:
    inside = float(np.clip(round(seconds), _FIRST_SECOND, _LAST_SECOND))
    text = (dt.datetime(1970, 1, 1) + dt.timedelta(seconds=inside)).isoformat(" ")
    return text[:10] if seconds % DAY == 0 else text.removesuffix(":00")


def share_of(count: int, total: int, rows: str) -> str:
    return f"all {total:,} {rows}" if count == total else f"{count:,} of {total:,} {rows}"
