"""From a block to the scaled, complete matrix that numeric methods work on."""

from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.model.training import TrainingRows
from offkilter.native import columns, matrices
from offkilter.native.compiling import kernel
from offkilter.native.matrices import all_finite
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_N_DONORS = 256


class Features(Stored):
    """One-hot slots are centred but never scaled: two levels are then as far apart as two
    values of a standardised number usually are."""

    one_hot: OneHot
    kept: Ints  # the one-hot matrix's columns that vary
    centre: Floats
    factor: Floats
    gaussian: Gaussian | None  # None in a fit that will never meet a blank
    donors: Floats | None  # complete rows that lend values to rows with blanks

    @classmethod
    def fit(
        cls, rows: TrainingRows, scale: bool, centre: bool, lend_rows: bool = False
    ) -> Features:
        """With `lend_rows` the donors are training rows; else one row of commonest values."""
        kept, mean, spread = varying_columns(rows)
        factor = np.where(kept < rows.one_hot.n_numbers, 1 / spread, 1.0)
        gaussian = donors = None
        if rows.meets_blanks:
            gaussian, x = rows.gaussian, rows.expanded
            donors = x[:: -(-len(x) // _N_DONORS)].copy()
            if not all_finite(donors):
                donors = gaussian.filled(donors)[0]
            if not lend_rows:
                donors = _commonest(donors)
        return cls(
            rows.one_hot,
            kept,
            mean if centre else np.zeros(len(kept)),
            factor if scale else np.ones(len(kept)),
            gaussian,
            donors,
        )

    @cached_property
    def owners(self) -> Ints:
        """The watched column that each feature comes from."""
        return self.one_hot.owners[self.kept]

    @cached_property
    def _unchanged(self) -> bool:
        return not self.centre.any() and bool((self.factor == 1).all())

    def transform(self, block: Block) -> Floats:
        """The block's features, with each blank at its conditional mean."""
        x = self.one_hot.expand(block)
        return self.scaled(x if block.is_plain() or all_finite(x) else self.expected(x))

    def scaled(self, x: Floats) -> Floats:
        """The features of complete one-hot rows."""
        if len(self.kept) < x.shape[1]:
            x = np.take(x, self.kept, axis=1)
        return x if self._unchanged else matrices.standardised(x, self.centre, self.factor)

    def expected(self, x: Floats) -> Floats:
        """One-hot rows with each blank at its conditional mean."""
        assert self.gaussian is not None
        return self.gaussian.filled(x)[0]

    def borrowed(self, x: Floats) -> Floats:
        """One-hot rows with their blanks taken from the nearest donor."""
        assert self.gaussian is not None and self.donors is not None
        if len(self.donors) == 1:
            return np.where(np.isnan(x), self.donors, x)
        chosen = np.empty(len(x), np.int64)
        _nearest_donors(
            self.gaussian.standardised(x), self._donor_columns, np.empty(len(self.donors)), chosen
        )
        return np.where(np.isnan(x), self.donors[chosen], x)

    def by_column(self, values: Floats) -> Floats:
        """Sum values for the features into values for the watched columns."""
        wide = np.zeros((len(values), self.one_hot.starts[-1]))
        wide[:, self.kept] = values
        return self.one_hot.by_column(wide)

    @cached_property
    def _donor_columns(self) -> Floats:
        assert self.gaussian is not None and self.donors is not None
        return np.ascontiguousarray(self.gaussian.standardised(self.donors).T)


def varying_columns(rows: TrainingRows) -> tuple[Ints, Floats, Floats]:
    """The one-hot matrix's columns that vary, with their means and standard deviations."""
    x = rows.expanded
    mean, spread = columns.means_and_spreads(x)
    if rows.n_rows > len(x) and not spread.all():
        # What varies in rows outside the sample gets the spread that one such row would give.
        low, high = rows.ranges
        span = np.append((high - low).clip(0), np.ones(x.shape[1] - len(low)))
        spread = np.where(spread > 0, spread, span / np.sqrt(len(x)))
    kept = np.flatnonzero(spread)
    if not len(kept):
        raise OffkilterError("All rows are identical. Fit on rows that show normal variation.")
    return kept, mean[kept], spread[kept]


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
