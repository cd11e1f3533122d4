"""The time of each row of a log, from its time column or its place in the table."""

import datetime as dt
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError, warn
from offkilter.stored import Stored
from offkilter.tables.formats import dates
from offkilter.tables.formats.forking import check_threads
from offkilter.tables.frames import Cells
from offkilter.tables.schema import Schema, select
from offkilter.tables.values import as_codes

FEWEST_ROWS = 50
_ORDERS = ("ymd", "dmy", "mdy")
_EVEN_SHARE, _DISTINCT_SHARE = 0.7, 0.9
_MOST_GROUPS = 1000
_YEAR_2001 = 1e9  # in seconds since 1970
_ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::[\d.]+)?)?)(?:Z|([+-])(\d\d):?(\d\d)?)?")
_MANY_TEXTS = 1000  # fewer are read sooner without polars
_SUMMER_TIME = 3600
_EPOCH = dt.datetime(1970, 1, 1)


class Stamps(NamedTuple):
    instants: Floats  # NaN where a row has none
    local: Floats  # as the clock on the wall showed them


class Clock(Stored, tag="clock"):
    """Without columns, the order of the rows is their time."""

    columns: tuple[str, ...] = ()  # a time, or a date and a time of day
    date_order: str | None = None  # of dates that come as text
    is_dated: bool = False  # it counts seconds since 1970, and so knows hours and weekdays
    step: float = 1.0
    is_utc: bool = False  # the training times had lost their offset, so all are taken in UTC
    group: str | None = None  # the column of tags or machines, if each has its own stamps
    offset: float | None = None  # from UTC in seconds, of the latest training row that has one

    def stamps(self, cells: Cells, first_row: float = 0) -> Stamps:
        """A table without the time column has no stamps."""
        if not self.columns:
            places = first_row + np.arange(cells.n_rows, dtype=float)
            return Stamps(places, places)
        if not cells.n_rows or not set(self.columns) <= set(cells.labels):
            return Stamps(*np.full((2, cells.n_rows), np.nan))
        parts = [_seconds(cells.named(name), self.date_order) for name in self.columns]
        instants, local = np.sum(parts, axis=0)
        if self.is_utc:
            return Stamps(instants, instants)
        first = cells.named(self.columns[0])
        if self.offset is not None and _is_utc(first):
            return Stamps(instants, instants + self.offset)
        if self.offset is not None and (own := _offset(first, Stamps(instants, local))) is not None:
            _warn_of_another_zone(self.columns[0], own, self.offset)
        return Stamps(instants, local)

    def text(self, local: float) -> str:
        if np.isnan(local):
            return ""
        if not self.columns:
            return f"row {local + 1:,.0f}"
        if not self.is_dated:
            return f"{local:.12g}"
        moment = _EPOCH + dt.timedelta(seconds=round(local, 3))
        detail = "milliseconds" if self.step < 1 else "seconds" if self.step < 60 else "minutes"
        return moment.isoformat(" ", detail) + " UTC" * self.is_utc


def offset_text(seconds: float) -> str:
    return dt.timezone(dt.timedelta(minutes=round(seconds / 60))).tzname(None)


def _is_utc(column: np.ndarray | pl.Series) -> bool:
    return getattr(column.dtype, "time_zone", None) == "UTC"


def _offset(column: np.ndarray | pl.Series, stamps: Stamps) -> float | None:
    """That of the latest row. None if the times have none."""
    if np.isnan(stamps.instants).all():
        return None
    last = int(np.nanargmax(stamps.instants))
    written = _ISO.fullmatch(str(column[last]))
    has_one = written is not None and written[0] != written[1]
    return float(round(stamps.local[last] - stamps.instants[last])) if has_one else None


def _warn_of_another_zone(name: str, own: float, trained: float) -> None:
    if abs(own - trained) > _SUMMER_TIME:
        warn(
            f"The times in column {name!r} are in {offset_text(own)}, and the training times were "
            f"in {offset_text(trained)}. Hours of the day are compared as they are written."
        )


def find_clock(
    time: str | int | None, cells: Cells, schema: Schema, by: str | None = None
) -> Clock | None:
    """`time` and `by` are the detector's. None unless the table is to be taken for a log."""
    if time is None:
        return None
    names = [column.name for column in schema.columns]
    if time == "rows" and time not in names:
        return Clock(group=by)
    times = [column.name for column in schema.columns if column.kind == "time"]
    is_chosen = time != "auto"
    firsts = [names[select(time, names, "time")[0]]] if is_chosen else times
    # A date needs its time of day, if that stands in a column of its own.
    hours = [name for name in times if len(times) > 1 or name not in firsts]
    hours = [name for name in hours if _is_time_of_day(cells, name)]
    choices = [(name,) for name in firsts] + [(a, b) for a in firsts for b in hours if a != b]
    found = [
        _measured(Clock(each, order), cells)
        for each in choices
        for order in date_orders(each, cells)
    ]
    found = [each for each in found if each[1] > 0]
    if by is not None:
        groups = as_codes(cells.named(by), schema.columns[names.index(by)].code_of)
        grouped = [_measured(replace(clock, group=by), cells, groups) for clock, _ in found]
        found = [(replace(clock, group=by), evenness) for clock, evenness in found] + grouped
    elif found and max(evenness for _, evenness in found) < _EVEN_SHARE:
        tags = [
            c
            for c in schema.watched
            if 1 < len(c.levels or ()) <= min(_MOST_GROUPS, cells.n_rows // 10)
        ]
        grouped = [
            _measured(
                replace(clock, group=tag.name),
                cells,
                as_codes(cells.named(tag.name), tag.code_of),
            )
            for clock, _ in found
            for tag in tags
        ]
        found += [each for each in grouped if each[1] >= _EVEN_SHARE]
    if is_chosen and not found:
        raise OffkilterError(
            f"Column {firsts[0]!r} holds no times that differ, so it cannot be the time column. "
            "Name another, or pass time='rows' (--time rows) if the rows are in time order."
        )
    clock, evenness = max(found, key=lambda each: each[1], default=(None, 0.0))
    return clock if is_chosen or (evenness >= _EVEN_SHARE and cells.n_rows >= FEWEST_ROWS) else None


def date_orders(columns: tuple[str, ...], cells: Cells) -> tuple[str | None, ...]:
    first = cells.named(columns[0])
    is_text = isinstance(first, pl.Series) and first.dtype == pl.String
    return _ORDERS if is_text and not _ISO.fullmatch(str(first[0])) else (None,)


def _is_time_of_day(cells: Cells, name: str) -> bool:
    """A second date, such as the end of a ride, must not be added to the first."""
    sample = cells.named(name)[:: cells.n_rows // 200 + 1]
    readings = (_seconds(sample, order).local for order in date_orders((name,), cells))
    return not any((abs(seconds) > _YEAR_2001 / 10).any() for seconds in readings)


def _measured(clock: Clock, cells: Cells, groups: Ints | None = None) -> tuple[Clock, float]:
    """With its usual step, and the share of the rows that come one such step after another."""
    stamps = clock.stamps(cells)
    instants = stamps.instants
    groups = np.zeros(len(instants), int) if groups is None else groups
    order = np.lexsort((instants, groups))
    order = order[~np.isnan(instants[order])]
    is_within = np.diff(groups[order]) == 0
    steps, owners = np.diff(instants[order])[is_within], groups[order][1:][is_within]
    if not (steps > 0).any():
        return clock, 0.0
    step, middle = float(np.median(steps[steps > 0])), float(np.nanmedian(instants))
    n_even = 0
    for own in np.split(steps, 1 + np.flatnonzero(np.diff(owners))):
        usual = np.median(own[own > 0]) if (own > 0).any() else np.nan
        n_even += int(np.count_nonzero(abs(own - usual) <= 0.25 * usual))
    evenness = n_even / (cells.n_rows - 1)
    is_dated = _YEAR_2001 / 10 < middle < 5 * _YEAR_2001
    # Times of day begin again at midnight, and say nothing of the order of days.
    wraps = not is_dated and np.nanmax(instants) <= 86_400 and (np.diff(instants) < -43_200).any()
    if wraps or (steps > 0).mean() < _DISTINCT_SHARE:
        evenness /= 2
    first = cells.named(clock.columns[0])
    is_utc, offset = _is_utc(first), _offset(first, stamps)
    clock = replace(clock, is_dated=is_dated, is_utc=is_utc, step=step, offset=offset)
    return clock, max(evenness, 1e-9)


def _seconds(cells: np.ndarray | pl.Series, order: str | None) -> Stamps:
    series = pl.Series(cells)
    if series.dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        if (stamps := _from_kept(text) or _from_iso(text.to_list())) is not None:
            return stamps
        series = _parsed(text, order or _ORDERS[0])
    if not series.dtype.is_temporal():
        return Stamps(*[_from_numbers(series.cast(pl.Float64, strict=False))] * 2)
    unit = getattr(series.dtype, "time_unit", None)
    size = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, None: 86_400 if series.dtype == pl.Date else 1e-9}[
        unit
    ]
    local = series
    if getattr(series.dtype, "time_zone", None):
        _require_threads(series.name)
        local = series.dt.replace_time_zone(None)
    return Stamps(*(each.to_physical().to_numpy() * float(size) for each in (series, local)))


def _from_kept(text: pl.Series) -> Stamps | None:
    """What `_from_iso` gives for times as our readers keep them, many times as fast."""
    if len(text) < _MANY_TEXTS:
        return None
    try:
        check_threads()
    except OffkilterError:
        return None
    times = dates.with_kept_offsets(text)
    return None if times is None else Stamps(*(t.to_physical().to_numpy() / 1e6 for t in times))


def _from_iso(texts: list[str | None]) -> Stamps | None:
    """Each stamp may have its own offset, as across a change of the clocks."""
    found = [_ISO.fullmatch(text) if text else None for text in texts]
    if any(text and match is None for text, match in zip(texts, found, strict=True)):
        return None
    try:
        moments = np.array([match[1] if match else "NaT" for match in found], "M8[us]")
    except ValueError:  # such as 24:00
        return None
    local = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    offsets = [
        int(m[2] + "1") * (3600 * int(m[3]) + 60 * int(m[4] or 0)) if m and m[2] else 0
        for m in found
    ]
    return Stamps(local - offsets, local)


def _require_threads(name: str) -> None:
    try:
        check_threads()
    except OffkilterError:
        raise OffkilterError(
            f"The times in column {name!r} cannot be read in a process that was forked after "
            "polars had started. Start workers with 'spawn', or pass time=None."
        ) from None


def _parsed(text: pl.Series, order: str) -> pl.Series:
    _require_threads(text.name)
    with_minutes = text.str.strip_chars().str.replace(r"^(\d+[-/.]\d+[-/.]\d+ \d\d?)$", "$1:00")
    return next(iter(dates.readings(with_minutes, [order]).values()))


def _from_numbers(series: pl.Series) -> Floats:
    """Days written as 20240131, and milli-, micro- or nanoseconds since 1970, become seconds."""
    values = series.to_numpy()
    if not np.isfinite(values).any():
        return np.full(len(values), np.nan)
    middle = float(np.nanmedian(values))
    if abs(middle - 20_500_000) < 1_500_000:
        days = [
            f"{v // 10_000:.0f}-{v // 100 % 100:02.0f}-{v % 100:02.0f}" if v == v else None
            for v in values
        ]
        if (stamps := _from_iso(days)) is not None:
            return stamps.local
    for per_second in (1e3, 1e6, 1e9):
        if _YEAR_2001 / 2 < middle / per_second < 5 * _YEAR_2001:
            return values / per_second
    return np.where(np.isfinite(values), values, np.nan)
