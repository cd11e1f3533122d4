"""Filling blanks, for methods that need complete rows."""

from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.compiling import kernel
from offkilter.native.matrices import all_finite, rows_with_blanks
from offkilter.preprocessing.transform import Transform
from offkilter.stats.gaussian import Gaussian
from offkilter.tables.rows import Block

_N_DONORS = 256


class Imputation(Transform, tag="imputation"):
    """A blank gets its conditional mean, which follows correlations. The variant of a row has
    the nearest donor's values instead, which stay out of the gaps between clusters."""

    gaussian: Gaussian
    donors: Annotated[Floats, "n P"]

    changes_plain_rows: ClassVar[bool] = False

    @classmethod
    def fit(cls, x: Floats, gaussian: Gaussian, lend_rows: bool) -> Imputation:
        """With `lend_rows` the donors are rows of `x`; else one row of commonest values."""
        donors = x[:: -(-len(x) // _N_DONORS)].copy()
        if not all_finite(donors):
            donors = gaussian.filled(donors)[0]
        return cls(gaussian, donors if lend_rows else _commonest(donors))

    def apply(self, block: Block) -> Block:
        x = block.numbers
        return block if all_finite(x) else Block(self.gaussian.filled(x)[0], block.codes)

    def variants(self, block: Block) -> tuple[Block, Ints | None]:
        if all_finite(x := block.numbers):
            return block, None
        gaps = rows_with_blanks(x)
        both = np.concatenate([x, self._borrowed(x[gaps])])
        both[gaps] = self.gaussian.filled(x[gaps])[0]
        return Block.of_numbers(both), gaps

    def _borrowed(self, x: Floats) -> Floats:
        chosen = np.zeros(len(x), np.int64)
        if len(self.donors) > 1:
            z = self.gaussian.standardised(x)
            _nearest_donors(z, self._donor_columns, np.empty(len(self.donors)), chosen)
        return np.where(np.isnan(x), self.donors[chosen], x)

    @cached_property
    def _donor_columns(self) -> Floats:
        return np.ascontiguousarray(self.gaussian.standardised(self.donors).T)


def _commonest(x: Floats) -> Floats:
    """One row holding the middle of each column's densest quarter."""
    ordered, span = np.sort(x, axis=0), len(x) // 4
    widths = ordered[span:] - ordered[: len(x) - span]
    # Of equally dense stretches, as in a column of 0 and 1, take the one nearest the median.
    nearest_first = np.argsort(abs(np.arange(len(widths)) - (len(widths) - 1) / 2))
    start = nearest_first[widths[nearest_first].argmin(axis=0)]
    return ordered[start + span // 2, np.arange(x.shape[1])][None]


@kernel
def _nearest_donors(z: Floats, donors: Floats, distance: Floats, chosen: Ints) -> None:
    """For each row, the donor nearest in the cells that it has. `donors` is columns x donors."""
    for i in range(z.shape[0]):
        for d in range(len(distance)):
            distance[d] = 0.0
        for j in range(z.shape[1]):
            value = z[i, j]
            if value == value:
                for d in range(len(distance)):
                    distance[d] += (donors[j, d] - value) * (donors[j, d] - value)
        best, least = 0, distance[0]
        for d in range(len(distance)):
            if distance[d] < least:
                best, least = d, distance[d]
        chosen[i] = best
