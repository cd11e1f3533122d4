"""Leaving out the training rows that hold a slip, such as 9999, far from all other values."""

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.model.screening import LARGEST_GROUP
from offkilter.model.training import TrainingRows
from offkilter.native.columns import ranges
from offkilter.tables.rows import Block

_GROSS_SPANS = 10.0  # of a column's middle 98%


def without_gross_errors(rows: TrainingRows) -> TrainingRows:
    """A stray 9999 would shrink its column's scale until no real fault showed in it."""
    numbers = rows.sample.numbers
    if _surely_clean(numbers):
        return rows
    ordered = np.sort(numbers.T)
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    columns, trimmed = np.arange(len(ordered)), np.minimum(1 + counts // 100, counts // 3)
    low, high = ordered[columns, trimmed], ordered[columns, counts - 1 - trimmed]
    middle, span = (low + high) / 2, np.where((high > low) & (counts >= 10), high - low, np.inf)
    spans = abs(numbers - middle) / span
    # Where values lead up to the far ones, those are the end of a long tail.
    span[((spans > _GROSS_SPANS / 5) & (spans <= _GROSS_SPANS)).any(axis=0)] = np.inf

    def clean(block: Block) -> Mask:
        return ~(abs(block.numbers - middle) > _GROSS_SPANS * span).any(axis=1)

    if not 1 - LARGEST_GROUP <= clean(rows.sample).mean() < 1:
        return rows
    return rows.only(rows.where(clean))


def _surely_clean(x: Floats) -> bool:
    """Trimming as many values off some of the rows leaves a span no wider than that of all."""
    trimmed = 1 + len(x) // 100
    some = np.sort(x[:: max(1, len(x) // (12 * trimmed))].T)
    if some.shape[1] < 3 * trimmed:
        return False
    last = np.count_nonzero(~np.isnan(some), axis=1) - 1 - trimmed
    spans = some[np.arange(len(some)), last.clip(0)] - some[:, trimmed]
    least, most, _ = ranges(x)
    return bool((most - least <= _GROSS_SPANS * spans).all())
