"""The longest run of equal values in each column, for a table that comes in parts."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.compiling import kernel


class Runs(NamedTuple):
    """NaN equals nothing, so it ends a run and is none itself."""

    n_rows: int
    first: Floats  # the first row
    last: Floats
    head: Ints  # the length of the run that the rows begin with
    tail: Ints
    longest: Ints
    start: Ints  # of the longest
    value: Floats
    repeats: Ints  # rows that equal the one before

    @classmethod
    def of(cls, x: Floats) -> Runs:
        """`x` has at least one row."""
        head, tail, longest, start, repeats = _measure(x)
        value = x[start, np.arange(x.shape[1])]
        return cls(len(x), x[0].copy(), x[-1].copy(), head, tail, longest, start, value, repeats)

    def merge(self, later: Runs) -> Runs:
        joins = self.last == later.first
        lengths = np.array([self.longest, joins * (self.tail + later.head), later.longest])
        best = lengths.argmax(axis=0)
        return Runs(
            self.n_rows + later.n_rows,
            self.first,
            later.last,
            self.head + joins * (self.head == self.n_rows) * later.head,
            later.tail + joins * (later.tail == later.n_rows) * self.tail,
            lengths.max(axis=0),
            best.choose([self.start, self.n_rows - self.tail, self.n_rows + later.start]),
            best.choose([self.value, self.last, later.value]),
            self.repeats + joins + later.repeats,
        )


@kernel
def _measure(x: Floats) -> Ints:
    out = np.zeros((5, x.shape[1]), np.int64)
    head, run, longest, start, repeats = out[0], out[1], out[2], out[3], out[4]
    for i in range(len(x)):
        for j in range(x.shape[1]):
            if i and x[i, j] == x[i - 1, j]:
                run[j] += 1
                repeats[j] += 1
            else:
                run[j] = x[i, j] == x[i, j]
            if run[j] > longest[j]:
                longest[j], start[j] = run[j], i + 1 - run[j]
                if run[j] == i + 1:
                    head[j] = run[j]
    return out
