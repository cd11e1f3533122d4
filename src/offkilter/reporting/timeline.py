"""The axis along which rows are drawn: their times if they have any, and else their numbers."""

import datetime as dt
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.explain.findings import Findings
from offkilter.reporting.checked import Checked
from offkilter.reporting.scale import multiples, round_step, tick_text
from offkilter.tables.clock import Clock, Stamps, find_clock, offset_text
from offkilter.tables.frames import as_cells

_MINUTE, _HOUR, _DAY, _MONTH = 60, 3600, 86_400, 2_629_746
_STEPS = (
    *(n * unit for unit in (1, _MINUTE) for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 3, 7, 14)),
)
_EPOCH = dt.datetime(1970, 1, 1)
_MOSTLY = 0.9
_FIRST_MONDAY = 4 * _DAY
_CALENDAR = (-6e10, 2.5e11)  # the seconds that a datetime can hold
_ONSET = re.compile(r"(?:(?<=from about )|(?<=rows from ))row (\d+(?:,\d{3})*)")
_STRAY = 10  # times the span of the other stamps


@dataclass(frozen=True)
class Timeline:
    places: Floats  # of each row: seconds on the wall clock, or a count
    clock: Clock  # without columns, the places are row numbers from 1
    zone: str = ""  # of the times, if they state one

    @classmethod
    def of_rows(cls, n_rows: int) -> Timeline:
        return cls(np.arange(1.0, n_rows + 1), Clock())

    @classmethod
    def of(cls, checked: Checked, findings: Findings) -> Timeline:
        log, trace, timed = checked.model.fitted_.log, findings._trace, None
        if log is not None and log.clock.columns and trace is not None:
            stamps = Stamps(*(each[trace.places] for each in trace.rows.stamps))
            timed = cls._of_stamps(log.clock, stamps)
        elif found := _dates(checked):
            timed = cls._of_stamps(*found)
        return timed or cls.of_rows(len(findings.scores))

    @classmethod
    def _of_stamps(cls, clock: Clock, stamps: Stamps) -> Timeline | None:
        """None if most stamps are missing, or a stray one would squeeze the rest together."""
        known = np.flatnonzero(np.isfinite(stamps.local))
        if 2 * len(known) <= len(stamps.local):
            return None
        first, low, high, last = np.quantile(
            stamps.local[known], [0, 0.02, 0.98, 1], method="nearest"
        )
        if last - first > _STRAY * (high - low) or first == last:
            return None
        if clock.is_dated and not _CALENDAR[0] < first < last < _CALENDAR[1]:
            return None
        offsets = np.unique((stamps.local - stamps.instants)[known].round())
        zone = " and ".join(map(offset_text, offsets[:3])) * bool(clock.is_utc or offsets.any())
        return cls(np.interp(np.arange(len(stamps.local)), known, stamps.local[known]), clock, zone)

    @property
    def is_timed(self) -> bool:
        return bool(self.clock.columns)

    @property
    def is_in_order(self) -> bool:
        """Not so for records, such as the lines of an invoice, that share or shuffle times."""
        steps = np.diff(self.places)
        return bool(len(steps) and np.mean(steps > 0) >= _MOSTLY)

    @property
    def title(self) -> str:
        name = " and ".join(self.clock.columns) or "row number"
        return f"{name} ({self.zone})" if self.zone else name

    def take(self, rows: Ints) -> Timeline:
        return replace(self, places=self.places[rows])

    def text(self, row: int) -> str:
        place = float(self.places[row])
        return self.clock.text(place) if self.is_timed else f"row {place:,.0f}"

    def with_times(self, drift: str) -> str:
        """The reason for a drift, with the time of the row from which it counts."""

        def timed(found: re.Match[str]) -> str:
            row = int(found[1].replace(",", "")) - 1
            return f"{self.text(row)} ({found[0]})" if row < len(self.places) else found[0]

        is_sorted = np.all(np.diff(self.places) >= 0) or self.is_in_order
        return _ONSET.sub(timed, drift) if self.is_timed and is_sorted else drift

    def ticks(self, n: int) -> list[tuple[float, str, str]]:
        """At most about `n` round places, each with its label and the day or year that it is in."""
        low, high = float(self.places.min()), float(self.places.max())
        least = (high - low) / n
        if self.clock.is_dated and least > 0:
            return _date_ticks(low, high, least)
        step = max(round_step(least or 1), 0 if self.is_timed else 1)
        places = multiples(step, low, high)
        if not self.is_timed and low == 1:
            places = sorted({1.0, *places})
        return [(place, tick_text(place), "") for place in places]


def duration(seconds: float) -> str:
    """In its two largest units."""
    if seconds < _MINUTE:
        return f"{seconds:.3g} s"
    days, rest = divmod(round(seconds), _DAY)
    counts = {"d": days, "h": rest // _HOUR, "min": rest % _HOUR // _MINUTE, "s": rest % _MINUTE}
    first = next(at for at, count in enumerate(counts.values()) if count)
    return " ".join(f"{n:,} {unit}" for unit, n in list(counts.items())[first : first + 2] if n)


def _dates(checked: Checked) -> tuple[Clock, Stamps] | None:
    """Of a table that is no log: its first column of dates, or a pandas index of them."""
    schema = checked.model.fitted_.schema
    times: dict[str, Any] = {
        column.name: checked.own.columns[column.name]
        for column in schema.columns
        if column.type == "time" and column.name in checked.own
    }
    if not times and checked.names and getattr(checked.names.values.dtype, "kind", "") == "M":
        wall = checked.names.values.tz_localize(None).to_numpy()
        seconds = (wall - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Clock((checked.names.title,), is_dated=True), Stamps(seconds, seconds)
    own = replace(schema, columns=tuple(each for each in schema.columns if each.name in times))
    for name in times:
        with suppress(OffkilterError):  # its times do not differ
            clock = find_clock(name, cells := as_cells(times), own)
            if clock is not None and clock.is_dated:
                return clock, clock.stamps(cells)
    return None


def _date_ticks(low: float, high: float, least: float) -> list[tuple[float, str, str]]:
    if least > _STEPS[-1]:
        wanted = least / _MONTH
        n = next(
            (n for n in (1, 2, 3, 6) if n >= wanted), 12 * int(round_step(max(wanted / 12, 1)))
        )
        first, last = np.array([low, high]).astype("M8[s]").astype("M8[M]").astype(int).tolist()
        starts = np.array(multiples(n, first, last), int).astype("M8[M]").astype("M8[s]")
        places = [place for place in starts.astype(float).tolist() if place >= low]
        spellings = ("%Y", "") if n >= 12 else ("%b", "%Y")
    else:
        step = round_step(least) if least < 0.5 else next(each for each in _STEPS if each >= least)
        shift = _FIRST_MONDAY * (step % (7 * _DAY) == 0)
        places = [place + shift for place in multiples(step, low - shift, high - shift)]
        time = "%H:%M" + ":%S" * (step < _MINUTE) + ".%f" * (step < 1)
        spellings = ("%b %d", "%Y") if step >= _DAY else (time, "%Y-%m-%d")
    moments = [_EPOCH + dt.timedelta(seconds=place) for place in places]
    return [
        (place, moment.strftime(spellings[0])[:12], moment.strftime(spellings[1]))
        for place, moment in zip(places, moments, strict=True)
    ]
