"""Rules on dates: a plausible year, the usual hours and weekdays, and the time between two."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.calibration.folds import N_FOLDS
from offkilter.records.comparisons import find_order
from offkilter.records.fields import DAY, HOUR, WEEK, YEAR, Fields
from offkilter.records.rule import WEEKDAYS, Breach, Found, Record, Rule, moment, share_of
from offkilter.records.sample import Sample
from offkilter.tables.rows import Block

_FEWEST_ROWS = 20
_YEARS_BEFORE, _YEARS_AFTER = 10, 25  # tomorrow is never abnormal for being later
_SELDOM = 0.002  # of the rows
_DAYS_FOR_HOURS, _MOMENTS_FOR_HOURS, _DAYS_FOR_WEEKDAYS = 5, 50, 40
_UNITS = (
    (2 * DAY, DAY, "days"),
    (2 * HOUR, HOUR, "hours"),
    (120, 60, "minutes"),
    (0, 1, "seconds"),
)


class Era(Rule, tag="era"):
    field: Annotated[Ints, "1 < P"]
    earliest: float
    latest: float
    usual_year: int

    def broken(self, block: Block) -> Mask:
        seconds = block.numbers[:, self.field[0]]
        return (seconds < self.earliest) | (seconds > self.latest)

    def tell(self, record: Record) -> Breach:
        field, fields = self.field.item(), record.fields
        text = (
            f"{fields.number_column(field).name} is {record.number(field)}, far from the dates of "
            f"the {record.learnt_from}, whose median is in {self.usual_year}"
        )
        return Breach((fields.numbers[field],), text, "date", f"about {self.usual_year}")


class Calendar(Rule, tag="calendar"):
    """Of hours, or of weekdays. The last entry is for a blank."""

    date: Annotated[Ints, "1 < P"]
    field: Annotated[Ints, "1 < C"]
    counts: Annotated[Ints, "n"]
    is_seldom: Annotated[Mask, "n"]

    def broken(self, block: Block) -> Mask:
        return self.is_seldom[block.codes[:, self.field[0]]]

    def forgiving(self, block: Block, fields: Fields) -> Rule:
        is_seldom, own = self.is_seldom.copy(), block.codes[:, self.field[0]]
        for step in (-1, 0, 1) if fields.n_levels[self.field[0]] == 24 else (0,):
            is_seldom[(own + step) % fields.n_levels[self.field[0]]] = False
        return replace(self, is_seldom=is_seldom)

    def tell(self, record: Record) -> Breach:
        fields, date, code = record.fields, self.date.item(), record.codes[self.field[0]]
        is_hour = fields.n_levels[self.field[0]] == 24
        when = f"between {code}:00 and {code + 1}:00" if is_hour else f"on a {WEEKDAYS[code]}"
        count, total, rows = self.counts[code], int(self.counts.sum()), record.learnt_from
        few = f"only {share_of(count, total, rows)}" if count else f"none of {total:,} {rows}"
        text = f"{fields.number_column(date).name} is {record.number(date)}; {few} fell {when}"
        return Breach((fields.numbers[date],), text, "hour" if is_hour else "weekday")


class Interval(Rule, tag="interval"):
    """The seconds from one date to a later one."""

    fields: Annotated[Ints, "2 < P"]
    least: float
    most: float
    median: float

    def broken(self, block: Block) -> Mask:
        seconds = block.numbers[:, self.fields[1]] - block.numbers[:, self.fields[0]]
        return (seconds > self.most) | ((seconds >= 0) & (seconds < self.least))

    def forgiving(self, block: Block, fields: Fields) -> Rule:
        seconds = block.numbers[:, self.fields[1]] - block.numbers[:, self.fields[0]]
        return replace(
            self, least=min(self.least, seconds.min() / 2), most=max(self.most, 2 * seconds.max())
        )

    def tell(self, record: Record) -> Breach:
        return self.tell_of(record, record.fields.numbers[self.fields[1]])

    def tell_of(self, record: Record, column: int) -> Breach:
        fields, (first, second) = record.fields, self.fields.tolist()
        is_end = fields.numbers[second] == column
        own, other = (second, first) if is_end else (first, second)
        text = (
            f"{fields.number_column(own).name} is "
            f"{_lasting(record.numbers[second] - record.numbers[first])} "
            f"{'after' if is_end else 'before'} {fields.number_column(other).name}; "
            f"the median in the {record.learnt_from} is {_lasting(self.median)}"
        )
        usual = record.moment(
            own, record.numbers[other] + (self.median if is_end else -self.median)
        )
        return Breach((column, fields.numbers[other]), text, "time between", usual)


def _lasting(seconds: float) -> str:
    size, name = next((size, name) for least, size, name in _UNITS if seconds >= least)
    return f"{round(seconds / size, 1):,g} {name}"


def find_date_rules(sample: Sample) -> Iterator[Found]:
    fields = sample.fields
    dates = [
        field
        for field in range(fields.first_date, len(fields.numbers))
        if np.isfinite(sample.number(field)).sum() >= _FEWEST_ROWS
    ]
    judged = [field for field in dates if fields.number_column(field).role != "given"]
    is_dated = {field: fields.dates[field - fields.first_date].is_dated for field in judged}
    yield from (_era(sample, field) for field in judged if is_dated[field])
    for first, second in combinations(judged, 2):
        if is_dated[first] == is_dated[second]:
            yield from _between(sample, first, second, is_dated[first])
    for field in judged:
        yield from _calendar(sample, field)


def _era(sample: Sample, field: int) -> Found:
    first, middle, last = np.nanquantile(sample.number(field), [0.1, 0.5, 0.9])
    earliest = first - max(_YEARS_BEFORE * YEAR, min(last - first, 40 * YEAR))
    # Whole years, since a model holds no value of a column that is set aside.
    bounds = earliest // YEAR * YEAR, (last // YEAR + _YEARS_AFTER) * YEAR
    rule = Era(np.array([field]), float(bounds[0]), float(bounds[1]), int(moment(middle)[:4]))
    return Found(rule, rule.broken(sample.block), shows_faults=True)


def _between(sample: Sample, first: int, second: int, are_dated: bool) -> Iterator[Found]:
    """Only for dates that move together. A fixed one would be overtaken some day."""
    pair = sample.block.numbers[:, [first, second]]
    pair = pair[np.isfinite(pair).all(axis=1)]
    if len(pair) < _FEWEST_ROWS:
        return
    gaps = pair[:, 1] - pair[:, 0]
    if np.median(gaps) < 0 or (np.median(gaps) == 0 and (gaps < 0).sum() > (gaps > 0).sum()):
        first, second, gaps = second, first, -gaps
    widths = np.diff(np.quantile(np.column_stack([pair, gaps]), [0.25, 0.75], axis=0), axis=0)[0]
    if are_dated and not widths[2] < 0.8 * widths[:2].min():
        return
    yield from find_order(sample, np.array([first]), np.array([second]), shows_faults=True)
    if (gaps > 0).mean() > 0.2 and (gaps < 0).mean() < 0.1:
        low, middle, high = np.quantile(gaps[gaps > 0], [0.05, 0.5, 0.95])
        # As far again beyond the usual as those lie from the median, on a ratio scale.
        least = low * min(low / middle, 0.5) ** 1.5 * (np.mean(gaps <= 0) < 0.02)
        most = high * max(high / middle, 1.5) ** 1.2
        for bounds in ((0.0, float(most)), (float(least), np.inf))[: 1 + bool(least)]:
            rule = Interval(np.array([first, second]), *bounds, float(np.median(gaps)))
            yield Found(rule, rule.broken(sample.block))


def _calendar(sample: Sample, date: int) -> Iterator[Found]:
    """Where the rows span enough days and weeks for an empty hour or weekday to be no chance."""
    fields, seconds = sample.fields, sample.number(date)
    moments = np.unique(seconds[np.isfinite(seconds)])
    days = np.unique(moments // DAY)
    n_weeks, n_weekdays = len(np.unique(days * DAY // WEEK)), len(np.unique(days % 7))
    is_regular = n_weeks > 3 and len(days) >= 0.7 * n_weeks * n_weekdays
    hour = len(fields.categories) + 2 * (date - fields.first_date)
    spans_days = len(days) >= _DAYS_FOR_HOURS or not fields.dates[date - fields.first_date].is_dated
    for field, counts in (
        (hour, spans_days and len(moments) >= _MOMENTS_FOR_HOURS),
        (hour + 1, is_regular or len(days) >= _DAYS_FOR_WEEKDAYS),
    ):
        if not counts or not (is_seldom := _seldom(sample.counts(field), field == hour)).any():
            continue
        held_out = np.zeros(sample.n_rows, bool)
        for fold in range(N_FOLDS):
            inside = sample.folds == fold
            held_out[inside] = _seldom(sample.counts(field, ~inside), field == hour)[
                sample.codes(field)[inside]
            ]
        yield Found(
            Calendar(np.array([date]), np.array([field]), sample.counts(field), is_seldom), held_out
        )


def _seldom(counts: Ints, are_hours: bool) -> Mask:
    """A day may begin or end an hour off, and clocks change."""
    own: Floats = counts[:-2].astype(float)
    if are_hours:
        own = np.max([own, np.roll(own, 1), np.roll(own, -1)], axis=0)
    return np.append(
        (own <= max(_SELDOM * counts.sum(), 1)) & (counts.sum() >= _FEWEST_ROWS), [False, False]
    )
