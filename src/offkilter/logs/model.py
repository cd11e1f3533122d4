"""The fitted stages of a log."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.charts import Charts
from offkilter.logs.cycles import fit_cycles, without_cycles
from offkilter.logs.freezes import Freezes
from offkilter.logs.levels import Levels
from offkilter.logs.order import Ordered, put_in_order
from offkilter.logs.rows import Pace, Past, Sequenced, Signal
from offkilter.logs.smoothing import Smoothing
from offkilter.stored import Stored
from offkilter.tables.clock import Clock, Stamps

_TRUSTED_SURPRISAL = 7.0  # further evidence counts less and less, as it does for single rows
_FEWEST_ROWS = 20
_PRIOR_ROWS = 3


class Log(Stored, tag="log"):
    """The method's own model sees the rows of `sequence`. The rest is evidence from their order."""

    clock: Clock
    n_numbers: int
    levels: Levels
    freezes: Freezes
    charts: Charts | None = None
    smoothing: Smoothing | None = None
    streams: Streams | None = None

    @classmethod
    def fit(
        cls, clock: Clock, stamps: Stamps, numbers: Floats, written: Floats | None = None
    ) -> Log:
        """`written` are the numbers before context changed them. Only those can freeze."""
        if not numbers.size:
            return cls.plain(clock, 0)
        nothing = np.full(numbers.shape[1], np.nan)
        ordered = put_in_order(stamps.instants, numbers, clock.step, np.nan, nothing)
        x = _without_gross_values(numbers[ordered.order])
        z = x.clip(*np.nanquantile(x, [0.01, 0.99], axis=0))
        z, local = (z - np.nanmean(z, axis=0)) / np.nanstd(z, axis=0), stamps.local[ordered.order]
        dated = ~np.isnan(local)
        left = without_cycles(z, local, fit_cycles(z[dated], local[dated], clock))[0]
        freezes = Freezes.fit(x if written is None else written[ordered.order], ordered)
        return cls(clock, x.shape[1], Levels.fit(x, left, ordered), freezes)

    @classmethod
    def plain(cls, clock: Clock, n_numbers: int) -> Log:
        """It only puts the rows in order."""
        columns, none = np.empty(0, np.intp), np.empty(0)
        levels = Levels(columns, np.empty(0, bool), none, none, none, none, none)
        return cls(clock, n_numbers, levels, Freezes(columns, none, none, none))

    def start(self) -> Past:
        lags, ewmas = self.charts.start() if self.charts else (np.zeros((0, 0)), np.zeros((0, 0)))
        undated = () if self.clock.is_dated or not self.charts else self.charts.cycles
        return Past(
            instant=np.array([np.nan, 0]),
            row=np.full(self.n_numbers, np.nan),
            levels=self.levels.start(),
            lags=lags,
            ewmas=ewmas,
            freezes=self.freezes.start(),
            misfits=np.zeros(len(undated[0].means) if undated else 0),
            averages=np.zeros(self.n_numbers),
            streams=[log.start() for log in self.streams.logs] if self.streams else [],
        )

    @property
    def pace(self) -> Pace:
        return Pace(self.clock.step, len(self.streams.logs) - 1 if self.streams else 1)

    def of_row(self, rows: Sequenced, at: int) -> Log:
        return (
            self
            if self.streams is None or rows.streams is None
            else self.streams.logs[rows.streams[at]]
        )

    def sequence(self, stamps: Stamps, numbers: Floats, codes: Ints, past: Past) -> Sequenced:
        if self.streams is not None:
            return self.streams.sequence(stamps, numbers, codes, past)
        ordered = put_in_order(stamps.instants, numbers, self.clock.step, past.instant[0], past.row)
        given, instants = numbers.take(ordered.order, axis=0), stamps.instants[ordered.order]
        if len(latest := np.flatnonzero(instants == ordered.last)):
            past.row = given[latest[-1]].copy()
        past.instant = np.array([ordered.last, past.instant[1] + len(given)])
        changed = given
        if len(columns := self.levels.columns):
            changed, own = given.copy(), given.take(columns, axis=1)
            changed[:, columns] = self.levels.changes(own, ordered, past.levels)
        if self.smoothing is not None:
            changed = self.smoothing.apply(given, ordered.links, past.averages)
        return Sequenced(ordered, Stamps(instants, stamps.local[ordered.order]), given, changed)

    def signal(self, filled: Floats, rows: Sequenced, past: Past) -> Signal:
        """`filled` are the sequenced numbers without blanks."""
        signal = self.charts.signal(filled, rows, past) if self.charts else Signal.none(len(filled))
        self.freezes.add_to(signal, rows, past)
        beyond = np.maximum(signal.surprisals - _TRUSTED_SURPRISAL, 0)
        return signal._replace(surprisals=signal.surprisals - beyond + 3 * np.log1p(beyond / 3))


class Streams(Stored, tag="log-streams"):
    """A log of several tags or machines, each with its own normal and its own past. The method's
    model sees them in their own standard deviations. The last is for a blank or unseen level."""

    category: Annotated[Ints, "1 < C"]
    logs: tuple[Log, ...]
    means: Annotated[Floats, "n P"]
    scales: Annotated[Floats, "n P"]

    @classmethod
    def fit(
        cls,
        clock: Clock,
        stamps: Stamps,
        numbers: Floats,
        codes: Ints,
        category: int,
        n_levels: int,
        written: Floats | None = None,
    ) -> Streams:
        logs, (means, scales) = [], np.full((2, n_levels + 1, numbers.shape[1]), np.nan)
        for level in range(n_levels + 1):
            own = np.flatnonzero(codes[:, category] == level)
            times = Stamps(stamps.instants[own], stamps.local[own])
            steps = np.diff(np.unique(times.instants))
            if len(steps := steps[steps > 0]) >= _FEWEST_ROWS:
                own_clock = replace(clock, step=float(np.median(steps)))
                log = Log.fit(
                    own_clock, times, numbers[own], None if written is None else written[own]
                )
            else:
                log = Log.plain(clock, numbers.shape[1])
            if len(own):
                x = log.sequence(times, numbers[own], codes[own], log.start()).numbers
                means[level], scales[level] = _mean_and_spread(_without_gross_values(x))
            logs.append(log)
        # A group with too few rows to show a spread borrows the others'.
        counts = np.bincount(codes[:, category] % (n_levels + 1), minlength=n_levels + 1)
        if (known := counts >= _FEWEST_ROWS).any():
            is_new = (counts > 0) & (counts < 2 * _PRIOR_ROWS)
            scales[is_new] = np.fmax(scales[is_new], np.nanmedian(scales[known], axis=0))
        return cls(np.array([category]), tuple(logs), means, scales)

    def sequence(self, stamps: Stamps, numbers: Floats, codes: Ints, past: Past) -> Sequenced:
        levels = codes[:, self.category[0]] % len(self.logs)
        order = np.argsort(stamps.instants, kind="stable")
        levels, (links, steps) = levels[order], (np.zeros(len(order), int), np.zeros(len(order)))
        stamps, given = Stamps(stamps.instants[order], stamps.local[order]), numbers[order]
        changed = given.copy()
        for level, own in by_level(levels):
            times = Stamps(stamps.instants[own], stamps.local[own])
            found = self.logs[level].sequence(times, given[own], codes, past.streams[level])
            changed[own] = found.numbers
            links[own], steps[own] = found.ordered.links, found.ordered.steps
        past.instant[1] += len(order)
        return Sequenced(Ordered(order, links, steps, np.nan), stamps, given, changed, levels)

    def standardised(self, rows: Sequenced) -> Floats:
        """A value of a level that has no normal counts as usual, since the level itself is new."""
        z = (rows.numbers - self.means[rows.streams]) / self.scales[rows.streams]
        return np.where(np.isnan(z) & np.isfinite(rows.numbers), 0, z)


def by_level(levels: Ints) -> Iterator[tuple[int, Ints]]:
    """Each level that occurs, with its rows in their order."""
    order = np.argsort(levels, kind="stable")
    found, starts = np.unique(levels[order], return_index=True)
    return zip(found.tolist(), np.split(order, starts[1:]), strict=False)


def _without_gross_values(x: Floats) -> Floats:
    """The rows are screened only later, once slow columns have become changes."""
    x = np.where(np.isfinite(x), x, np.nan)
    low, high = np.nanquantile(x, [0.1, 0.9], axis=0) if x.size else (0, 0)
    return np.where(
        abs(x - (low + high) / 2) <= np.where(high > low, 5 * (high - low), np.inf), x, np.nan
    )


def _mean_and_spread(x: Floats) -> tuple[Floats, Floats]:
    """Few rows leave the spread in doubt, so it is widened."""
    mean, spread = np.nanmean(x, axis=0), np.nanstd(x, axis=0) * (1 + _PRIOR_ROWS / len(x))
    return mean, np.where(spread > 0, spread, 1e-6 * abs(mean) + 1e-12)
