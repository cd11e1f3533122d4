"""The user's own cells, under the names that a model and its reasons use."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.native.matrices import LARGEST_NUMBER
from offkilter.tables.frames import Cells, as_text
from offkilter.tables.schema import Schema
from offkilter.tables.values import as_numbers
from offkilter.wording import as_written


def cell_text(value: Any, digits: int = 12) -> str:
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    if np.isnan(value):
        return ""
    text = as_written(float(value))
    return text if float(value).is_integer() else as_written(float(f"{float(text):.{digits}g}"))


@dataclass(frozen=True)
class OwnTable:
    columns: dict[str, np.ndarray | pl.Series]  # those of the training table that it has too

    @classmethod
    def of(cls, schema: Schema, cells: Cells) -> OwnTable:
        watched = dict(zip(schema.order, schema.locate(cells), strict=True))
        places = {
            column.name: watched[at] if at in watched else schema.find(cells, at)
            for at, column in enumerate(schema.columns)
        }
        return cls({name: cells.column(at) for name, at in places.items() if at is not None})

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def values(self, name: str, rows: Ints) -> Floats:
        """A number column, with NaN for a cell that is blank or unreadable."""
        numbers = as_numbers(self.columns[name][rows]).astype(float)
        return np.where(abs(numbers) < LARGEST_NUMBER, numbers, np.nan)

    def levels(self, name: str) -> pl.Series:
        return as_text(self.columns[name]).fill_null("blank")

    def texts(self, name: str, rows: Ints, digits: int = 12) -> list[str]:
        return [cell_text(value, digits) for value in pl.Series(self.columns[name][rows])]

    def frame(self, rows: Ints, blank: Iterable[str] = ()) -> pl.DataFrame:
        """Some rows, with some number columns made blank."""
        blanks = dict.fromkeys(blank, np.full(len(rows), np.nan))
        return pl.DataFrame({name: cells[rows] for name, cells in self.columns.items()} | blanks)
