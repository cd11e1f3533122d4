"""A bounded sample of the training rows, against which a whole table is judged."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_N_STRETCHES, _LONGEST, _SHORTEST, _MOST_CELLS = 16, 128, 32, 200_000


class Baseline(Stored, tag="baseline"):
    """Unbroken stretches from all over the table, since drift tests need neighbouring rows."""

    numbers: Annotated[Floats, "n P"]
    codes: Annotated[Ints, "n C"]
    thinning: float  # how many training rows each stands for
    is_unbroken: bool = True  # false if they come from a uniform sample
    written: Annotated[Floats, "n P"] | None = None  # the numbers, if context has changed them
    scores: Annotated[Floats, "n"] | None = None  # held out; NaN where that is not known

    @property
    def as_written(self) -> Floats:
        return self.numbers if self.written is None else self.written

    @property
    def block(self) -> Block:
        return Block(self.numbers, self.codes.astype(np.int32, copy=False))


def stretches(n_rows: int, n_columns: int) -> Ints:
    """The positions of the rows to keep."""
    length = min(max(_MOST_CELLS // (_N_STRETCHES * n_columns), _SHORTEST), _LONGEST)
    if n_rows <= _N_STRETCHES * length:
        return np.arange(n_rows)
    starts = np.arange(_N_STRETCHES) * (n_rows - length) // (_N_STRETCHES - 1)
    return (starts[:, None] + np.arange(length)).ravel()


def stretch_length(baseline: Baseline) -> int:
    return len(baseline.numbers) // (_N_STRETCHES if baseline.thinning > 1 else 1)
