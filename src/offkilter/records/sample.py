"""The rows that context and rules are learnt from, and the folds in which they are held out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.calibration.folds import N_FOLDS
from offkilter.records.fields import Fields
from offkilter.tables.rows import Block

_N_BLOCKS = 20


@dataclass(frozen=True)
class Sample:
    fields: Fields
    block: Block
    positions: Ints  # in the table, rising
    is_scanned: bool = False  # so some rows may be faults

    @property
    def n_rows(self) -> int:
        return self.block.n_rows

    def number(self, field: int) -> Floats:
        return self.block.numbers[:, field]

    def codes(self, field: int) -> Ints:
        return self._codes[field]

    @cached_property
    def _codes(self) -> Ints:
        return np.ascontiguousarray(self.block.codes.T)

    def counts(self, field: int, among: Mask | slice = slice(None)) -> Ints:
        """Of each level, and then 0 for an unseen level and 0 for a blank."""
        n_levels = self.fields.n_levels[field]
        counts = np.bincount(self.codes(field)[among] + 1, minlength=n_levels + 1)[1 : n_levels + 1]
        return np.append(counts, [0, 0])

    @cached_property
    def _times(self) -> Floats | None:
        """The first date that can order the rows."""
        for field in range(self.fields.first_date, len(self.fields.numbers)):
            if len(np.unique(times := self.number(field))) >= _N_BLOCKS // 2:
                return times
        return None

    @cached_property
    def _places(self) -> Ints:
        """In time, or else in the file. Rows of one moment share a place."""
        if self._times is None:
            return np.arange(self.n_rows)
        return np.searchsorted(np.sort(self._times), self._times)

    @cached_property
    def folds(self) -> Ints:
        """Stretches stay together, so that customers and days are as new as tomorrow's will be."""
        return self._places * min(_N_BLOCKS, self.n_rows) // self.n_rows % N_FOLDS

    def folds_for(self, field: int, recurs: bool = False) -> Ints:
        """Folds that share out each level's rows, if the levels are known to recur or the file is
        merely sorted by them."""
        codes = self.codes(field) + 1
        counts = np.bincount(codes)
        is_sorted = np.count_nonzero(np.diff(codes)) < 1.5 * np.count_nonzero(counts)
        if not recurs and not (is_sorted and self._times is None):
            return self.folds
        order, ranks = np.lexsort((self._places, codes)), np.empty(self.n_rows, int)
        ranks[order] = np.arange(self.n_rows) - (np.cumsum(counts) - counts)[codes[order]]
        return (ranks * np.minimum(counts, N_FOLDS)[codes] // counts[codes] + codes) % N_FOLDS
