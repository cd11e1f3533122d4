"""The preprocessing of methods that work on a complete matrix of numbers."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.model.training import TrainingRows
from offkilter.native import columns
from offkilter.preprocessing.imputation import Imputation
from offkilter.preprocessing.scaling import Scaling
from offkilter.preprocessing.transform import Preprocessing


def fit_features(
    rows: TrainingRows, scale: bool, centre: bool, lend_rows: bool = False
) -> Preprocessing:
    """One-hot slots are centred but never scaled: two levels are then as far apart as two
    values of a standardised number usually are."""
    (kept, mean, spread), one_hot = varying_columns(rows), rows.one_hot
    factor = np.where((kept < one_hot.n_numbers) & scale, 1 / spread, 1.0)
    scaling = Scaling(one_hot.starts[-1], kept, mean if centre else np.zeros(len(kept)), factor)
    if not rows.meets_blanks:
        return Preprocessing((one_hot, scaling))
    imputation = Imputation.fit(rows.expanded, rows.gaussian, lend_rows)
    return Preprocessing((one_hot, imputation, scaling))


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
