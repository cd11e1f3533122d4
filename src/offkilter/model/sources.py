"""Where training rows come from. Each source gives the columns first, and then the rows."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from offkilter.arrays import Ints
from offkilter.calibration.units import find_units
from offkilter.errors import OffkilterError
from offkilter.model import intake
from offkilter.model.fitted import empty_rows
from offkilter.model.intake import FittedTable
from offkilter.model.partitioned import Encoding, PartitionedRows, fetch_keys
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.one_hot import OneHot
from offkilter.records.model import HeldOutScores, Records
from offkilter.tables import names
from offkilter.tables.clock import Clock, find_clock
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells, FrameStyle
from offkilter.tables.inference import ColumnChoice
from offkilter.tables.kinds import ONLY_RISES
from offkilter.tables.partitions import Partitions
from offkilter.tables.rows import Rows
from offkilter.tables.schema import Schema, Selection, select
from offkilter.tables.survey import Survey

_MOST_LOG_CELLS = 4_000_000
_SOME_ROWS = 1000


class TrainingSet(NamedTuple):
    schema: Schema
    rows: TrainingRows
    table: FittedTable | None  # None for rows that were streamed, and cannot be checked later


class LogRows(NamedTuple):
    source: InMemory
    schema: Schema
    clock: Clock
    first_row: int = 0  # of `source` in the table, if it is only the table's end

    @property
    def note(self) -> str:
        count = self.source.cells.n_rows
        told = f" The log was learnt from its last {count:,} of {self.first_row + count:,} rows."
        return told if self.first_row else ""


class Source(Protocol):
    def schema(self, choice: ColumnChoice) -> Schema: ...

    @property
    def n_rows(self) -> int: ...

    @property
    def some_cells(self) -> Cells:
        """Rows from all over the table, which cost nothing to get."""
        ...

    def cells_at(self, positions: Ints) -> Cells:
        """`positions` must rise."""
        ...

    def log_rows(self, time: str | int | None, schema: Schema, by: str | None) -> LogRows | None:
        """The rows to learn from, if the table is a log."""
        ...

    def encode(
        self,
        schema: Schema,
        seed: int,
        records: Records | None = None,
        own: HeldOutScores | None = None,
    ) -> TrainingSet: ...


@dataclass(frozen=True)
class InMemory:
    cells: Cells
    style: FrameStyle

    def schema(self, choice: ColumnChoice) -> Schema:
        intake.require_rows(self.cells)
        return choice.infer(self.cells)

    @property
    def n_rows(self) -> int:
        return self.cells.n_rows

    @cached_property
    def some_cells(self) -> Cells:
        return (
            self.cells.take(slice(None, None, step))
            if (step := self.n_rows // _SOME_ROWS | 1) > 1
            else self.cells
        )

    def cells_at(self, positions: Ints) -> Cells:
        return self.cells if len(positions) == self.n_rows else self.cells.take(positions)

    def log_rows(self, time: str | int | None, schema: Schema, by: str | None) -> LogRows | None:
        if (clock := find_clock(time, self.cells, schema, by)) is None:
            return None

        def in_a_log(column: Column) -> Column:
            if column.name in clock.columns and column.role != "given":
                return Column(column.name, "time", "time", "it gives the order of the log")
            return replace(column, note="") if column.note == ONLY_RISES else column

        return LogRows(self, replace(schema, columns=tuple(map(in_a_log, schema.columns))), clock)

    def encode(
        self,
        schema: Schema,
        seed: int,
        records: Records | None = None,
        own: HeldOutScores | None = None,
    ) -> TrainingSet:
        one_hot, encoded = OneHot(schema.n_numbers, schema.n_levels), schema.encode(self.cells)
        if records is not None:
            encoded = records.apply(self.cells, encoded, own)
        table = FittedTable.of(self.cells, encoded, schema, self.style)
        keys = partial(self.cells.gather, at) if (at := _key_columns(schema)) else None
        rows = TrainingRows(table.usable_rows, one_hot, seed, known_ranges=table.ranges, keys=keys)
        return TrainingSet(schema, rows, table)


@dataclass
class InParts:
    """Batches of files, or Dask's partitions. The fit is that of the whole table, except that a
    method that needs every row gets a sample."""

    partitions: Partitions

    def schema(self, choice: ColumnChoice) -> Schema:
        if choice.subgroup is not None:
            raise OffkilterError(
                "A subgroup chart learns from a table in memory. Pass a stretch of whole "
                "subgroups, such as frame.partitions[:2].compute()."
            )
        self._take_survey(choice.categorical, "Surveying")
        intake.require_rows(self._survey.sample)
        if choice.settled is not None:
            return choice.settled
        rough, labels = choice.infer(self._survey.sample), self._survey.head.columns
        numeric = select(choice.numeric, labels, "numeric")
        categorical = select(choice.categorical, labels, "categorical")
        columns = self._survey.settle(rough, numeric, categorical)
        if uncounted := [at for at, column in enumerate(columns) if column is None]:
            self._take_survey([labels[at] for at in categorical + uncounted], "Counting levels")
            columns = self._survey.settle(rough, numeric, categorical)
        return replace(rough, columns=tuple(filter(None, columns)))

    @property
    def n_rows(self) -> int:
        return sum(self._survey.lengths)

    @property
    def some_cells(self) -> Cells:
        return self._survey.sample

    def cells_at(self, positions: Ints) -> Cells:
        names, lengths = self._survey.head.columns, self._survey.lengths
        columns = fetch_keys(self.partitions, lengths, list(range(len(names))), positions)
        return self._cells(pl.DataFrame(dict(zip(names, columns, strict=True))))

    def encode(
        self,
        schema: Schema,
        seed: int,
        records: Records | None = None,
        own: HeldOutScores | None = None,
    ) -> TrainingSet:
        _warn_of_strays(self._survey, schema)
        one_hot, lengths = OneHot(schema.n_numbers, schema.n_levels), self._survey.lengths
        usable_rows = partial(
            _usable_rows, schema, records if records and records.context else None, own
        )
        encoding = Encoding(usable_rows, one_hot, seed, lengths, counts=lengths)
        keys, sample = None, self._survey.sample
        # The survey's sample says whether the keys are worth reading the table again.
        if at := _key_columns(schema):
            every, numbers = np.arange(sample.n_rows), schema.encode(sample).block().numbers
            if find_units(sample.gather(at, every), numbers) is not None:
                keys = partial(fetch_keys, self.partitions, lengths, at)
        return TrainingSet(schema, PartitionedRows.of(self.partitions, encoding, keys), None)

    def log_rows(self, time: str | int | None, schema: Schema, by: str | None) -> LogRows | None:
        """A log needs unbroken rows, so it is learnt from the table's end."""
        if find_clock(time, self._cells(self._survey.head), schema, by) is None:
            return None
        first = max(self.n_rows - max(_MOST_LOG_CELLS // len(schema.columns), 1000), 0)
        end = InMemory(self.cells_at(np.arange(first, self.n_rows)), FrameStyle())
        found = end.log_rows(time, schema, by)
        return found and found._replace(first_row=first)

    def _cells(self, frame: pl.DataFrame) -> Cells:
        return Cells(
            frame.columns if self._survey.named else None, frame.get_columns(), frame.height
        )

    def _take_survey(self, counted: Selection, label: str) -> None:
        self._survey = self.partitions.fold(partial(Survey.of, counted=counted), label)


def _key_columns(schema: Schema) -> list[int]:
    """Those that may say which rows belong together. An ignored class or result does not."""

    def is_key(column: Column) -> bool:
        label = names.spaced(column.name)
        is_named = names.LOT.match(label) or names.ID.search(label) or names.TIME.search(label)
        return column.kind in ("identifier", "time") or (
            column.kind == "ignored" and bool(is_named)
        )

    return [at for at, column in enumerate(schema.columns) if is_key(column)]


def _warn_of_strays(survey: Survey, schema: Schema) -> None:
    tallies = [survey.numbers[at] for at in schema.order[: schema.n_numbers]]
    firsts = [(tally.first_stray, j) for j, tally in enumerate(tallies) if tally.first_stray]
    strays = dict(sorted(((row, j), cell) for (row, cell), j in firsts))
    intake.warn_of_strays(strays, schema, np.array([tally.n_strays for tally in tallies]))


def _usable_rows(
    schema: Schema, records: Records | None, own: HeldOutScores | None, start: int, cells: Cells
) -> Rows:
    """`start` is the place of their first row in the table."""
    rows = schema.encode(cells)
    if records is not None:
        rows = records.apply(cells, rows, own and own.within(start, cells.n_rows))
    block = rows.block()
    empty = empty_rows(block, schema)
    return Rows(*block, np.flatnonzero(~empty) if empty.any() else None)
