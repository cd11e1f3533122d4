"""A table as a model sees it: each row's name, and the cells behind its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.detectors.base import Detector
from offkilter.errors import OffkilterError
from offkilter.explain.blame import blame_table
from offkilter.explain.expected import expected_table
from offkilter.explain.findings import Findings
from offkilter.explain.verdict import percent, row_label
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.tables.frames import Cells, FrameStyle, as_cells
from offkilter.tables.rows import Rows
from offkilter.tables.schema import select
from offkilter.wording import exact, measured, observed

_GROSS = 4.0  # standard deviations


class Names(NamedTuple):
    """A column by which people know rows."""

    title: str
    values: Any

    def at(self, row: int) -> str:
        value = self.values[int(row)]
        return "" if value is None else exact(value) if isinstance(value, float) else str(value)


def require_kind(given: object, kinds: type | tuple[type, ...], plot: str) -> None:
    if not isinstance(given, kinds):
        names = [kind.__name__ for kind in (kinds if isinstance(kinds, tuple) else [kinds])]
        raise OffkilterError(
            f"plot.{plot} draws {' or '.join(names)} objects, not {type(given).__name__}."
        )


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
        if self.cells and not self.cells.n_rows:
            raise OffkilterError("The table has no rows, so there is nothing to show.")

    @cached_property
    def cells(self) -> Cells | None:
        return None if self.table is None else as_cells(self.table)

    @cached_property
    def rows(self) -> Rows:
        if self.cells is None:
            return self.model._fitted_table().unchanged_rows(self.model.fitted_.schema)
        return self.model._encode(self.cells)

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in self.model.fitted_.schema.watched]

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

    def for_each_row(self, given: Any, option: str) -> pl.Series:
        """The values of an option that is a column's name, or the values themselves."""
        values = self.column(given, option) if isinstance(given, str | int) else given
        if not isinstance(values, pl.Series):
            values = pl.Series(as_cells(np.asarray(values).reshape(-1, 1)).column(0))
        if len(values) != len(self.rows):
            raise OffkilterError(
                f"{option} has {len(values):,} values for {len(self.rows):,} rows. Give each one."
            )
        return values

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
        gaussian = self.model.fitted_.gaussian
        return float(gaussian.mean[j]), float(gaussian.scale[j])

    def scores(self) -> Floats:
        if self.table is None:
            return self.model.training_scores_
        return self.model.anomaly_score(self.table)

    def flags(self, fdr: float | None = None) -> Findings:
        return self.model.findings(self.table, fdr=fdr, reasons=False)

    def scores_at(self, columns: list[int], grids: Sequence[Floats]) -> Floats:
        """The scores of made-up rows that hold the grids' values and are otherwise blank."""
        fitted, n_points = self.model.fitted_, grids[0].size
        given = {j: grid.ravel() for j, grid in zip(columns, grids, strict=True)}
        blank = np.full(n_points, np.nan)
        numbers = [given.get(j, blank) for j in range(fitted.schema.n_numbers)]
        codes = np.full((n_points, len(fitted.schema.n_levels)), -1, np.int32)
        return fitted.statistics(Rows(numbers, codes), self.model.n_jobs).reshape(grids[0].shape)

    def blame(self, at: Ints) -> Floats:
        rows = self.rows if self.cells is None else self.model._prepare(self.cells)[0]
        blame = blame_table(self.model.fitted_, rows.only(at), self.model.n_jobs)
        return np.column_stack([blame[name] for name in self.columns])

    def observed(self, row: int, j: int) -> str:
        block, unreadable = self.rows.screened(np.array([row]))
        schema = self.model.fitted_.schema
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
        fitted = self.model.fitted_
        column, own = fitted.schema.watched[j], j - fitted.schema.n_numbers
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
        share = fitted.gaussian.mean[fitted.one_hot.starts[own] + code]
        return f"{percent(float(f'{share:.2g}'))} have it" if share > 0 else "rare"

    def expected(self, row: int) -> list[str]:
        """What each cell should be, given the row's other cells. Gross errors have no say in it."""
        fitted, block = self.model.fitted_, self.rows.block(np.array([row]))
        gross = np.zeros((1, block.n_columns), bool)
        for j in map(self.columns.index, self.measurements):
            mean, sd = self.normal(j)
            gross[0, j] = abs(block.numbers[0, j] - mean) > _GROSS * sd
        table = expected_table(fitted, Rows(*block.without(gross)), None, 1)

        def text(j: int, value: Any) -> str:
            if isinstance(value, str):
                return value
            return measured(value, self.normal(j)[1] if fitted.schema.varying[j] else 0.0)

        return [text(j, table[name][0]) for j, name in enumerate(self.columns)]
