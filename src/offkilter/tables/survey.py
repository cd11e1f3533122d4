"""The kinds of the columns of a table that is read in parts, as its whole would show them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from offkilter.errors import OffkilterError
from offkilter.tables import kinds
from offkilter.tables.column import Column
from offkilter.tables.frames import Cells
from offkilter.tables.kinds import DRAWN_ROWS
from offkilter.tables.schema import Schema, Selection, select
from offkilter.tables.tallies import Draw, Levels, Numbers, copied, joined
from offkilter.tables.values import holds_numbers


@dataclass(frozen=True)
class Survey:
    named: bool
    lengths: tuple[int, ...]  # of the parts
    head: pl.DataFrame
    drawn: Draw
    numbers: list[Numbers]
    levels: list[Levels | None]  # None if some part held plain numbers, which are not counted

    @classmethod
    def of(cls, number: int, cells: Cells, counted: Selection = None) -> Survey:
        """The levels of the `counted` columns are counted even where they are numbers."""
        names = cells.labels
        frame = pl.DataFrame({name: _typed(cells.column(at)) for at, name in enumerate(names)})
        wanted = select(counted, names, "categorical")

        def levels(at: int, column: pl.Series) -> Levels | None:
            is_plain = holds_numbers(column) or column.dtype.is_temporal()
            return None if is_plain and at not in wanted else Levels.of(column)

        return cls(
            cells.names is not None,
            (cells.n_rows,),
            copied(frame[np.arange(min(frame.height, DRAWN_ROWS))]),
            Draw.of(frame, number),
            [Numbers.of(column, number) for column in frame],
            [levels(*each) for each in enumerate(frame)],
        )

    def merge(self, later: Survey) -> Survey:
        lengths = self.lengths + later.lengths
        if not (self.head.height and later.head.height):
            return replace(self if self.head.height else later, lengths=lengths)
        head = self.head
        if head.height < DRAWN_ROWS:
            head = joined(head, later.head.head(DRAWN_ROWS - head.height))
        return Survey(
            self.named,
            lengths,
            head,
            self.drawn.merge(later.drawn),
            [mine.merge(other) for mine, other in zip(self.numbers, later.numbers, strict=True)],
            [a and b and a.merge(b) for a, b in zip(self.levels, later.levels, strict=True)],
        )

    @property
    def sample(self) -> Cells:
        rows = self.drawn.rows
        return Cells(rows.columns if self.named else None, rows.get_columns(), rows.height)

    def settle(
        self, rough: Schema, numeric: Collection[int], categorical: Collection[int]
    ) -> list[Column | None]:
        """Corrects the sample's schema. None stands for a column whose levels must be counted."""

        def settled(at: int, column: Column) -> Column | None:
            if column.kind == "ignored":
                return column
            if at in numeric:
                return kinds.number_column(column.name, self.numbers[at].extremes)
            return self._category(at) if at in categorical else self._inferred(at)

        return [settled(*each) for each in enumerate(rough.columns)]

    def _inferred(self, at: int) -> Column | None:
        cells, numbers, levels = self.drawn.rows[:, at], self.numbers[at], self.levels[at]
        steps = np.append(numbers.steps.rows["step"].to_numpy(), numbers.extreme_steps)
        counts = levels.counts() if levels else None
        whole = kinds.Whole(self.head[:, at], steps, counts, levels is not None)
        column = kinds.infer_column(cells.name, cells, self.named, whole)
        if column.levels or cells.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
            return self._category(at)
        if levels is None and cells.dtype == pl.String and column.kind != "number":
            return None  # numbers in some parts and text in others
        if column.kind in ("constant", "empty"):
            column = kinds.number_column(cells.name, numbers.extremes)
            return kinds.unless_sparse(column, numbers.n_values, numbers.n_rows)
        return column

    def _category(self, at: int) -> Column | None:
        name, levels = self.head.columns[at], self.levels[at]
        if levels is None:
            return None
        if (counts := levels.counts()) is None:
            raise OffkilterError(
                f"Column {name!r} has more levels than the limit of {kinds.MAX_LEVELS:,}. "
                f"Group its levels, or leave it out with ignore=[{name!r}] (--ignore)."
            )
        return kinds.with_levels(name, tuple(counts))


def _typed(cells: np.ndarray | pl.Series) -> pl.Series:
    """A part in which a column is all blank says nothing of its type."""
    column = pl.Series(cells)
    if column.dtype == pl.String and not column.count():
        return pl.repeat(None, len(column), dtype=pl.Null, eager=True)
    return column
