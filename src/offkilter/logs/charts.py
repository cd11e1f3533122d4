"""Control charts of a log's prediction errors: their mean and size (EWMA), jumps and cycles."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs import residuals
from offkilter.logs.cycles import Cycle, fit_cycles, without_cycles
from offkilter.logs.order import APART, FOLLOWS
from offkilter.logs.residuals import SPIKE
from offkilter.logs.rows import CYCLE, JUMP, SCATTER, SHIFT, Past, Sequenced, Signal
from offkilter.native.compiling import kernel
from offkilter.native.matrices import all_finite
from offkilter.stats.dependence import are_independent, autocorrelation_time, centred
from offkilter.stored import Stored
from offkilter.tables.clock import Clock

_SMOOTHING, _CLIP, _N_STATES = 0.1, 8.0, 7
# A quick average that falls this far below the slow one, in its standard deviations, ends it.
_QUICK, _RELEASE = 0.5, 2.5
# Evidence of 1 is the top 1% of held-out rows. Later rows stray much further than those, so a
# p-value of 1% takes over twice that.
_SURPRISAL = np.array([2.0, 1.8, 2.0, 3.0])
# Independent noise keeps to theory, so its mean can be watched more closely than a slow column's.
_SHIFT_IF_INDEPENDENT, _SHIFT_IF_DEPENDENT = 0.72, 1.15
_MOST_COLUMNS = 256


class Charts(Stored, tag="log-charts"):
    columns: Annotated[Ints, "n < P"]
    means: Annotated[Floats, "n"]
    scales: Annotated[Floats, "n"]
    cycles: tuple[Cycle, ...]  # their columns count among `columns`
    weights: Annotated[Floats, "w n"]
    error_spreads: Annotated[Floats, "n"]
    error_sizes: Annotated[Floats, "n"]
    units: Annotated[Floats, "4 n"]  # of each kind's statistic
    centres: Annotated[Floats, "4"]  # of its largest in a row
    tops: Annotated[Floats, "4"]

    @classmethod
    def fit(cls, x: Floats, rows: Sequenced, clock: Clock, filled: Floats) -> Charts | None:
        """`x` has NaN for blanks and for rows to pass over, and `filled` only for the second."""
        columns = np.flatnonzero(np.nanmax(x, axis=0) > np.nanmin(x, axis=0))[:_MOST_COLUMNS]
        if not len(columns):
            return None
        x, filled = x.take(columns, axis=1), filled.take(columns, axis=1)
        means, scales, links = np.nanmean(x, axis=0), np.nanstd(x, axis=0), rows.ordered.links
        cycles = fit_cycles((x - means) / scales, rows.stamps.local, clock)
        left, spreads = without_cycles((filled - means) / scales, rows.stamps.local, cycles)
        weights, error_spreads, errors = residuals.fit_weights(left, links)
        errors[np.isnan(x)] = np.nan
        sizes = np.nan_to_num(np.nanmean(abs(errors).clip(max=_CLIP), axis=0), nan=0.8)
        unset = np.ones((4, len(columns))), np.zeros(4), np.ones(4)
        charts = cls(columns, means, scales, cycles, weights, error_spreads, sizes, *unset)
        averages = _ewmas(errors, links, sizes, charts.start()[1])[0]
        off_cycle = np.where(np.isnan(x), 0, left / spreads) * charts._in_cycle
        statistics = np.nan_to_num([averages[0], averages[1].clip(0), errors, off_cycle])
        return charts._calibrated(abs(statistics), errors, left)

    def _calibrated(self, statistics: Floats, errors: Floats, left: Floats) -> Charts:
        """`statistics` are of held-out rows: kinds x rows x columns."""
        n, noise = len(errors), np.sqrt(_SMOOTHING / (2 - _SMOOTHING))
        usual, tail = np.sqrt((statistics**2).mean(axis=1)), np.quantile(statistics, 0.998, axis=1)
        units = np.maximum(np.maximum(usual, tail / 3.3), [[noise], [0.6 * noise], [1], [0.01]])
        largest = (statistics / units[:, None]).max(axis=2)
        centres = np.median(largest, axis=1)
        tops = np.maximum(np.quantile(largest, 0.99, axis=1) - centres, 1)
        # The averages hold few independent values, and fewer if the errors themselves are slow.
        tops[:JUMP] *= 1 + 1 / np.sqrt(n * _SMOOTHING)
        units[:JUMP] *= 1 + 20 * autocorrelation_time(centred(errors)) / n
        is_independent = are_independent(centred(left))
        units[SHIFT] *= np.where(is_independent, _SHIFT_IF_INDEPENDENT, _SHIFT_IF_DEPENDENT)
        return replace(self, units=units, centres=centres, tops=tops)

    def start(self) -> tuple[Floats, Floats]:
        width = len(self.columns)
        return np.zeros((residuals.N_STATES, max(width, 2))), np.zeros((_N_STATES, width))

    @cached_property
    def _in_cycle(self) -> Floats:
        columns = [j for cycle in self.cycles for j in cycle.columns]
        return np.isin(np.arange(len(self.columns)), columns).astype(float)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        factors = 1 / self.units
        factors[CYCLE] *= self._in_cycle
        return factors, self.centres, _SURPRISAL / self.tops

    def signal(self, filled: Floats, rows: Sequenced, past: Past) -> Signal:
        left, links = (
            (filled.take(self.columns, axis=1) - self.means) / self.scales,
            rows.ordered.links,
        )
        off_cycle, spreads, known = left, None, left
        if self.cycles:
            local = rows.stamps.local
            if len(past.misfits):
                local = self.cycles[0].aligned(left, local, past.misfits)
            left, spreads = without_cycles(left, local, self.cycles)
            off_cycle, known = left / spreads, np.where(np.isnan(left), 0, left)
        errors = residuals.prediction_errors(known, links, self.weights, past.lags)
        if not all_finite(rows.numbers):
            is_blank = ~np.isfinite(rows.numbers.take(self.columns, axis=1))
            errors[is_blank], off_cycle[is_blank] = np.nan, np.nan
        averages, ages = _ewmas(errors, links, self.error_sizes, past.ewmas)
        (kinds, at), (surprisals, own, age) = _strongest(
            averages, ages, errors, off_cycle, *self._terms
        )
        units = self.error_spreads[at]
        if spreads is not None:
            units = np.where(kinds == CYCLE, spreads[np.arange(len(at)), at], units)
        units = units * self.scales[at]
        sizes = np.where(kinds == SCATTER, 1 + own / self.error_sizes[at], own * units)
        usual = np.where(kinds == CYCLE, units * self.units[CYCLE, at], units)
        return Signal(surprisals, kinds, self.columns[at], sizes, usual, age)


@kernel
def _strongest(
    averages: Floats,
    ages: Floats,
    errors: Floats,
    off_cycle: Floats,
    factors: Floats,
    centres: Floats,
    rates: Floats,
) -> tuple[Ints, Floats]:
    """Each row's kind and column, and their surprisal, statistic and age."""
    n, p = errors.shape
    chosen, out = np.zeros((2, n), np.int64), np.zeros((3, n))
    surprisals, columns, statistics = np.zeros(4), np.zeros(4, np.int64), np.zeros(4)
    for i in range(n):
        best = 0
        for kind in range(4):
            largest, at, own = 0.0, 0, 0.0
            for j in range(p):
                if kind < JUMP:
                    value = averages[kind, i, j]
                else:
                    value = errors[i, j] if kind == JUMP else off_cycle[i, j]
                size = (value if kind == SCATTER else abs(value)) * factors[kind, j]
                if size > largest:
                    largest, at, own = size, j, value
            surprisals[kind] = (largest - centres[kind]) * rates[kind]
            columns[kind], statistics[kind] = at, own
            if surprisals[kind] > surprisals[best]:
                best = kind
        out[0, i] = surprisals[best]
        # A lasting shift also makes errors larger, and is the more telling.
        if best == SCATTER and surprisals[SHIFT] > 0.6 * surprisals[SCATTER]:
            best = SHIFT
        chosen[0, i], chosen[1, i], out[1, i] = best, columns[best], statistics[best]
        if best < JUMP:
            out[2, i] = ages[best, i, columns[best]]
    return chosen, out


@kernel
def _ewmas(errors: Floats, links: Ints, sizes: Floats, state: Floats) -> tuple[Floats, Floats]:
    """Of each column's errors, and of their sizes beyond the usual `sizes`: 2 x rows x columns.
    Also for how many rows each has been clear of 0.

    A lone spike does not enter. An average starts again once the latest rows plainly disagree
    with it, so that an alarm ends with its fault.
    """
    n, p = errors.shape
    out, ages = np.zeros((2, n, p)), np.zeros((2, n, p))
    for i in range(n):
        if links[i] == APART:
            continue
        if links[i] != FOLLOWS:
            state[:] = 0
        is_spike = False
        for j in range(p):
            is_spike |= abs(errors[i, j]) > SPIKE
        enters, state[6, 0] = not is_spike or state[6, 0] > 0, is_spike
        for chart in range(2):
            noise = 0.35 if chart else 0.58  # of the quick average
            for j in range(p):
                slow, quick, age = state[chart, j], state[2 + chart, j], state[4 + chart, j]
                if enters:
                    error = min(max(errors[i, j], -_CLIP), _CLIP)
                    value = abs(error) - sizes[j] if chart else error
                    value = value if errors[i, j] == errors[i, j] else 0.0
                    slow += _SMOOTHING * (value - slow)
                    quick += _QUICK * (value - quick)
                    has_ended = (abs(slow - quick) > _RELEASE * noise) & (
                        2 * abs(quick) < abs(slow)
                    )
                    slow = quick / 2 if has_ended else slow
                    age = (age + 1) * (abs(slow) > 0.6 * noise)
                state[chart, j], state[2 + chart, j], state[4 + chart, j] = slow, quick, age
                out[chart, i, j], ages[chart, i, j] = slow, age
    return out, ages
