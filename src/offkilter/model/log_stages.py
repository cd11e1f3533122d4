"""Fitting and scoring a log: the stages before and after those of single rows."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.charts import Charts
from offkilter.logs.model import Log, Streams, by_level
from offkilter.logs.rows import Past, Sequenced, Signal
from offkilter.model.fitted import FittedModel
from offkilter.model.sources import LogRows, TrainingSet
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.native.matrices import all_finite
from offkilter.tables.clock import FEWEST_ROWS, Stamps
from offkilter.tables.rows import Block, Rows

_MOST_CELLS = 2_000_000  # that the charts learn from: the latest rows
_WORTH_A_MENTION = 3.0  # a p-value of 5%
_PART_CELLS = 1 << 15


class Trace(NamedTuple):
    """How a table's rows stand in its log."""

    rows: Sequenced
    signal: Signal

    @property
    def places(self) -> Ints:
        """Of the table's rows, in time order."""
        return np.argsort(self.rows.ordered.order)


def as_log(
    training: TrainingSet, found: LogRows, plain: bool = False
) -> tuple[TrainingSet, Log, Sequenced]:
    """The rows to learn from are in time order, with slow columns as changes."""
    table, clock = training.table, found.clock
    stamps = clock.stamps(found.source.cells)
    assert table is not None
    given = table.rows.copy()
    numbers, written = np.asarray(given.numbers), _written(given)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of blank columns
        log = Log.plain(clock, numbers.shape[1])
        if clock.group is not None:
            schema = training.schema
            category = [column.name for column in schema.watched].index(
                clock.group
            ) - schema.n_numbers
            streams = Streams.fit(
                clock, stamps, numbers, given.codes, category, schema.n_levels[category], written
            )
            log = replace(log, streams=streams)
        elif not plain:
            log = Log.fit(clock, stamps, numbers, written)
    sequenced = log.sequence(stamps, numbers, given.codes, log.start()).with_written(written)
    rows, order = in_table_order(log, sequenced, given), sequenced.ordered.order
    held = rows.only(order if table.usable is None else order[np.isin(order, table.usable)])
    learnt = TrainingRows(
        held,
        training.rows.one_hot,
        training.rows.seed,
        in_table=found.first_row + np.arange(len(rows)),
    )
    return (
        TrainingSet(training.schema, learnt, replace(table, rows=rows, fingerprint=None)),
        log,
        sequenced,
    )


def fit_charts(fitted: FittedModel, log: Log, rows: Sequenced, codes: Ints, apart: Ints) -> Log:
    """Rows that were set `apart` or have no stamp teach nothing."""
    if log.streams is not None and rows.streams is not None:
        logs = list(log.streams.logs)
        for level, own in by_level(rows.streams):
            if len(own) >= FEWEST_ROWS:
                logs[level] = fit_charts(fitted, logs[level], rows.take(own), codes, apart)
        return replace(log, streams=replace(log.streams, logs=tuple(logs)))
    kept = np.flatnonzero(~np.isnan(rows.stamps.instants))[-_MOST_CELLS // max(log.n_numbers, 1) :]
    rows = rows.take(kept)
    is_apart = np.isin(rows.ordered.order, apart)[:, None]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        filled = np.where(is_apart, np.nan, _filled(fitted, rows, codes))
        x = np.where(np.isfinite(rows.numbers), filled, np.nan)
        return replace(log, charts=Charts.fit(x, rows, log.clock, filled) if len(x) else None)


@np.errstate(all="ignore")
def follow(fitted: FittedModel, given: Rows, stamps: Stamps, past: Past) -> tuple[Rows, Trace]:
    """The rows as the method's model is to see them, and the evidence from their order."""
    log, (block, unreadable) = fitted.log, given.screened()
    assert log is not None
    numbers = block.numbers if unreadable is None else np.where(unreadable, np.inf, block.numbers)
    rows = log.sequence(stamps, numbers, given.codes, past).with_written(_written(given))
    seen = given if rows.numbers is rows.given else in_table_order(log, rows, given)
    found = signal(fitted, log, rows, given.codes, past)
    if fitted.lessons is not None and fitted.lessons.signals is not None:
        found = fitted.lessons.signals.quieted(found, rows)
    return seen, Trace(rows, found)


@np.errstate(all="ignore")
def signal(fitted: FittedModel, log: Log, rows: Sequenced, codes: Ints, past: Past) -> Signal:
    n, size = len(rows.given), max(64, _PART_CELLS // max(log.n_numbers, 1))
    parts: list[tuple[Log, Ints | slice, Past]]
    if log.streams is not None and rows.streams is not None:
        parts = [
            (log.streams.logs[at], own, past.streams[at]) for at, own in by_level(rows.streams)
        ]
    elif n > size:
        parts = [(log, part, past) for part in threads.slices(n, size)]
    else:
        return log.signal(_filled(fitted, rows, codes), rows, past)
    whole = Signal.none(n)
    for own_log, part, own_past in parts:
        for values, own in zip(
            whole, signal(fitted, own_log, rows.take(part), codes, own_past), strict=True
        ):
            values[part] = own
    return whole


@np.errstate(all="ignore")
def with_signal(fitted: FittedModel, statistics: Floats, trace: Trace) -> Floats:
    """Each row's own statistic, or the one that is as surprising as the evidence from its past."""
    at = np.flatnonzero(trace.signal.surprisals > _WORTH_A_MENTION)
    if len(at):
        equal = fitted.distribution.score_at(trace.signal.surprisals[at].clip(max=200))
        rows, statistics = trace.rows.ordered.order[at], statistics.copy()
        statistics[rows] = np.maximum(statistics[rows], fitted.scorer.to_statistic(equal))
    return statistics


def in_table_order(log: Log, rows: Sequenced, given: Rows) -> Rows:
    numbers = np.empty(rows.numbers.shape)
    numbers[rows.ordered.order] = log.streams.standardised(rows) if log.streams else rows.numbers
    return Rows(numbers, given.codes, fields=given.fields)


def _written(rows: Rows) -> Floats | None:
    """The numbers as the table has them, if context may have changed them."""
    fields = rows.field_block()
    return None if fields is None else fields.numbers[:, : rows.n_columns - rows.codes.shape[1]]


def _filled(fitted: FittedModel, rows: Sequenced, codes: Ints) -> Floats:
    """The numbers without blanks, and without the errors of rounding."""
    if rows.streams is not None:  # the model knows them only in standard deviations
        streams = fitted.log and fitted.log.streams
        assert isinstance(streams, Streams)
        return np.where(np.isfinite(rows.numbers), rows.numbers, streams.means[rows.streams])
    block: Block = fitted.adjusted(Rows(rows.numbers, codes[rows.ordered.order]).block())
    if all_finite(block.numbers):
        return block.numbers
    return fitted.gaussian.filled(fitted.one_hot.expand(block))[0][:, : block.numbers.shape[1]]
