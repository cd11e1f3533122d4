"""A separate group that is too large to be the odd rows, and still deserves a word."""

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.screening.bulk import LARGEST_GROUP
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.tables.rows import Block
from offkilter.wording import listed, measured

_FEWEST_ROWS = 40
_N_COMPONENTS = 3
# Cut in two, an even spread has its halves 3.5 standard deviations apart.
_LEAST_SEPARATION = 5.0
_MOST_BETWEEN = 0.08  # of the smaller side, in the middle fifth of the way


def describe_separate_group(sample: Block, names: list[str]) -> str:
    """A sentence on the clearest split along a column or a principal component, or ""."""
    columns = np.flatnonzero(count_values(sample.numbers) >= FEW_VALUES)
    x = sample.numbers[:, columns]
    mostly_known = np.isnan(x).mean(axis=0) < LARGEST_GROUP
    columns, x = columns[mostly_known], x[:, mostly_known]
    if len(x) < _FEWEST_ROWS or not len(columns):
        return ""
    z = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0))
    components = z @ np.linalg.eigh(z.T @ z)[1][:, -_N_COMPONENTS:]
    separation, inside = max(map(_split, np.hstack([z, components]).T), key=lambda each: each[0])
    if separation < _LEAST_SEPARATION or _is_a_level(inside, sample):
        return ""
    own, rest = (np.nanmean(x[side], axis=0) for side in (inside, ~inside))
    spread = np.maximum(np.nanstd(x[~inside], axis=0), 0.01 * abs(own - rest))
    sizes = np.nan_to_num(abs(own - rest) / spread)
    told = [
        f"{names[columns[j]]} is about {measured(own[j], spread[j])} "
        f"(others: {measured(rest[j], spread[j])})"
        for j in np.argsort(-sizes)[:3]
        if sizes[j] >= sizes.max() / 2
    ]
    return (
        f"{inside.mean():.0%} of the rows form a separate group, in which {listed(told)}. So many "
        "count as a second normal state, and are not flagged. If they are faults, fit on the "
        "other rows and check these."
    )


def _split(values: Floats) -> tuple[float, Mask]:
    """The best cut in two: how far apart the sides are, or 0 without a gap, and the smaller."""
    ordered, n = np.sort(values), len(values)
    sizes = np.arange(int(LARGEST_GROUP * n) + 1, n - int(LARGEST_GROUP * n))
    sums = np.cumsum(ordered - ordered.mean())[sizes - 1]
    size = sizes[(sums**2 / (sizes * (n - sizes))).argmax()]
    low, high = ordered[:size], ordered[size:]
    way = high.mean() - low.mean()
    between = np.count_nonzero(abs(values - (low.mean() + way / 2)) < way / 10)
    inside = (values < high[0]) == (size < n / 2)
    if between > _MOST_BETWEEN * min(size, n - size) or not high[0] > low[-1]:
        return 0.0, inside
    return float(way / np.sqrt((low.var() + high.var()) / 2 + 1e-12)), inside


def _is_a_level(inside: Mask, sample: Block) -> bool:
    """A category that tells the groups apart makes the split no news."""
    for codes in sample.codes.T + 1:
        counts = np.array(
            [np.bincount(codes[side], minlength=codes.max() + 1) for side in (inside, ~inside)]
        )
        if counts.min(axis=0).sum() < 0.1 * inside.sum() and counts.shape[1] < len(codes) / 5:
            return True
    return False
