"""Numbers as levels: a few bins for the usual range, and a cost for the distance beyond it."""

from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.native.compiling import kernel
from offkilter.preprocessing.transform import Transform
from offkilter.stats.rounding import has_moved
from offkilter.tables.rows import Block

_MOST_BINS = 10
_TAIL_SHARE = 0.025
# The tail's unit, as a share of the usual range. For normal data it is half a standard deviation.
_TAIL_UNIT = 1 / 8
_TAIL_KNEE = 8.0
# Edges stand a little off round positions, where rounding would decide a value's side.
_NUDGE = 1e-4


class Bins(Transform, tag="bins"):
    """Each number becomes a level and a tail cost. Fields have an entry for each column."""

    edges: Annotated[Floats, "P k"]  # padded with infinity
    low: Annotated[Floats, "P"]
    high: Annotated[Floats, "P"]
    continuous: Mask  # false where each value has a bin of its own

    @classmethod
    def fit(cls, numbers: Floats, n_rows: int, even_counts: bool) -> Bins:
        """As many bins as suit a table of `n_rows`, with even counts or else even widths."""
        columns = [_bin_column(each[~np.isnan(each)], n_rows, even_counts) for each in numbers.T]
        most = max((len(column.edges) for column in columns), default=0)
        edges = np.full((len(columns), most), np.inf)
        for index, column in enumerate(columns):
            edges[index, : len(column.edges)] = column.edges
        ranges = np.reshape([(column.low, column.high) for column in columns], (-1, 2))
        continuous = np.array([column.continuous for column in columns], bool)
        return cls(edges, ranges[:, 0].copy(), ranges[:, 1].copy(), continuous)

    @property
    def n_levels(self) -> Ints:
        return np.isfinite(self.edges).sum(axis=1) + 1

    def apply(self, block: Block) -> Block:
        return Block(self.tail_costs(block.numbers), self.all_codes(block))

    def blame_inputs(self, blame: Floats) -> Floats:
        costs, levels = np.split(blame, [len(self.low)], axis=1)
        return levels + np.pad(costs, ((0, 0), (0, levels.shape[1] - len(self.low))))

    def all_codes(self, block: Block) -> Ints:
        return np.hstack([self.codes(block.numbers), block.codes])

    def codes(self, numbers: Floats) -> Ints:
        codes = np.empty(numbers.shape, np.int32)
        if not codes.size:  # a table of categories need not wait for a compilation
            return codes
        _count_edges_below(numbers, self.edges, codes)
        # Any other value in a column that had only one is an unseen level.
        constant = np.flatnonzero(self.low == self.high)
        codes[:, constant] += has_moved(numbers[:, constant], self.low[constant])
        return codes

    def tail_costs(self, numbers: Floats) -> Floats:
        """What each cell adds to -ln p for lying outside the usual range. It has no ceiling.

        It starts as an exponential tail, then slows so that a skewed column cannot drown the rest.
        """
        unit = np.where(self.high > self.low, _TAIL_UNIT * (self.high - self.low), np.inf)
        costs = np.empty(numbers.shape)
        if costs.size:
            _tail_costs(numbers, self.low, self.high, unit, _TAIL_KNEE, costs)
        return costs


class _ColumnBins(NamedTuple):
    edges: Floats
    low: float
    high: float
    continuous: bool = True


def _bin_column(values: Floats, n_rows: int, even_counts: bool) -> _ColumnBins:
    values = np.sort(values) if len(values) else np.zeros(1)
    n = len(values)
    n_bins = min(_MOST_BINS, max(2, round(n_rows ** (1 / 3))))
    distinct, counts = np.unique(values, return_counts=True)
    gaps = distinct[:-1] + (0.5 + _NUDGE) * np.diff(distinct)
    if len(distinct) <= max(2, min(_MOST_BINS, n_rows // 4)):
        return _ColumnBins(gaps, values[0], values[-1], continuous=False)

    # A range that rested on the last one or two values would be mostly chance.
    outside = max(int(_TAIL_SHARE * n), min(n // 8, 6))
    low, high = values[outside], values[-1 - outside]
    if low == high:
        low, high = values[0], values[-1]
    # A value that would fill a bin by itself, such as 0 among amounts, gets one.
    heavy = counts * n_bins > max(n, n_bins)
    cuts = heavy[:-1] | heavy[1:]
    if even_counts:
        cuts |= np.diff(n_bins * (2 * np.cumsum(counts) - counts) // (2 * n)) > 0
        return _ColumnBins(gaps[cuts], low, high)
    steps = low + (high - low) * (np.arange(1, n_bins) + _NUDGE) / n_bins
    return _ColumnBins(np.union1d(steps, gaps[cuts]), low, high)


@kernel
def _count_edges_below(x: Floats, edges: Floats, codes: Ints) -> None:
    """`edges` has a line for each column. A blank gets -1."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            value = x[i, j]
            code = -int(value != value)
            for k in range(edges.shape[1]):
                code += value > edges[j, k]
            codes[i, j] = code


@kernel
def _tail_costs(
    x: Floats, low: Floats, high: Floats, unit: Floats, knee: float, costs: Floats
) -> None:
    """It starts as the distance in units, and goes over to its root at about `knee` units."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            under, over = low[j] - x[i, j], x[i, j] - high[j]
            beyond = (under if under > over else over) / unit[j]
            distance = (beyond if beyond < 1e300 else 1e300) if beyond > 0 else 0.0
            costs[i, j] = knee * (np.sqrt(1 + 2 * distance / knee) - 1)
