"""Dates and times as people write them."""

import re
from collections.abc import Sequence

import polars as pl

from offkilter.errors import OffkilterError, warn
from offkilter.tables.formats.options import option

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_CLOCK = (
    r"(?:(?<before>午前|午後|오전|오후|上午|下午) ?)?"
    r"(?<hour>\d\d?)[:.時时](?<minute>\d\d?)(?:[:.分](?:(?<second>\d\d?)(?:[.,](?<part>\d+))?秒?)?)?"
    r"(?: ?(?<after>[ap])\.?m\.?)?"
)
_DATE = (
    rf"(?<a>\d{{4}}|\d\d?|{_MONTH})(?:[-/.年년] ?| )(?<b>\d\d?|{_MONTH})(?:[-/.,月월] ?| )"
    r"(?<c>\d{4}|\d\d?)[.日일]?"
)
_OFFSET = r"(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)"
_ZONE = rf"(?: ?{_OFFSET})?"
_WALL, _KEPT = "%Y-%m-%dT%H:%M:%S%.f", r"\d{4}-\d\d-\d\dT[\d:.]{8,}[+-]\d\d:\d\d$"
_MOMENT = rf"^{_DATE}(?:(?:t|,? +){_CLOCK}{_ZONE})?$"
_TIME = rf"^{_CLOCK}$"
# Three numbers with spaces, or as in version 1.2.10, are no date; 12.30 and 1:2 are no times.
_NEITHER = r"^(\d+ \d+ \d+|\d\.\d+\.\d\d?|\d+\.\d\.\d\d?|\d+\.\d+\.?|\d+\.\d+\.\d|\d+:\d)$"
_ISO = r"^\d{4}([-/])\d\d[-/]\d\d(?:([ T])\d\d:\d\d(:\d\d)?(\.\d+)?)?$"
# 1:00:42, 04:50.2, and what pandas and Python write: 0 days 00:04:50 and 1 day, 2:03:04.
_DURATION = (
    r"^(-)?(?:([0-9]{1,6})\sdays?,?\s\+?)?"
    r"(?:([0-9]{1,9}):)?([0-9]{1,4}):([0-5][0-9](?:[.,][0-9]+)?)$"
)
_NO_TIME_OF_DAY = r"day|^-|^(2[5-9]|[3-9][0-9]|[0-9]{3,}):[0-9]+:|^[0-9]+:[0-9]+[.,]"
_DATE_NAME = r"(?i)\bdate\b|^date|date$|timestamp|datum|fecha|日付|日時|年月日|날짜|일자|일시|日期"
_DAY_NUMBERS = (25_569, 73_050)  # a spreadsheet's numbers for 1970 to 2099

# By date order. The key is None where that is not in question: 2024-01-31, 31 Jan 2024, 12:30.
Readings = dict[str | None, pl.Series]


def looks_like_date(cells: pl.Series) -> pl.Series:
    text = _folded(cells)
    is_date = text.str.contains(_MOMENT) | text.str.contains(_TIME) | text.str.contains(_DURATION)
    return is_date & ~text.str.contains(_NEITHER)


def readings(cells: pl.Series, orders: Sequence[str]) -> Readings:
    """The readings that fit the most cells, with null for the others."""
    text = _folded(cells)
    text = text.set(text.str.contains(_NEITHER).fill_null(False), None)
    parts = text.str.extract_groups(_MOMENT).struct.unnest()
    if not parts["a"].str.contains(r"^\d\d?$").any():
        orders = orders[:1]
    found: Readings = {order: _moments(parts, order) for order in orders}
    times = text.str.extract_groups(_TIME).struct.unnest().select(_clock()).to_series()
    most = max((reading.count() for reading in found.values()), default=-1)
    if times.count() > most:
        return {None: times}
    first, *others = found.values()
    if all(first.equals(other) for other in others):
        return {None: first}
    return {order: reading for order, reading in found.items() if reading.count() == most}


def read(cells: pl.Series, found: Readings, order: str | None, *, keep_offsets: bool) -> pl.Series:
    """Dates, or text with the readable cells in ISO form if there are stray ones."""
    dates = found[order if order in found else _likely_order(cells, found)].alias(cells.name)
    if keep_offsets and getattr(dates.dtype, "time_zone", None):
        dates = _with_offsets(dates, cells)
    return dates if dates.count() == cells.count() else dates.cast(pl.String).fill_null(cells)


def _with_offsets(utc: pl.Series, cells: pl.Series) -> pl.Series:
    """As text, since a Datetime has one zone for all its rows, and clocks change within a file."""
    minutes = _offset_minutes(pl.lit(_folded(cells).str.extract(f"{_OFFSET}$", 0)))
    wall = pl.lit(utc).dt.replace_time_zone(None) + pl.duration(minutes=minutes)
    hhmm = (each.cast(pl.String).str.zfill(2) for each in (minutes.abs() // 60, minutes.abs() % 60))
    sign = pl.when(minutes < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    text = pl.format("{}{}{}:{}", wall.dt.to_string(_WALL), sign, *hhmm)
    return pl.select(text.alias(cells.name)).to_series()


def with_kept_offsets(cells: pl.Series) -> tuple[pl.Series, pl.Series] | None:
    """The times in UTC and on the wall, if every cell is as `read` spells one with an offset."""
    if cells.dtype != pl.String or not cells.count() or not re.match(_KEPT, cells.drop_nulls()[0]):
        return None
    wall = cells.str.head(-6).str.to_datetime(_WALL, time_unit="us", strict=False, cache=False)
    minutes = _offset_minutes(pl.lit(cells.str.tail(6)))
    utc = pl.select(pl.lit(wall) - pl.duration(minutes=minutes)).to_series()
    return (utc.dt.replace_time_zone("UTC"), wall) if utc.count() == cells.count() else None


def _offset_minutes(zone: pl.Expr) -> pl.Expr:
    digits = zone.str.replace(r"^[a-z]+$", "+00").str.replace(":", "").str.pad_end(5, "0")
    hhmm = digits.cast(pl.Int32, strict=False)
    return hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100)


def spelled(cells: pl.Series) -> pl.Series:
    """Dates and times as text that a spreadsheet understands, which it does not with a T."""
    if cells.dtype == pl.Datetime:
        return cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    return cells.dt.to_string("%H:%M:%S%.f") if cells.dtype == pl.Time else cells.cast(pl.String)


def are_durations(cells: pl.Series, sample: pl.Series, *, is_known: bool) -> bool:
    """Whether most cells are lengths of time: in a column `is_known` to hold numbers, by a
    spelling that no time of day has, or since they go up and down within the first hour."""
    clocks = sample.filter(sample.str.contains(_DURATION))
    if not len(clocks) or 2 * len(clocks) < len(sample):
        return False
    if is_known or clocks.str.contains(_NO_TIME_OF_DAY).sum() > (len(clocks) > 20):
        return True
    if len(clocks) < 5 or clocks.str.contains("^0?0:.*:").sum() < 0.9 * len(clocks):
        return False
    steps = as_seconds(cells.head(200)).cast(pl.Float64, strict=False).diff().drop_nulls()
    return 5 * min((steps < 0).sum(), (steps > 0).sum()) > len(steps)


def as_seconds(cells: pl.Series) -> pl.Series:
    """Durations respelt in seconds; other cells as they are."""
    parts = cells.str.replace(r"(\d),(\d)", "$1.$2").str.extract_groups(_DURATION).struct.unnest()
    _, days, hours, minutes, seconds = parts.cast(pl.Float64, strict=False)
    sign = 1 - 2 * parts.to_series().is_not_null().cast(pl.Float64)
    clock = 3600 * hours.fill_null(0) + 60 * minutes + seconds
    # In "-1 days +23:59:00" the sign belongs to the days alone.
    clock = clock.zip_with(days.is_not_null(), sign * clock)
    total = (86_400 * sign * days.fill_null(0) + clock).round(6)
    # The zeros keep 1.234 from passing for a thousand.
    return (total.cast(pl.String) + "000").fill_null(cells).alias(cells.name)


def from_day_numbers(cells: pl.Series, *, is_known: bool) -> pl.Series | None:
    """Dates that lost their format in a spreadsheet, if the column is known or named as dates."""
    if not (is_known or re.search(_DATE_NAME, cells.name)) or not cells.count():
        return None
    if not cells.is_between(*_DAY_NUMBERS).all():
        return None
    seconds = ((cells.cast(pl.Float64) - _DAY_NUMBERS[0]) * 86_400).round().cast(pl.Int64)
    moments = (seconds * 1_000_000).cast(pl.Datetime("us"))
    return moments if (seconds % 86_400 != 0).any() else moments.dt.date()


def _likely_order(cells: pl.Series, found: Readings) -> str | None:
    """The order where several fit. Refuses if it matters and the cells give no hint."""
    if len(found) == 1:
        return next(iter(found))
    if "dmy" in found and cells.str.contains(r"^\d\d?\. ?\d\d?\. ?\d{4}").any():
        return "dmy"
    # In 24/01/30, 24/01/31 the part that varies is the day, not the year.
    years = {order: reading.dt.year().n_unique() for order, reading in found.items()}
    first, *others = (order for order in found if years[order] == min(years.values()))
    if "dmy" in (first, *others) and cells.str.contains(r"^\d\d\.\d\d\.").any():
        return "dmy"
    if others and (
        order := _order_of_a_log(cells, {each: found[each] for each in (first, *others)})
    ):
        return order
    for other in others:
        differing = cells.filter(found[first] != found[other])
        if len(differing):
            raise OffkilterError(
                f"the date {differing[0]!r} in column {cells.name!r} can be read in two ways. "
                f"Name the order of day, month and year: pass {option('date_order', first)} "
                f"or {option('date_order', other)}."
            )
    return first


def _order_of_a_log(cells: pl.Series, found: Readings) -> str | None:
    """The one order in which days follow each other by the clock, or any within a single day."""
    if any(reading.dtype != pl.Datetime for reading in found.values()):
        return None
    if all(reading.dt.date().drop_nulls().n_unique() == 1 for reading in found.values()):
        is_american = "mdy" in found and cells.str.contains(r"(?i)[ap]m$").any()
        order = "mdy" if is_american else next(iter(found))
        if len({reading.min() for reading in found.values()}) > 1:
            warn(
                f"All dates in column {cells.name!r} are one day, taken for "
                f"{found[order].dt.date().drop_nulls()[0]}. If that is wrong, pass "
                f"{option('date_order', next(each for each in found if each != order))}."
            )
        return order
    gaps = {
        order: times.drop_nulls().sort().diff().dt.total_hours() for order, times in found.items()
    }
    unbroken = [order for order, hours in gaps.items() if (hours < 12).all()]
    return unbroken[0] if len(unbroken) == 1 else None


def _folded(cells: pl.Series) -> pl.Series:
    return cells.str.normalize("NFKC").str.to_lowercase()


def read_iso(cells: pl.Series) -> pl.Series | None:
    """The usual spelling, at a small part of the general cost."""
    if not cells.count() or not (match := re.match(_ISO, cells.drop_nulls()[0])):
        return None
    mark, gap, seconds, fraction = match.groups()
    spelling = f"%Y{mark}%m{mark}%d"
    if gap:
        spelling += f"{gap}%H:%M" + ":%S" * bool(seconds) + "%.f" * bool(fraction)
    dtype = pl.Datetime("us") if gap else pl.Date
    dates = cells.str.strptime(dtype, spelling, strict=False, cache=False)
    is_whole = dates.count() == cells.count() and (cells.str.len_bytes() >= 10).all()
    return dates if is_whole else None


def _clock() -> pl.Expr:
    half = pl.coalesce("before", "after")
    hour = pl.col("hour").cast(pl.Int32, strict=False)
    afternoon = half.is_in(["p", "午後", "오후", "下午"]).cast(pl.Int32)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
    second, part = pl.col("second").fill_null("00"), pl.col("part").fill_null("0")
    text = pl.format("{}:{}:{}.{}", hour, "minute", second, part)
    return text.str.to_time("%H:%M:%S%.f", strict=False)


def _moments(parts: pl.DataFrame, order: str) -> pl.Series:
    """Cells read in `order`, save those that show their own by a full year or a month's name."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = (a.str.contains(r"^\d{4}$")) | (
        pl.lit(order == "ymd") & (c.str.len_bytes() < 4) & ~(a + b).str.contains("[a-z]")
    )
    month_first = a.str.contains("[a-z]") | (pl.lit(order == "mdy") & ~b.str.contains("[a-z]"))
    fits = year_first | (a + b).str.contains("[a-z]") | pl.lit(order != "ymd")
    year = pl.when(year_first).then(a).when(fits).then(c)
    month = pl.when(~year_first & month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
    year = (
        pl.when(year.str.len_bytes() == 2)
        .then(century + year)
        .when(year.str.len_bytes() == 4)
        .then(year)
    )
    month = month.str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)])
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    if not parts["hour"].count():
        return parts.select(date).to_series()
    clock = pl.when(pl.col("hour").is_null()).then(pl.time(0)).otherwise(_clock())
    moment = date.dt.combine(clock, time_unit="us")
    # Loggers write the end of a day as 24:00.
    is_day_end = (pl.col("hour") == "24") & (pl.col("minute") == "00")
    moment = (
        pl.when(is_day_end)
        .then(date.cast(pl.Datetime("us")) + pl.duration(days=1))
        .otherwise(moment)
    )
    if parts["zone"].count():
        minutes = _offset_minutes(pl.col("zone"))
        moment = (moment - pl.duration(minutes=minutes)).dt.replace_time_zone("UTC")
    return parts.select(moment).to_series()
