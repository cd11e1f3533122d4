"""A table as a model sees it: each row's name, and the cells behind its score."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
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
from offkilter.native.matrices import LARGEST_NUMBER
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.tables.frames import Cells, FrameStyle, as_cells, as_text
from offkilter.tables.rows import Rows
from offkilter.tables.schema import select
from offkilter.tables.values import as_numbers
from offkilter.wording import exact, measured, observed

_GROSS = 4.0  # standard deviations
_COMPARED_ROWS = 1000


class Names(NamedTuple):
    """A column by which people know rows."""

    title: str
    values: Any

    def at(self, row: int) -> str:
        return cell_text(self.values[int(row)])


def cell_text(value: Any, digits: int = 12) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float | np.floating):
        return exact(float(value)) if value % 1 == 0 else exact(float(f"{value:.{digits}g}"))
    return str(value)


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
    def by_name(self) -> dict[str, np.ndarray | pl.Series]:
        """The table's own columns, under the names that the model and its reasons use."""
        if self.cells is None:
            return self._kept_columns()
        cells, schema = self.cells, self.model.fitted_.schema
        is_named = schema.named and cells.names is not None
        names = list(cells.labels if is_named else self.model.columns_)
        for name in self.model.columns_.keys() - set(names):
            with suppress(OffkilterError):
                names[select(name, names, "column")[0]] = name
        found = {name: cells.column(at) for at, name in enumerate(names)}
        return found | dict(zip(self.columns, map(cells.column, schema.locate(cells)), strict=True))

    def _kept_columns(self) -> dict[str, np.ndarray | pl.Series]:
        """What a model keeps of its training table: the watched columns."""
        schema, trace = self.model.fitted_.schema, vars(self.model).get("_own_trace")
        kept: dict[str, np.ndarray | pl.Series] = {}
        for j, column in enumerate(schema.watched):
            if column.levels:
                codes = self.rows.codes[:, j - schema.n_numbers] % (len(column.levels) + 1)
                kept[column.name] = pl.Series([*column.levels, None]).gather(codes)
            else:
                own = self.numbers(j) if trace is None else trace.rows.given[trace.places, j]
                kept[column.name] = own
        return {name: kept[name] for name in self.model.columns_ if name in kept}

    def values(self, name: str, rows: Ints | slice = slice(None)) -> Floats:
        """A number column as the table has it, with NaN for a cell that is blank or unreadable."""
        numbers = as_numbers(self.by_name[name][rows]).astype(float)
        return np.where(abs(numbers) < LARGEST_NUMBER, numbers, np.nan)

    def levels(self, name: str) -> pl.Series:
        return as_text(self.by_name[name]).fill_null("blank")

    def texts(self, name: str, rows: Ints, digits: int = 12) -> list[str]:
        return [cell_text(value, digits) for value in pl.Series(self.by_name[name][rows])]

    def is_seen_as_written(self, name: str) -> bool:
        """Whether what the model knows of a number column is in the table's own terms."""
        if name not in self._as_written:
            rows = np.arange(0, len(self.rows), len(self.rows) // _COMPARED_ROWS + 1)
            self._as_written[name] = name in self.columns and np.allclose(
                _column(self.seen.only(rows), self.columns.index(name)),
                self.values(name, rows),
                atol=0,
                equal_nan=True,
            )
        return self._as_written[name]

    @cached_property
    def _as_written(self) -> dict[str, bool]:
        """A subgroup's means count as such."""
        return dict.fromkeys(self.columns if self.has_subgroups else (), True)

    @property
    def has_subgroups(self) -> bool:
        return getattr(self.model, "subgroup", None) is not None

    def holds_numbers(self, name: str) -> bool:
        columns = self.model.fitted_.schema.columns
        return name in self.by_name and any(c.name == name and c.type == "number" for c in columns)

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
        if self.cells and (label := row_label(self.model, self.cells.names or [])):
            return Names(label, self.column(label))
        style = FrameStyle.of(self.table) if self.cells else self.model._fitted_table().style
        index = style.index
        if index is None or (index.dtype.kind == "i" and (index == np.arange(len(index))).all()):
            return None
        return Names(str(index.name or "index"), index)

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
        return _column(self.rows, j)

    def seen_numbers(self, j: int) -> Floats:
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

    def blame(self, at: Ints) -> Floats:
        blame = blame_table(self.model.fitted_, self.seen.only(at), self.model.n_jobs)
        return np.column_stack([blame[name] for name in self.columns])

    def observed(self, row: int, name: str) -> str:
        """A cell, to the precision that its column warrants. In a subgroup, the mean."""
        at = np.array([row])
        if name not in self.by_name:
            return ""
        if name in self.measurements:
            j = self.columns.index(name)
            own = _column(self.rows.only(at), j) if self.has_subgroups else self.values(name, at)
            if not np.isnan(own[0]):
                return observed(float(own[0]), self.normal(j)[1])
        return self.texts(name, at)[0] or "blank"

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


def _column(rows: Rows, j: int) -> Floats:
    """One number column, without a copy of the others."""
    if rows.adjust is not None:
        return rows.block().numbers[:, j]
    own = rows.numbers[j] if isinstance(rows.numbers, list) else rows.numbers[:, j]
    return Rows([own], np.empty((len(own), 0), np.int32), rows.index).block().numbers[:, 0]
