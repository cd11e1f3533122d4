"""A table as a model sees it: each row's name, and the cells behind its score."""

import warnings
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
from offkilter.reporting.own_table import OwnTable, cell_text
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
        return cell_text(self.values[int(row)])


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
    def seen(self) -> Rows:
        """The rows as the method sees them: in a log, a wandering column is its changes."""
        if self.cells is None:
            return self.rows
        with warnings.catch_warnings(action="ignore"):  # the check has given them
            return self.model._prepare(self.cells)[0]

    @cached_property
    def source(self) -> Cells:
        return self.cells or self.model._fitted_table().cells

    @cached_property
    def own(self) -> OwnTable:
        return OwnTable.of(self.model.fitted_.schema, self.source)

    def terms(self, name: str) -> str:
        """What the method sees of a watched number, if that is not the cell itself."""
        fitted, j = self.model.fitted_, self.columns.index(name)
        log, period = fitted.log, fitted.schema.watched[j].period
        if log is not None and log.smoothing is not None:
            return "moving average, scaled to the spread of single rows"
        if log is not None and log.streams is not None:
            return f"in standard deviations of its {log.clock.group}"
        is_change = log is not None and j in log.levels.columns
        notes = {
            "change from row to row": is_change,
            "in standard deviations from what is expected": j in fitted.judged,
            f"counted on past {exact(period)}": period and not is_change,
        }
        return ", ".join(note for note, holds in notes.items() if holds)

    def is_seen_as_written(self, name: str) -> bool:
        return name in self.columns and not self.terms(name)

    def spread(self, name: str) -> float:
        """A usual departure of a number, in its own units. NaN if each group has its own."""
        fitted = self.model.fitted_
        if name not in self.measurements:
            return 0.0
        j, context = self.columns.index(name), fitted.records and fitted.records.context
        if fitted.log is not None and fitted.log.streams is not None:
            return np.nan
        unit = context.usual_spreads[context.places[j]] if context and j in fitted.judged else 1.0
        return self.normal(j)[1] * float(unit)

    @property
    def has_subgroups(self) -> bool:
        return getattr(self.model, "subgroup", None) is not None

    def holds_numbers(self, name: str) -> bool:
        schema = self.model.fitted_.schema
        return name in self.own and schema.columns[schema.positions[name]].type == "number"

    @cached_property
    def columns(self) -> list[str]:
        return [column.name for column in self.model.fitted_.schema.watched]

    @cached_property
    def measurements(self) -> list[str]:
        kinds = self.model.columns_
        return [name for name in self.columns if kinds[name] == "number"]

    @cached_property
    def names(self) -> Names | None:
        """The identifier column, or else a pandas index that is more than a count."""
        if label := row_label(self.model, self.source.names or []):
            return Names(label, self.column(label))
        style = FrameStyle.of(self.table) if self.cells else self.model._fitted_table().style
        index = style.index
        if index is None or (index.dtype.kind == "i" and (index == np.arange(len(index))).all()):
            return None
        return Names(str(index.name or "index"), index)

    def column(self, key: str | int, option: str = "column") -> np.ndarray | pl.Series:
        """Any column of the table, watched or not."""
        names = self.source.names or list(self.model.columns_)
        return self.source.column(select(key, names, option)[0])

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
        """A number column as the method sees it, with NaN for a blank or unreadable cell."""
        return _column(self.seen, j)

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

    def blame(self, at: Ints) -> dict[str, Floats]:
        return blame_table(self.model.fitted_, self.seen.only(at), self.model.n_jobs)

    def observed(self, row: int, name: str) -> str:
        """A cell, to the precision that its column warrants. In a subgroup, the mean."""
        at = np.array([row])
        if name not in self.own:
            return ""
        if name in self.measurements:
            j = self.columns.index(name)
            own = (
                _column(self.rows.only(at), j) if self.has_subgroups else self.own.values(name, at)
            )
            if not np.isnan(own[0]):
                return observed(float(own[0]), self.spread(name))
        return self.own.texts(name, at)[0] or "blank"

    def usual(self, row: int, name: str) -> str:
        """What normal rows hold in a column; for a level, how many of them share this row's."""
        if name not in self.columns:
            return ""
        fitted, j = self.model.fitted_, self.columns.index(name)
        column, own = fitted.schema.watched[j], j - fitted.schema.n_numbers
        if column.kind == "constant":
            return f"always {column.levels[0] if column.levels else exact(column.value or 0.0)}"
        if column.levels is None:
            mean, sd = self.normal(j)
            return f"{measured(mean, sd)} ± {measured(sd, sd)}" * self.is_seen_as_written(name)
        code = self.rows.block(np.array([row])).codes[0, own]
        if code == len(column.levels):
            return "never seen"
        if not 0 <= code < MAX_SLOTS - 1:
            return "" if code < 0 else "rare"
        share = fitted.gaussian.mean[fitted.one_hot.starts[own] + code]
        return f"{percent(float(f'{share:.2g}'))} have it" if share > 0 else "rare"

    def expected(self, row: int) -> dict[str, str]:
        """What each cell should be, given the row's other cells. Gross errors have no say in it."""
        fitted, at = self.model.fitted_, np.array([row])
        block = self.seen.block(at)
        gross = np.zeros((1, block.n_columns), bool)
        for j in map(self.columns.index, self.measurements):
            mean, sd = self.normal(j)
            gross[0, j] = abs(block.numbers[0, j] - mean) > _GROSS * sd
        if fitted.log is None:
            fields = self.seen.field_block(at)
            rows = Rows(*block.without(gross), fields=fields and Rows(*fields))
            values = {name: own[0] for name, own in expected_table(fitted, rows, None, 1).items()}
        else:  # what is expected rests on the rows before
            values = self.model.expected(self.own.frame(np.arange(len(self.rows)))).row(
                row, named=True
            )
        return {
            name: measured(value, self.spread(name)) if isinstance(value, float) else value or ""
            for name, value in values.items()
        }


def _column(rows: Rows, j: int) -> Floats:
    """One number column, without a copy of the others."""
    if rows.adjust is not None:
        return rows.block().numbers[:, j]
    own = rows.numbers[j] if isinstance(rows.numbers, list) else rows.numbers[:, j]
    return Rows([own], np.empty((len(own), 0), np.int32), rows.index).block().numbers[:, 0]
