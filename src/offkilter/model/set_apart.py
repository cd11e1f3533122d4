"""The record of the training rows that a model did not learn from."""

from typing import Annotated, Self

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.stored import Stored
from offkilter.wording import exact, listed

_MOST_NAMED = 6


class SetApart(Stored, tag="set-apart"):
    """Rows left out for one cause."""

    rows: Annotated[Ints, "n"]  # positions in the training table
    cause: str
    column: str | None = None
    values: Annotated[Floats, "n"] | None = None  # that column's, in each row

    def reasons(self) -> list[str]:
        if self.values is None:
            return [self.cause] * len(self.rows)
        return [f"{self.column} is {exact(value)}: {self.cause}" for value in self.values.tolist()]

    def take(self, at: Ints) -> Self:
        values = None if self.values is None else self.values[at]
        return type(self)(self.rows[at], self.cause, self.column, values)

    def describe(self) -> str:
        rows = self.rows + 1
        if len(rows) > 2 and rows[-1] - rows[0] == len(rows) - 1:
            named = f"{rows[0]:,} to {rows[-1]:,}"
        else:
            named = listed([f"{row:,}" for row in rows.tolist()], _MOST_NAMED)
        where = f"data row{'s' * (len(rows) > 1)} {named}"
        if self.values is None:
            return f"{where}, {self.cause}"
        ends = dict.fromkeys([exact(np.nanmin(self.values)), exact(np.nanmax(self.values))])
        return f"{where}, where {self.column} is {' to '.join(ends)}: {self.cause}"


def set_apart_table(causes: tuple[SetApart, ...]) -> dict[str, np.ndarray | pl.Series]:
    rows = np.concatenate([np.empty(0, np.int64), *(each.rows for each in causes)])
    reasons = pl.Series([reason for each in causes for reason in each.reasons()], dtype=pl.String)
    order = np.argsort(rows)
    return {"row": rows[order], "reason": reasons.gather(order)}
