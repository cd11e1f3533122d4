"""Fitting and scoring a log: the stages before and after those of single rows."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.model import Charts, Log, Past, Sequenced, Signal
from offkilter.logs.order import Ordered
from offkilter.model.fitted import FittedModel
from offkilter.model.sources import TrainingSet
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.native.matrices import all_finite
from offkilter.tables.clock import Clock, Stamps
from offkilter.tables.frames import Cells
from offkilter.tables.rows import Block, Rows

_MOST_CELLS = 2_000_000  # that the charts learn from: the latest rows
_WORTH_A_MENTION = 3.0  # a p-value of 5%
_PART_CELLS = 1 << 17


class Trace(NamedTuple):
    """How a table's rows stand in its log."""

    rows: Sequenced
    signal: Signal

    @property
    def places(self) -> Ints:
        """Of the table's rows, in time order."""
        return np.argsort(self.rows.ordered.order)


def as_log(
    training: TrainingSet, clock: Clock, cells: Cells, plain: bool = False
) -> tuple[TrainingSet, Log, Sequenced]:
    """The rows to learn from are in time order, with slow columns as changes."""
    table, stamps = training.table, clock.stamps(cells)
    assert table is not None
    given = table.rows.copy()
    numbers = np.asarray(given.numbers)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of blank columns
        log = Log.plain(clock, numbers.shape[1]) if plain else Log.fit(clock, stamps, numbers)
    sequenced = log.sequence(stamps, numbers, log.start())
    rows, order = in_table_order(sequenced, given.codes), sequenced.ordered.order
    held = rows.only(order if table.usable is None else order[np.isin(order, table.usable)])
    learnt = TrainingRows(held, training.rows.one_hot, training.rows.seed)
    return (
        TrainingSet(training.schema, learnt, replace(table, rows=rows, fingerprint=None)),
        log,
        sequenced,
    )


def fit_charts(fitted: FittedModel, log: Log, rows: Sequenced, codes: Ints) -> Log:
    """Rows that were set apart or have no stamp teach nothing."""
    kept = np.flatnonzero(~np.isnan(rows.stamps.instants))[-_MOST_CELLS // max(log.n_numbers, 1) :]
    rows = _part(rows, slice(kept[0], kept[-1] + 1))
    apart = np.concatenate([np.empty(0, np.intp), *(each.rows for each in fitted.set_apart)])
    filled = _filled(fitted, rows, codes)
    filled[np.isin(rows.ordered.order, apart)] = np.nan
    x = np.where(np.isfinite(rows.numbers), filled, np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return replace(log, charts=Charts.fit(x, rows, log.clock, filled))


def follow(fitted: FittedModel, given: Rows, stamps: Stamps, past: Past) -> tuple[Rows, Trace]:
    """The rows as the method's model is to see them, and the evidence from their order."""
    assert fitted.log is not None
    rows = fitted.log.sequence(stamps, np.asarray(given.copy().numbers), past)
    return in_table_order(rows, given.codes), trace(fitted, rows, given.codes, past)


@np.errstate(all="ignore")
def trace(fitted: FittedModel, rows: Sequenced, codes: Ints, past: Past) -> Trace:
    log = fitted.log
    assert log is not None
    slices = threads.slices(len(rows.given), max(64, _PART_CELLS // max(log.n_numbers, 1)))
    parts = [rows] if len(slices) <= 1 else [_part(rows, part) for part in slices]
    signals = [log.signal(_filled(fitted, part, codes), part, past) for part in parts]
    return Trace(
        rows,
        signals[0]
        if len(parts) == 1
        else Signal._make(map(np.concatenate, zip(*signals, strict=True))),
    )


@np.errstate(all="ignore")
def with_signal(fitted: FittedModel, statistics: Floats, trace: Trace) -> Floats:
    """Each row's own statistic, or the one that is as surprising as the evidence from its past."""
    at = np.flatnonzero(trace.signal.surprisals > _WORTH_A_MENTION)
    if len(at):
        equal = fitted.distribution.score_at(trace.signal.surprisals[at].clip(max=200))
        rows, statistics = trace.rows.ordered.order[at], statistics.copy()
        statistics[rows] = np.maximum(statistics[rows], fitted.scorer.to_statistic(equal))
    return statistics


def in_table_order(rows: Sequenced, codes: Ints) -> Rows:
    numbers = np.empty(rows.numbers.shape)
    numbers[rows.ordered.order] = rows.numbers
    return Rows(numbers, codes)


def _part(rows: Sequenced, part: slice) -> Sequenced:
    order, links, steps, last = rows.ordered
    ordered = Ordered(order[part], links[part], steps[part], last)
    return Sequenced(
        ordered, Stamps(*(each[part] for each in rows.stamps)), rows.given[part], rows.numbers[part]
    )


def _filled(fitted: FittedModel, rows: Sequenced, codes: Ints) -> Floats:
    block: Block = fitted.adjusted(Rows(rows.numbers, codes[rows.ordered.order]).block())
    if all_finite(block.numbers):
        return block.numbers.copy()
    return fitted.gaussian.filled(fitted.one_hot.expand(block))[0][:, : block.numbers.shape[1]]
