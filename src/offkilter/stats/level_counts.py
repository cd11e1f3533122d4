"""How often each level of each column occurs."""

from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Ints
from offkilter.stored import Stored


class LevelCounts(Stored, tag="level-counts"):
    """The counts of all columns, end to end. Each column ends with a 0, for any unseen level."""

    counts: Annotated[Ints, "L"]
    n_levels: Annotated[Ints, "C"]

    @classmethod
    def of(cls, codes: np.ndarray, n_levels: np.ndarray) -> LevelCounts:
        """Count rows x columns of level codes. Blanks (-1) and unseen levels are left out."""
        starts = starts_of(n_levels + 1)
        known = (codes >= 0) & (codes < n_levels)
        return cls(np.bincount((codes + starts[:-1])[known], minlength=starts[-1]), n_levels)

    @cached_property
    def starts(self) -> np.ndarray:
        return starts_of(self.n_levels + 1)

    @cached_property
    def n_cells(self) -> np.ndarray:
        """For each column, the cells counted."""
        return np.add.reduceat(self.counts, self.starts[:-1])

    @cached_property
    def n_slots(self) -> np.ndarray:
        """For each column, the levels that occur, and one more for all that do not."""
        return np.add.reduceat(np.sign(self.counts), self.starts[:-1]) + 1

    def column(self, index: int) -> np.ndarray:
        return self.counts[self.starts[index] : self.starts[index + 1]]

    def merge(self, other: LevelCounts) -> LevelCounts:
        """The counts of both sets of rows. Either may know further levels after the shared ones."""
        if np.array_equal(self.n_levels, other.n_levels):
            return LevelCounts(self.counts + other.counts, self.n_levels)
        n_levels = np.maximum(self.n_levels, other.n_levels)
        merged = LevelCounts(np.zeros(np.sum(n_levels + 1), np.int64), n_levels)
        for index in range(len(n_levels)):
            for part in self.column(index), other.column(index):
                merged.column(index)[: len(part)] += part
        return merged


def starts_of(sizes: np.ndarray) -> np.ndarray:
    """Where each of several runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def look_up(table: np.ndarray, starts: np.ndarray, codes: np.ndarray, blank: float) -> np.ndarray:
    """Each cell's entry in a table of all columns' levels, or `blank` for a blank."""
    return np.where(codes >= 0, table[codes + starts[:-1]], blank)
