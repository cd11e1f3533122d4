"""What passes between the stages of a log."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.order import Ordered
from offkilter.tables.clock import Stamps

SHIFT, SCATTER, JUMP, CYCLE, FREEZE = range(5)  # the kinds of evidence


class Pace(NamedTuple):
    step: float = 1.0  # the usual time from one stamp to the next
    n_streams: int = 1  # rows for each such step


@dataclass
class Past:
    """All that a log's next row needs of those before. It has the same size at any length."""

    instant: Floats  # the latest, and how many rows have come
    row: Floats
    levels: Floats
    lags: Floats
    ewmas: Floats
    freezes: Floats
    misfits: Floats  # of each turn of a cycle that has no dates
    averages: Floats
    streams: list[Past] = field(default_factory=list)  # of each group

    def arrays(self, prefix: str = "") -> dict[str, Floats]:
        """By name. They are the very arrays, so writing to them changes the past."""
        own = {prefix + name: value for name, value in vars(self).items() if name != "streams"}
        for at, stream in enumerate(self.streams):
            own |= stream.arrays(f"{prefix}{at}.")
        return own

    def copy(self) -> Past:
        own = {name: value.copy() for name, value in vars(self).items() if name != "streams"}
        return Past(**own, streams=[stream.copy() for stream in self.streams])


class Sequenced(NamedTuple):
    """A table's rows in time order."""

    ordered: Ordered
    stamps: Stamps
    given: Floats
    numbers: Floats  # with slow columns as changes and meters as rates
    streams: Ints | None = None  # each row's group
    in_table: Floats | None = None  # the numbers, if context has made `given` standard deviations

    @property
    def written(self) -> Floats:
        return self.given if self.in_table is None else self.in_table

    def with_written(self, numbers: Floats | None) -> Sequenced:
        """`numbers` are in the table's order."""
        return self if numbers is None else self._replace(in_table=numbers[self.ordered.order])

    def take(self, rows: Ints | slice) -> Sequenced:
        order, links, steps, last = self.ordered
        return Sequenced(
            Ordered(order[rows], links[rows], steps[rows], last),
            Stamps(self.stamps.instants[rows], self.stamps.local[rows]),
            self.given[rows],
            self.numbers[rows],
            None if self.streams is None else self.streams[rows],
            None if self.in_table is None else self.in_table[rows],
        )


class Signal(NamedTuple):
    """Each row's strongest evidence from its past, in time order."""

    surprisals: Floats
    kinds: Ints
    columns: Ints
    sizes: Floats  # in the column's units, or as a ratio for SCATTER
    spreads: Floats  # of a usual error
    ages: Floats  # rows since it began

    @classmethod
    def none(cls, n_rows: int) -> Signal:
        zeros, codes = np.zeros((4, n_rows)), np.zeros((2, n_rows), int)
        return cls(zeros[0], codes[0], codes[1], zeros[1], zeros[2], zeros[3])
