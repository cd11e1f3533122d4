"""Finding the values of one column that stand apart: beyond a gap, or in a stretch of the file."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.screening.bulk import LARGEST_GROUP
from offkilter.stats.values import FEW_VALUES

_FEWEST_ROWS = 8
_QUICK_ROWS = 256
_LEAST_TAIL_INDEX = 0.15  # about that of a normal tail
_NORMAL_REACH, _CLEARLY_NORMAL = 4.5, 4.0  # standard deviations
# A gap is the ratio of the distances from the median on its two sides, with its chance in the tail.
_WIDE, _WIDE_CHANCE = 3.0, 1e-3
_NARROW, _NARROW_CHANCE = 1.8, 1e-6
_WIDE_AMONG_SETTINGS = 10.0
_SHORTEST_STRETCH, _STRETCH_LEVEL = 5, 3.0


class Core(NamedTuple):
    """A column's ordinary values. Those outside `fences` are far."""

    values: Floats  # sorted
    fences: tuple[float, float]

    @property
    def centre(self) -> float:
        return float(self.values[len(self.values) // 2])

    @property
    def is_normal(self) -> bool:
        """True if it has no long tail, which far values might belong to."""
        reach = max(self.values[-1] - self.centre, self.centre - self.values[0])
        return bool(reach <= _NORMAL_REACH * _quartile_spread(self.values))


def suspect_columns(sample: Floats, ranges: tuple[Floats, Floats], n_rows: int) -> Ints:
    """A quick look for the columns that reach further than normal data does."""
    if len(sample) < _FEWEST_ROWS:
        return np.empty(0, np.intp)
    some = np.sort(sample[:: max(1, len(sample) // _QUICK_ROWS)].T)
    last = np.count_nonzero(~np.isnan(some), axis=1) - 1
    low, centre, high = (some[np.arange(len(some)), last * k // 4] for k in (1, 2, 3))
    reach = np.maximum(ranges[1] - centre, centre - ranges[0])
    return np.flatnonzero(~(reach <= (np.sqrt(2 * np.log(n_rows)) + 1.3) * (high - low) / 1.349))


def find_core(column: Floats, growth: float) -> Core | None:
    """`column` is a sample of a table `growth` times as long, whose tails reach further."""
    ordered = np.sort(column)
    ordered = ordered[: np.count_nonzero(~np.isnan(ordered))]
    n = len(ordered)
    if n < _FEWEST_ROWS:
        return None
    centre = ordered[n // 2]
    above, below = ordered[: n // 2 : -1] - centre, centre - ordered[: n // 2]
    fences = centre - _fence(below, ordered, growth), centre + _fence(above, ordered, growth)
    return Core(ordered[slice(*np.searchsorted(ordered, fences))], fences)


def _fence(distances: Floats, ordered: Floats, growth: float) -> float:
    """The middle of the innermost gap in one tail, whose `distances` fall.

    In a power-law tail the k-th step down the log distances is exponential with mean index / k.
    Hill's estimate of the index from the next m steps makes that a Pareto distribution.
    """
    n = len(ordered)
    most, m = max(1, int(LARGEST_GROUP * n)), min(max(n // 10, 10), 50)
    spread = _quartile_spread(ordered)
    # A side without a tail of its own, as below a count's 0, is measured by the other.
    least = spread or ordered[-1 - most] - ordered[most] or _least_step(ordered, most)
    top = np.maximum(distances[: most + m + 1], least)
    if not least > 0:
        return np.inf

    def tail_index(k: int) -> float:
        following = np.log(top[k : k + m + 1])
        return max(float(following.mean() - following[-1]), _LEAST_TAIL_INDEX)

    ratios = top[:most] / top[1 : most + 1]
    for k in np.flatnonzero(ratios >= _NARROW)[::-1] + 1:
        ratio, far, edge = ratios[k - 1], top[k - 1], top[k]
        rest = ordered[k : n - k]
        chance = (1 + k * np.log(ratio) / (m * tail_index(k))) ** -m
        if np.count_nonzero(np.diff(rest)) + 1 < min(FEW_VALUES, len(rest) // 2):
            is_gap = ratio >= _WIDE_AMONG_SETTINGS
        elif ratio >= _WIDE:
            is_gap = chance < _WIDE_CHANCE or edge <= _CLEARLY_NORMAL * spread
            is_gap |= k > 1 and edge <= _NORMAL_REACH * rest.std()
        else:
            is_gap = chance < _NARROW_CHANCE
        if is_gap and far >= (5 + 120 / n) * rest.std():
            return float(min((far + edge) / 2, edge * _WIDE * growth ** tail_index(k)))
    if growth == 1:
        return np.inf
    return float(top[0] * max((growth / _WIDE_CHANCE) ** tail_index(0), _WIDE_AMONG_SETTINGS))


def _quartile_spread(ordered: Floats) -> float:
    last = len(ordered) - 1
    return float(ordered[last - last // 4] - ordered[last // 4]) / 1.349


def _least_step(ordered: Floats, most: int) -> float:
    """In a column that nearly always has one value, the way to the nearest other, if there are
    two others. With one, it is a flag."""
    distances = np.unique(abs(ordered - ordered[most]))
    return float(distances[1]) if 2 < len(distances) <= 3 else 0.0


class Stretch(NamedTuple):
    first: int
    last: int
    level: float  # halfway between its values and the others


def find_stretch(column: Floats, core: Core) -> Stretch | None:
    """The one short run of rows that jumps to values which the others hardly reach, and back."""
    spread = _quartile_spread(core.values)
    if not spread > 0:
        return None
    z = np.nan_to_num((column - core.centre) / spread)
    z[(column < core.fences[0]) | (column > core.fences[1])] = 0
    for side in (z, -z):
        out = side > _STRETCH_LEVEL
        if not (out[3:] & out[2:-1] & out[1:-2] & out[:-3]).any():
            continue
        # The run with the largest sum, in which no one row may count for much.
        sums = np.append(0, np.cumsum((side - _STRETCH_LEVEL).clip(-3, 3)))
        stop = int((sums - np.minimum.accumulate(sums)).argmax())
        start = int(sums[:stop].argmin())
        if (level := _level_if_apart(side, start, stop)) is not None:
            return Stretch(start, stop - 1, core.centre + spread * (level if side is z else -level))
    return None


def _level_if_apart(z: Floats, start: int, stop: int) -> float | None:
    inside, others = z[start:stop], np.append(z[:start], z[stop:])
    if not _SHORTEST_STRETCH <= len(inside) <= LARGEST_GROUP * len(z):
        return None
    height = float(np.median(inside))
    if np.count_nonzero(others > height - 1) > len(inside) // 10:
        return None
    # A slow swing, or the end of a sorted column, gets there in ordinary steps.
    usual = np.quantile(abs(others[3:] - others[:-3]), 0.9)
    for outer, inner in ((z[max(start - 3, 0) : start], inside[:3]), (z[stop:][:3], inside[-3:])):
        if len(outer) and np.median(inner) - np.median(outer) < max(height / 2, usual):
            return None
    return height / 2
