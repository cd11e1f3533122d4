"""A table as a model sees it: each row's name, and the cells behind its score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.detectors.base import Detector
from offkilter.errors import OffkilterError
from offkilter.explain.blame import blame_table, expected_table
from offkilter.explain.verdict import percent, row_label
from offkilter.explain.wording import exact, measured, observed
from offkilter.normal.one_hot import MAX_SLOTS
from offkilter.tables.frames import Cells, FrameStyle, as_cells
from offkilter.tables.rows import Block, Rows
from offkilter.tables.schema import select

_WILD = 4.0  # standard deviations


class Names(NamedTuple):
    """A column by which people know rows."""

    title: str
    values: Any

    def at(self, row: int) -> str:
        value = self.values[int(row)]
        return "" if value is None else exact(value) if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Checked:
    """`table` is None for the fitted rows. Columns are numbered as the schema watches them."""

    model: Detector
    table: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, Detector):
            raise OffkilterError(
                f"Expected a fitted offkilter detector, not {type(self.model).__name__}. "
                "Put another library's detector in offkilter.Wrapped."
            )
        self.model._fitted()

    @cached_property
    def cells(self) -> Cells | None:
        return None if self.table is None else as_cells(self.table)

    @cached_property
    def rows(self) -> Rows:
        if self.cells is None:
            return self.model._fitted_table().unchanged_rows(self.model.judge_.schema)
        return self.model._encode(self.cells)

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in self.model.judge_.schema.watched]

    @cached_property
    def measurements(self) -> list[str]:
        return [name for name, kind in self.model.columns_.items() if kind == "number"]

    @cached_property
    def names(self) -> Names | None:
        """The identifier column, or else a pandas index that is more than a count."""
        if self.cells and (label := row_label(self.model, self.cells.names or [])):
            return Names(label, self.column(label))
        style = FrameStyle.of(self.table) if self.cells else self.model._fitted_table().style
        index = style.index
        if index is None or (index.dtype.kind == "i" and (index == np.arange(len(index))).all()):
            return None
        return Names(str(index.name or "index"), index)

    @cached_property
    def times(self) -> Names | None:
        names = (self.cells and self.cells.names) or []
        found = [name for name in names if self.model.columns_.get(name) == "time"]
        if found:
            return Names(found[0], self.column(found[0]))
        dated = self.names and getattr(self.names.values.dtype, "kind", "") == "M"
        return self.names if dated else None

    def column(self, key: str | int, option: str = "column") -> np.ndarray | pl.Series:
        """Any column of the table, watched or not."""
        if self.cells is None:
            raise OffkilterError(f"{option} names a column of the table. Pass the table too.")
        names = self.cells.names or list(self.model.columns_)
        return self.cells.column(select(key, names, option)[0])

    def measurement(self, key: str | int, option: str = "column") -> int:
        """The number of a column that the user names, which must hold measurements."""
        names = list(self.model.columns_)
        name = names[select(key, names, option)[0]]
        if name not in self.measurements:
            raise OffkilterError(
                f"Column {name!r} is of the kind {self.model.columns_[name]!r}, and this plot "
                "needs numbers that vary. Choose another column."
            )
        return self.columns.index(name)

    def numbers(self, j: int) -> Floats:
        """A number column, with NaN for a cell that is blank or unreadable."""
        numbers, n_rows = self.rows.numbers, len(self.rows.codes)
        column = numbers[j] if isinstance(numbers, list) else numbers[:, j]
        return (
            Rows([column], np.empty((n_rows, 0), np.int32), self.rows.index).block().numbers[:, 0]
        )

    def normal(self, j: int) -> tuple[float, float]:
        """A number column's mean and standard deviation in normal rows."""
        gaussian = self.model.judge_.gaussian
        return float(gaussian.mean[j]), float(gaussian.scale[j])

    def blame(self, at: Ints) -> Floats:
        blame = blame_table(self.model.judge_, self.rows.only(at), self.model.n_jobs)
        return np.column_stack([blame[name] for name in self.columns])

    def observed(self, row: int, j: int) -> str:
        block, unreadable = self.rows.screened(np.array([row]))
        schema = self.model.judge_.schema
        levels = schema.watched[j].levels
        if levels is not None:
            code = block.codes[0, j - schema.n_numbers]
            if code < len(levels):
                return "blank" if code < 0 else levels[code]
        elif unreadable is None or not unreadable[0, j]:
            value = float(block.numbers[0, j])
            spread = self.normal(j)[1] if schema.varying[j] else 0.0
            return "blank" if np.isnan(value) else observed(value, spread)
        if self.cells is None:
            return "not a number"
        return Names("", self.cells.column(schema.locate(self.cells)[j])).at(row)

    def usual(self, row: int, j: int) -> str:
        """What normal rows hold in a column; for a level, how many of them share this row's."""
        judge = self.model.judge_
        column, own = judge.schema.watched[j], j - judge.schema.n_numbers
        if column.kind == "constant":
            return f"always {column.levels[0] if column.levels else exact(column.value or 0.0)}"
        if column.levels is None:
            mean, sd = self.normal(j)
            return f"{measured(mean, sd)} ± {measured(sd, sd)}"
        code = self.rows.block(np.array([row])).codes[0, own]
        if code == len(column.levels):
            return "never seen"
        if not 0 <= code < MAX_SLOTS - 1:
            return "" if code < 0 else "rare"
        share = judge.gaussian.mean[judge.one_hot.starts[own] + code]
        return f"{percent(float(f'{share:.2g}'))} have it" if share > 0 else "rare"

    def expected(self, row: int) -> list[str]:
        """What each cell should be, given the row's other cells. Wild ones have no say in it."""
        judge, block = self.model.judge_, self.rows.block(np.array([row]))
        wild = np.zeros((1, block.n_columns), bool)
        for j in map(self.columns.index, self.measurements):
            mean, sd = self.normal(j)
            wild[0, j] = abs(block.numbers[0, j] - mean) > _WILD * sd
        tamed: Block = block.without(wild)
        table = expected_table(judge, Rows(*tamed), 1)

        def text(j: int, value: Any) -> str:
            if isinstance(value, str):
                return value
            return measured(value, self.normal(j)[1] if judge.schema.varying[j] else 0.0)

        return [text(j, table[name][0]) for j, name in enumerate(self.columns)]
