"""Leaving out the training rows that hold a slip, such as 9999, far from all other values."""

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.detectors.parts.screening import LARGEST_GROUP
from offkilter.kernels.columns import ranges
from offkilter.normal.training import TrainingRows
from offkilter.tables.rows import Block

_WILD_SPANS = 10.0  # of a column's middle 98%


def without_wild_cells(rows: TrainingRows) -> TrainingRows:
    """A stray 9999 would shrink its column's scale until no real fault showed in it."""
    numbers = rows.sample.numbers
    if _surely_tame(numbers):
        return rows
    ordered = np.sort(numbers.T)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    columns, trimmed = np.arange(len(ordered)), np.minimum(1 + counts // 100, counts // 3)
    low, high = ordered[columns, trimmed], ordered[columns, counts - 1 - trimmed]
    middle, span = (low + high) / 2, np.where((high > low) & (counts >= 10), high - low, np.inf)
    spans = abs(numbers - middle) / span
    # Where values lead up to the far ones, those are the end of a long tail.
    span[((spans > _WILD_SPANS / 5) & (spans <= _WILD_SPANS)).any(axis=0)] = np.inf

    def tame(block: Block) -> Mask:
        return ~(abs(block.numbers - middle) > _WILD_SPANS * span).any(axis=1)

    if not 1 - LARGEST_GROUP <= tame(rows.sample).mean() < 1:
        return rows
    return rows.only(rows.where(tame))


def _surely_tame(x: Floats) -> bool:
    """Trimming as many values off some of the rows leaves a span no wider than that of all."""
    trimmed = 1 + len(x) // 100
    some = np.sort(x[:: max(1, len(x) // (12 * trimmed))].T)
    if some.shape[1] < 3 * trimmed:
        return False
    last = np.count_nonzero(~np.isnan(some), axis=1) - 1 - trimmed
    spans = some[np.arange(len(some)), last.clip(0)] - some[:, trimmed]
    least, most, _ = ranges(x)
    return bool((most - least <= _WILD_SPANS * spans).all())
