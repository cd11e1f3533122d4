"""Numbers that go round: 359 degrees lies beside 1."""

from dataclasses import replace

import numpy as np

from offkilter.arrays import Floats, Mask
from offkilter.tables.column import Column

DEGREES = 360.0
_N_SECTORS = 12
_FEWEST_VALUES = 20
_PILE = 0.05  # of the values


def look_like_degrees(x: Floats) -> Mask:
    """Columns within 0 to 360 that pile up at both ends."""
    low, high = np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)
    found = (low >= 0) & (low < 10) & (high > DEGREES - 10) & (high <= DEGREES)
    for j in np.flatnonzero(found):
        counts = _by_sector(x[:, j], DEGREES)
        least = max(_PILE * counts.sum(), 2 * counts[3:-3].mean(), 3)
        is_measured = len(np.unique(x[:, j])) >= _FEWEST_VALUES
        # Piles that merely lie near the ends, as of a machine on and off, do not meet there.
        ends = (
            ((x[:, j] > 0) & (x[:, j] < 5)).sum(),
            ((x[:, j] > DEGREES - 5) & (x[:, j] < DEGREES)).sum(),
        )
        is_capped = (x[:, j] == DEGREES).sum() > 0.3 * counts[-1]
        meet = (
            min(ends) >= max(0.05 * min(counts[0], counts[-1]), 0.2 * max(ends)) and not is_capped
        )
        found[j] = is_measured and meet and min(counts[0], counts[-1]) >= least
    return found


def as_angle(column: Column, values: Floats, period: float) -> Column:
    """The circle is cut where the values are thinnest."""
    counts = _by_sector(values % period, period)
    middles, cuts = np.arange(_N_SECTORS) + 0.5, np.arange(_N_SECTORS)[:, None]
    nearness = np.exp(4 * np.cos(2 * np.pi * (middles - cuts) / _N_SECTORS))
    start = float((nearness @ counts).argmin()) * period / _N_SECTORS
    is_signed = bool((values < 0).any())
    return replace(column, period=period, start=start - period * is_signed)


def unwrapped(values: np.ndarray, column: Column) -> Floats:
    """A value that is no angle at all, such as 9999, stays as far out as it is."""
    turns = np.floor((values - column.start) / column.period)
    return values - column.period * np.where(
        (values >= -column.period / 2) & (values <= column.period), turns, 0
    )


def wrapped(values: Floats | float, column: Column) -> Floats:
    """As the table writes them: from 0, or from minus half a turn."""
    least = -column.period / 2 if column.start < 0 else 0.0
    is_angle = (values >= column.start) & (values <= column.start + column.period)
    return np.where(is_angle, (values - least) % column.period + least, values)[()]


def _by_sector(values: Floats, period: float) -> Floats:
    return np.histogram(values[np.isfinite(values)], _N_SECTORS, (0, period))[0].astype(float)
