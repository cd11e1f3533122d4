"""What is remembered of one column of a table that is read in parts. It has a bounded size."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.native.matrices import LARGEST_NUMBER
from offkilter.stats.sampling import reservoir
from offkilter.tables.frames import as_text
from offkilter.tables.kinds import DRAWN_ROWS, MAX_LEVELS
from offkilter.tables.values import as_numbers


@dataclass(frozen=True)
class Draw:
    """A uniform sample, in order: the rows with the lowest random keys."""

    rows: pl.DataFrame
    keys: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, seed: int) -> Draw:
        return cls(rows, np.random.default_rng(seed).random(rows.height))._lowest()

    def merge(self, later: Draw) -> Draw:
        return Draw(joined(self.rows, later.rows), np.append(self.keys, later.keys))._lowest()

    def _lowest(self) -> Draw:
        kept = reservoir(self.keys, DRAWN_ROWS)
        return Draw(copied(self.rows[kept]), self.keys[kept])


def joined(earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """A column whose type differs between the two gets the type that holds both."""
    return pl.concat([earlier, later], how="vertical_relaxed", rechunk=True)


def copied(rows: pl.DataFrame) -> pl.DataFrame:
    """Text taken from a frame points into that frame's buffers, and would keep them alive."""
    texts = [cells for cells in rows if cells.dtype == pl.String]
    return rows.with_columns(pl.Series(each.name, each.to_list(), pl.String) for each in texts)


@dataclass(frozen=True)
class Numbers:
    """A column's cells read as numbers. Each pair is empty while there is nothing to put in it."""

    n_rows: int
    n_values: int
    extremes: Floats
    ends: Floats  # the first number and the last
    extreme_steps: Floats
    steps: Draw
    n_strays: int
    first_stray: tuple[int, object] | None  # its row, and the cell

    @classmethod
    def of(cls, cells: pl.Series, seed: int) -> Numbers:
        numbers = as_numbers(cells)
        sizes = abs(numbers)
        values, strays = numbers[sizes < LARGEST_NUMBER], np.flatnonzero(sizes >= LARGEST_NUMBER)
        steps = np.diff(values[:16])
        if not steps.min(initial=0) < 0 < steps.max(initial=0):  # else it is no running number
            steps = np.diff(values)
        return cls(
            len(cells),
            len(values),
            _extremes(values),
            _ends(values),
            _extremes(steps),
            Draw.of(pl.DataFrame({"step": steps}), seed),
            len(strays),
            (int(strays[0]), cells[int(strays[0])]) if len(strays) else None,
        )

    def merge(self, later: Numbers) -> Numbers:
        across = np.diff(np.append(self.ends[1:], later.ends[:1]))
        stray = later.first_stray and (self.n_rows + later.first_stray[0], later.first_stray[1])
        return Numbers(
            self.n_rows + later.n_rows,
            self.n_values + later.n_values,
            _extremes(np.append(self.extremes, later.extremes)),
            _ends(np.append(self.ends, later.ends)),
            _extremes(np.concatenate([self.extreme_steps, across, later.extreme_steps])),
            self.steps.merge(later.steps),
            self.n_strays + later.n_strays,
            self.first_stray or stray,
        )


def _extremes(values: Floats) -> Floats:
    return np.array([values.min(), values.max()] if len(values) else [])


def _ends(values: Floats) -> Floats:
    return values[[0, -1] if len(values) else []]


@dataclass(frozen=True)
class Levels:
    """A column's cells read as levels."""

    counted: pl.DataFrame | None  # level and count; None past the limit on levels

    @classmethod
    def of(cls, cells: pl.Series) -> Levels:
        levels = as_text(cells).str.strip_chars().rename("level")
        return cls._within_limit(levels.filter(levels != "").value_counts().cast({"count": int}))

    def merge(self, later: Levels) -> Levels:
        if self.counted is None or later.counted is None:
            return Levels(None)
        return self._within_limit(joined(self.counted, later.counted).group_by("level").sum())

    def counts(self) -> dict[str, int] | None:
        """As `count_levels` gives them: commonest first."""
        if self.counted is None:
            return None
        return dict(self.counted.sort("count", "level", descending=[True, False]).iter_rows())

    @classmethod
    def _within_limit(cls, counted: pl.DataFrame) -> Levels:
        return cls(copied(counted) if counted.height <= MAX_LEVELS else None)
