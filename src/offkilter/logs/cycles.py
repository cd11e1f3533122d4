"""What each column usually does at a time of the day, the week or the year."""

from typing import Annotated

import numpy as np
from scipy import fft

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.native.compiling import kernel
from offkilter.stored import Stored
from offkilter.tables.clock import Clock

_DAY = 86_400.0
# Each with its most bins, the fewest cycles that show it, and its name. Longer ones come first.
_PERIODS = {
    365.2425 * _DAY: (24, 1.9, "year"),
    7 * _DAY: (168, 3, "week"),
    _DAY: (96, 3, "day"),
}
_MOST_LEARNT_BINS, _FEWEST_LEARNT_CYCLES, _SHORTEST_PERIOD, _SHARP = 96, 5, 4, 8.0
_LEAST_GAIN = 0.25  # of the held-out variance
_LEAST_SPREAD = 0.15  # of the overall one
_PRIOR_ROWS = 3


class Cycle(Stored, tag="cycle"):
    period: float
    columns: Annotated[Ints, "n < P"]
    means: Annotated[Floats, "b n"]
    spreads: Annotated[Floats, "b n"]  # as multiples of the overall one

    @property
    def name(self) -> str:
        return _PERIODS[self.period][2] if self.period in _PERIODS else "cycle"

    def aligned(self, z: Floats, local: Floats, misfits: Floats) -> Floats:
        """The times within the cycle of rows whose clock may have started anywhere in it."""
        size, own = len(self.means), np.nan_to_num(z.take(self.columns, axis=1))
        offsets = best_offsets(own, _bins(local, self.period, size), self.means, misfits)
        return local + offsets * self.period / size

    def at(self, local: Floats) -> tuple[Floats, Floats]:
        """NaN for a row without a stamp."""
        bins = _bins(local, self.period, len(self.means))
        return np.where(np.isnan(local)[:, None], np.nan, self.means[bins]), self.spreads[bins]


def fit_cycles(z: Floats, local: Floats, clock: Clock) -> tuple[Cycle, ...]:
    """`z` is centred and in time order. A column follows the year, and the week or else the day,
    where that predicts its held-out rows better. Without dates, the rows must show a period."""
    span, step, folds = (
        np.ptp(local) + clock.step,
        clock.step,
        np.arange(len(z)) * N_FOLDS // len(z),
    )
    if clock.is_dated:
        sizes = {
            period: min(most, round(period / step))
            for period, (most, fewest, _) in _PERIODS.items()
            if span >= fewest * period and period >= 3 * step
        }
        year, week, day = _PERIODS
        rounds = [[year], [day, week]]
    else:
        length = find_period(z)
        sizes = {length * step: min(round(length), _MOST_LEARNT_BINS)} if length else {}
        rounds = [list(sizes)]
    cycles, z = [], z.copy()
    for periods in rounds:
        errors, best = {}, (1 - _LEAST_GAIN) * np.nanmean(z**2, axis=0)
        chosen = np.zeros(z.shape[1])
        for period in (each for each in periods if each in sizes):
            errors[period] = _held_out_errors(
                z, _bins(local, period, sizes[period]), sizes[period], folds
            )
            variance = np.nanmean(errors[period] ** 2, axis=0)
            chosen[variance < best], best = period, np.fmin(best, 0.9 * variance)
        for period in errors:
            if len(columns := np.flatnonzero(chosen == period)):
                bins, squares = _bins(local, period, sizes[period]), errors[period][:, columns] ** 2
                squares = squares / np.maximum(np.nanmean(squares, axis=0), 1e-12)
                sums, counts = _totals(squares, bins, sizes[period])
                # Quiet hours must be plainly so, and never gain from a lucky few rows.
                variances = (sums + _PRIOR_ROWS * 0.1) / (counts + _PRIOR_ROWS * 0.1)
                variances = np.maximum(
                    variances, (np.roll(variances, 1, 0) + np.roll(variances, -1, 0)) / 2
                )
                means = _means(z[:, columns], bins, sizes[period])
                spreads = np.sqrt(variances * (1 + _PRIOR_ROWS / np.maximum(counts, 1)))
                cycles.append(Cycle(period, columns, means, spreads.clip(_LEAST_SPREAD)))
                z[:, columns] -= means[bins]
    return tuple(cycles)


def find_period(z: Floats) -> float | None:
    """In rows: that of the highest peak in the columns' spectrum, if it is sharp."""
    n, x = len(z), np.nan_to_num(z).clip(-4, 4)
    if n < _FEWEST_LEARNT_CYCLES * _SHORTEST_PERIOD:
        return None
    size = fft.next_fast_len(8 * n, real=True)
    power = np.zeros(size // 2 + 1)
    for column in x.T:
        power += abs(fft.rfft((column - column.mean()) * np.hanning(n), size)) ** 2
    lowest = int(_FEWEST_LEARNT_CYCLES * size / n)
    peak = lowest + int(power[lowest : size // _SHORTEST_PERIOD + 1].argmax())
    # A wandering column has its power at low frequencies too, but not in one line.
    reach = max(peak // 2, 24)
    if power[peak] < _SHARP * np.median(power[max(peak - reach, 1) : peak + reach]):
        return None
    length = size / peak
    # Loggers mostly take a round number of rows a cycle, and the spectrum cannot tell so finely.
    for unit in (60, 24, 12, 1):
        if abs((whole := unit * round(length / unit)) - length) <= length**2 / n / 4:
            return float(whole)
    return length


@kernel
def best_offsets(z: Floats, places: Ints, means: Floats, misfits: Floats) -> Ints:
    """For rows without dates: by how many bins the cycle must be turned to fit the rows so far."""
    offsets, n_bins = np.zeros(len(z), np.int64), len(means)
    for i in range(len(z)):
        for offset in range(n_bins):
            usual = means[(places[i] + offset) % n_bins]
            for j in range(z.shape[1]):
                misfits[offset] += min((z[i, j] - usual[j]) ** 2, 4.0)
        offsets[i] = misfits.argmin()
    return offsets


def without_cycles(z: Floats, local: Floats, cycles: tuple[Cycle, ...]) -> tuple[Floats, Floats]:
    """What is left of `z`, and its spread at each row's time as a multiple of the overall one."""
    left, spreads = z.copy(), np.ones(z.shape)
    for cycle in cycles:
        means, spreads[:, cycle.columns] = cycle.at(local)
        left[:, cycle.columns] -= means
    return left, spreads


def _bins(local: Floats, period: float, size: int) -> Ints:
    return (np.nan_to_num(local) % period * size / period + 1e-6).astype(int) % size


def _totals(x: Floats, bins: Ints, size: int) -> tuple[Floats, Floats]:
    def total(values: Floats) -> Floats:
        return np.array([np.bincount(bins, column, size) for column in values.T]).T

    return total(np.nan_to_num(x)), total(1.0 - np.isnan(x))


def _means(x: Floats, bins: Ints, size: int) -> Floats:
    sums, counts = _totals(x, bins, size)
    return np.ascontiguousarray(sums / np.maximum(counts, 1))


def _held_out_errors(z: Floats, bins: Ints, size: int, folds: Ints) -> Floats:
    errors = z.copy()
    for fold in range(N_FOLDS):
        inside = folds == fold
        errors[inside] -= _means(z[~inside], bins[~inside], size)[bins[inside]]
    return errors
