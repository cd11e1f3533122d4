"""The fitted stages of a log, and the past that they carry from row to row."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs import charts, residuals
from offkilter.logs.cycles import Cycle, fit_cycles, without_cycles
from offkilter.logs.levels import Levels
from offkilter.logs.order import Ordered, put_in_order
from offkilter.logs.smoothing import Smoothing
from offkilter.stats.dependence import are_independent, autocorrelation_time
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.stored import Stored
from offkilter.tables.clock import Clock, Stamps

SHIFT, SCATTER, JUMP, CYCLE, FREEZE = range(5)  # the kinds of evidence
# Evidence of 1 is the top 1% of held-out rows. Later rows stray much further than those, so only
# twice that is given a p-value of 1%.
_SURPRISAL = np.array([2.0, 1.8, 2.0, 2.3])
_TRUSTED_SURPRISAL = 7.0  # further evidence counts less and less, as it does for single rows
# Independent noise keeps to theory, so its mean can be watched more closely than a slow column's.
_SHIFT_IF_INDEPENDENT, _SHIFT_IF_DEPENDENT = 0.72, 1.5
_SHORTEST_FREEZE = 4
_MOST_COLUMNS = 256


@dataclass
class Past:
    """All that a log's next row needs of those before. It has the same size at any length."""

    instant: Floats  # the latest, and how many rows have come
    row: Floats
    levels: Floats
    lags: Floats
    ewmas: Floats
    freezes: Floats
    misfits: Floats  # of each turn of a cycle that has no dates
    averages: Floats


class Sequenced(NamedTuple):
    """A table's rows in time order."""

    ordered: Ordered
    stamps: Stamps
    given: Floats
    numbers: Floats  # with slow columns as changes and meters as rates


class Signal(NamedTuple):
    """Each row's strongest evidence from its past, in time order."""

    surprisals: Floats
    kinds: Ints
    columns: Ints
    sizes: Floats  # in the column's units, or as a ratio for SCATTER
    spreads: Floats  # of a usual error
    ages: Floats  # rows since it began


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
        means, scales, n = np.nanmean(x, axis=0), np.nanstd(x, axis=0), len(x)
        z = (x - means) / scales
        cycles = fit_cycles(z, rows.stamps.local, clock)
        left, spreads = without_cycles((filled - means) / scales, rows.stamps.local, cycles)
        weights, error_spreads, errors = residuals.fit_weights(left, rows.ordered.links)
        errors[np.isnan(x)] = np.nan
        sizes = np.nan_to_num(np.nanmean(abs(errors).clip(max=charts.CLIP), axis=0), nan=0.8)
        ones = np.ones((4, len(columns)))
        own = cls(
            columns,
            means,
            scales,
            cycles,
            weights,
            error_spreads,
            sizes,
            ones,
            *ones[:2, :1].repeat(4, 1),
        )
        statistics = abs(
            own._statistics(
                errors, np.where(np.isnan(x), 0, left / spreads), rows.ordered, own.start()[1]
            )[0]
        )
        lag_noise = np.sqrt(charts.SMOOTHING / (2 - charts.SMOOTHING))
        units = np.maximum(
            np.sqrt((statistics**2).mean(axis=1)), np.quantile(statistics, 0.998, axis=1) / 3.3
        )
        units = np.maximum(units, np.array([[lag_noise], [0.6 * lag_noise], [1], [0.01]]))
        largest = (statistics / units[:, None]).max(axis=2)
        centres = np.median(largest, axis=1)
        tops = np.maximum(np.quantile(largest, 0.99, axis=1) - centres, 1)
        # The averages hold few independent values, and fewer if the errors themselves are slow.
        tops[:2] *= 1 + 1 / np.sqrt(n * charts.SMOOTHING)
        units[:2] *= (
            1 + 20 * autocorrelation_time(np.nan_to_num(errors - np.nanmean(errors, axis=0))) / n
        )
        is_white = are_independent(np.nan_to_num(left - np.nanmean(left, axis=0)))
        units[SHIFT] *= np.where(is_white, _SHIFT_IF_INDEPENDENT, _SHIFT_IF_DEPENDENT)
        return replace(own, units=units, centres=centres, tops=tops)

    def start(self) -> tuple[Floats, Floats]:
        width = len(self.columns)
        return np.zeros((residuals.N_STATES, max(width, 2))), np.zeros(
            (charts.N_EWMA_STATES, width)
        )

    def _statistics(
        self, errors: Floats, left: Floats, ordered: Ordered, state: Floats
    ) -> tuple[Floats, Floats]:
        averages, ages = charts.ewmas(errors, ordered.links, self.error_sizes, state)
        in_cycle = np.zeros(len(self.columns))
        for cycle in self.cycles:
            in_cycle[cycle.columns] = 1
        statistics = (
            averages[0],
            averages[1].clip(0),
            np.nan_to_num(errors),
            np.nan_to_num(left) * in_cycle,
        )
        return np.array(statistics), ages

    def signal(self, filled: Floats, rows: Sequenced, past: Past) -> Signal:
        z = (filled.take(self.columns, axis=1) - self.means) / self.scales
        local = rows.stamps.local
        if len(past.misfits):
            local = self.cycles[0].aligned(z, local, past.misfits)
        left, spreads = without_cycles(z, local, self.cycles)
        left, is_blank = left / spreads, ~np.isfinite(rows.numbers.take(self.columns, axis=1))
        errors = residuals.prediction_errors(
            np.nan_to_num(left * spreads), rows.ordered.links, self.weights, past.lags
        )
        errors[is_blank], left[is_blank] = np.nan, np.nan
        statistics, ages = self._statistics(errors, left, rows.ordered, past.ewmas)
        relative, every = abs(statistics) / self.units[:, None], np.arange(len(z))
        surprisals = (relative.max(axis=2).T - self.centres) / self.tops * _SURPRISAL
        kinds = surprisals.argmax(axis=1)
        # A lasting shift also makes errors larger, and is the more telling.
        kinds[(kinds == SCATTER) & (surprisals[:, SHIFT] > 0.6 * surprisals[:, SCATTER])] = SHIFT
        at = relative[kinds, every].argmax(axis=1)
        unit = (
            self.scales[at]
            * spreads[every, at]
            * np.where(kinds == CYCLE, 1, self.error_spreads[at])
        )
        own = statistics[kinds, every, at]
        sizes = np.where(kinds == SCATTER, 1 + own / self.error_sizes[at], own * unit)
        age = np.where(kinds < JUMP, ages[kinds.clip(max=1), every, at], 0)
        return Signal(
            surprisals.max(axis=1),
            kinds,
            self.columns[at],
            sizes,
            unit * np.where(kinds == CYCLE, self.units[CYCLE, at], 1),
            age,
        )


class Freezes(Stored, tag="log-freezes"):
    """How long each measurement may stay at one value."""

    columns: Annotated[Ints, "k < P"]
    longest: Annotated[Floats, "k"]
    coarse: Annotated[Floats, "k"]  # a resolution at which values would repeat by rounding alone
    per_row: Annotated[Floats, "k"]  # the surprisal of staying for one more row

    @classmethod
    def fit(cls, x: Floats, ordered: Ordered) -> Freezes:
        columns = np.flatnonzero(count_values(x) >= FEW_VALUES)
        own = x.take(columns, axis=1)
        state = np.full((charts.N_FREEZE_STATES, len(columns)), np.nan)
        longest = charts.freezes(own, ordered.links, np.full(len(columns), 10.0), state).max(axis=0)
        steps = abs(np.diff(own, axis=0))
        usual = np.nanmedian(np.where(steps > 0, steps, np.nan), axis=0)
        coarse = np.nan_to_num(np.maximum(usual / 2, 2 * state[2]), nan=10.0)
        return cls(columns, longest, coarse, np.log(len(x)) / longest / 2)

    def add_to(self, signal: Signal, rows: Sequenced, past: Past) -> None:
        if not len(self.columns):
            return
        own = rows.given.take(self.columns, axis=1)
        lengths = charts.freezes(own, rows.ordered.links, self.coarse, past.freezes)
        surprisals = (
            (lengths - 1)
            * self.per_row
            * (lengths >= np.maximum(3 * self.longest, _SHORTEST_FREEZE))
        )
        # A frozen sensor explains whatever else its rows show.
        if len(frozen := np.flatnonzero(surprisals.any(axis=1))):
            at = surprisals[frozen].argmax(axis=1)
            signal.surprisals[frozen] = np.maximum(
                signal.surprisals[frozen], surprisals[frozen, at]
            )
            signal.kinds[frozen], signal.columns[frozen] = FREEZE, self.columns[at]
            signal.ages[frozen] = lengths[frozen, at] - 1


class Log(Stored, tag="log"):
    """The method's own model sees the rows of `sequence`. The rest is evidence from their order."""

    clock: Clock
    n_numbers: int
    levels: Levels
    freezes: Freezes
    charts: Charts | None = None
    smoothing: Smoothing | None = None

    @classmethod
    def fit(cls, clock: Clock, stamps: Stamps, numbers: Floats) -> Log:
        nothing = np.full(numbers.shape[1], np.nan)
        ordered = put_in_order(stamps.instants, numbers, clock.step, np.nan, nothing)
        x = np.where(np.isfinite(numbers), numbers, np.nan)[ordered.order]
        z = x.clip(*np.nanquantile(x, [0.01, 0.99], axis=0))
        z, local = (z - np.nanmean(z, axis=0)) / np.nanstd(z, axis=0), stamps.local[ordered.order]
        dated = ~np.isnan(local)
        left = without_cycles(z, local, fit_cycles(z[dated], local[dated], clock))[0]
        return cls(clock, x.shape[1], Levels.fit(x, left, ordered), Freezes.fit(x, ordered))

    @classmethod
    def plain(cls, clock: Clock, n_numbers: int) -> Log:
        """It only puts the rows in order."""
        columns, none = np.empty(0, np.intp), np.empty(0)
        levels = Levels(columns, np.empty(0, bool), none, none, none, none, none)
        return cls(clock, n_numbers, levels, Freezes(columns, none, none, none))

    def start(self) -> Past:
        lags, ewmas = self.charts.start() if self.charts else (np.zeros((0, 0)), np.zeros((0, 0)))
        frozen = np.full((charts.N_FREEZE_STATES, len(self.freezes.columns)), np.nan)
        row = np.full(self.n_numbers, np.nan)
        undated = () if self.clock.is_dated or not self.charts else self.charts.cycles
        misfits = np.zeros(len(undated[0].means) if undated else 0)
        return Past(
            np.array([np.nan, 0]),
            row,
            self.levels.start(),
            lags,
            ewmas,
            frozen,
            misfits,
            np.zeros(self.n_numbers),
        )

    def sequence(self, stamps: Stamps, numbers: Floats, past: Past) -> Sequenced:
        ordered = put_in_order(stamps.instants, numbers, self.clock.step, past.instant[0], past.row)
        given, instants = numbers.take(ordered.order, axis=0), stamps.instants[ordered.order]
        if len(latest := np.flatnonzero(instants == ordered.last)):
            past.row = given[latest[-1]].copy()
        past.instant = np.array([ordered.last, past.instant[1] + len(given)])
        changed = given
        if len(columns := self.levels.columns):
            changed = given.copy()
            changed[:, columns] = self.levels.changes(
                given.take(columns, axis=1), ordered, past.levels
            )
        if self.smoothing is not None:
            changed = self.smoothing.apply(given, ordered.links, past.averages)
        return Sequenced(ordered, Stamps(instants, stamps.local[ordered.order]), given, changed)

    def signal(self, filled: Floats, rows: Sequenced, past: Past) -> Signal:
        """`filled` are the sequenced numbers without blanks."""
        if self.charts is None:
            zeros, codes = np.zeros((4, len(filled))), np.zeros((2, len(filled)), int)
            signal = Signal(zeros[0], codes[0], codes[1], zeros[1], zeros[2], zeros[3])
        else:
            signal = self.charts.signal(filled, rows, past)
        self.freezes.add_to(signal, rows, past)
        beyond = np.maximum(signal.surprisals - _TRUSTED_SURPRISAL, 0)
        return signal._replace(surprisals=signal.surprisals - beyond + 3 * np.log1p(beyond / 3))
