"""The units in which rows come: lots, days, or simply one after another."""

from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.stats.dependence import lag_correlations, may_depend
from offkilter.stats.values import count_values
from offkilter.tables.frames import as_text

_MOST_VALUES_OF_A_SETTING = 3


class Units(NamedTuple):
    order: Ints  # of the rows, with like ones side by side
    numbers: Ints | None  # in that order, each row's unit, if units hold several rows


def find_units(keys: list[pl.Series], numbers: Floats) -> Units | None:
    """By the ID or time column in whose order neighbours are most alike. None if the file's own
    order does as well."""
    found = [each for key in keys if may_depend(numbers[(each := _by(key)).order])]
    if not found:
        return None
    z = free_variation(numbers)[0].clip(-3, 3)

    def likeness(order: Ints | slice) -> float:
        return float((lag_correlations(z[order]).clip(0) ** 2).sum())

    # Where two orders do about as well, that with whole units is the safer.
    merits = [likeness(each.order) * (1 if each.numbers is None else 1.25) for each in found]
    return found[np.argmax(merits)] if max(merits) > 1.01 * likeness(slice(None)) else None


def _by(key: pl.Series) -> Units:
    values = key.to_numpy() if key.dtype.is_numeric() else as_text(key).to_list()
    values = np.asarray(values, float if key.dtype.is_numeric() else np.dtypes.StringDType())
    distinct, ranks = np.unique(values, return_inverse=True)
    order = np.argsort(ranks, kind="stable")
    return Units(order, ranks[order] if len(distinct) <= len(ranks) / 1.5 else None)


def free_variation(x: Floats) -> tuple[Floats, Floats]:
    """The columns in standard deviations, and those deviations, less what follows from a setting
    or from a column that the table is sorted by. Blanks are 0."""
    seen = ~np.isnan(x)
    counts = np.maximum(seen.sum(axis=0), 1)
    centred = np.nan_to_num(x - np.nansum(x, axis=0) / counts)
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / counts)
    z = centred / np.where(scale > 0, scale, np.inf)
    steps = np.diff(x, axis=0)
    is_sorted = ~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)
    is_setting = count_values(x) <= _MOST_VALUES_OF_A_SETTING
    if (fixed := (is_sorted | is_setting) & (scale > 0)).any():
        # What follows a sorted column may do so along a curve.
        place = np.linspace(-1, 1, len(x))[:, None] ** np.arange(
            6 if (fixed & ~is_setting).any() else 1
        )
        given = np.hstack([place, z[:, fixed]])
        z -= given @ np.linalg.lstsq(given, z)[0]
        z[:, fixed] = 0
    return z * seen, scale
