"""Reasons that come from a row's past."""

from typing import Any

import numpy as np

from offkilter.arrays import Floats
from offkilter.explain.phrases import Reason
from offkilter.logs.model import Streams
from offkilter.logs.rows import CYCLE, FREEZE, JUMP, SHIFT
from offkilter.logs.smoothing import Smoothing
from offkilter.model.fitted import FittedModel
from offkilter.model.log_stages import Trace, with_signal
from offkilter.wording import exact, listed, measured, observed, quoted


def with_log_reasons(
    fitted: FittedModel, trace: Trace, flagged: list[int], own: dict[int, list[Reason]]
) -> dict[int, list[Reason]]:
    """`own` are the reasons of the rows that are abnormal by themselves."""
    assert fitted.log is not None
    names, places, found = [c.name for c in fitted.schema.watched], trace.places, {}
    for row in flagged:
        at = int(places[row])
        columns = fitted.log.of_row(trace.rows, at).levels.columns.tolist()
        followed = {names[j]: k for k, j in enumerate(columns)}
        reasons = [_in_own_terms(fitted, trace, at, each, followed) for each in own.get(row, ())]
        is_told = any(names[trace.signal.columns[at]] in each.columns for each in reasons)
        is_strong = trace.signal.surprisals[at] > -np.log(fitted.alpha)
        if not reasons or (is_strong and (not is_told or trace.signal.kinds[at] == FREEZE)):
            reasons.append(_from_signal(fitted, trace, at, followed))
        found[row] = [_with_group(fitted, trace, at, each) for each in reasons]
    return found


def add_log_blame(
    blame: dict[str, Floats], fitted: FittedModel, trace: Trace, alone: Floats
) -> None:
    """Where a row's past is the stronger evidence, that column tops the others."""
    raised = with_signal(fitted, alone, trace) > alone
    top, columns = (
        np.max(list(blame.values()), axis=0, initial=1e-9),
        trace.signal.columns[trace.places],
    )
    for j in np.unique(columns[raised]):
        name = fitted.schema.watched[j].name
        blame[name] = np.where(raised & (columns == j), 2 * top, blame[name])


@np.errstate(all="ignore")
def add_levels(expected: dict[str, Any], fitted: FittedModel, trace: Trace) -> None:
    """An expected change becomes an expected value."""
    assert fitted.log is not None
    rows, streams, places = trace.rows, fitted.log.streams, trace.places
    for j in range(fitted.schema.n_numbers) if streams else fitted.log.levels.columns:
        name = fitted.schema.watched[j].name
        levels = np.nan_to_num(rows.given[:, j] - rows.numbers[:, j])[places]
        if streams is not None and rows.streams is not None:
            own = rows.streams[places]
            expected[name] = streams.means[own, j] + expected[name] * streams.scales[own, j]
        expected[name] += levels


def _in_own_terms(
    fitted: FittedModel, trace: Trace, at: int, reason: Reason, followed: dict[str, int]
) -> Reason:
    """The method saw a slow column's change or a meter's rate, which is no cell of the table."""
    assert fitted.log is not None
    if (smoothing := fitted.log.smoothing) is not None:
        return _of_average(fitted, smoothing, trace.rows.numbers[at], reason)
    name = next((name for name in reason.columns if name in followed), None)
    if name is None and fitted.log.streams is not None:
        return _in_own_units(fitted, fitted.log.streams, trace, at, reason)
    if name is None or (name != reason.columns[0] and f"{name} at " not in reason.text):
        return reason
    levels, k = fitted.log.of_row(trace.rows, at).levels, followed[name]
    value, change = (each[at, levels.columns[k]] for each in (trace.rows.given, trace.rows.numbers))
    usual, spread = levels.usual[k], levels.spreads[k]
    if not np.isfinite(change):
        return reason
    if levels.is_meter[k]:
        text = (
            f"{name} rose by {measured(change, spread)} a step; expected {measured(usual, spread)}"
        )
        return Reason(reason.columns, f"{text} +/- {measured(spread, spread)}")
    expected = f"{measured(value - change + usual, spread)} +/- {measured(spread, spread)}"
    others = [other for other in reason.columns if other != name]
    text = f"{name} is {observed(value, spread)}; expected {expected} from its last values"
    if abs(change - usual) < 2 * spread:
        text = f"{name} changed unusually beside {others[0] if others else 'the other columns'}"
    return Reason((name, *others), text)


def _in_own_units(
    fitted: FittedModel, streams: Streams, trace: Trace, at: int, reason: Reason
) -> Reason:
    """The method saw each group's numbers in its own standard deviations."""
    numbers = [column.name for column in fitted.schema.watched[: fitted.schema.n_numbers]]
    j = next((numbers.index(name) for name in reason.columns if name in numbers), None)
    if j is None or trace.rows.streams is None or not np.isfinite(value := trace.rows.given[at, j]):
        return reason
    mean, spread = (each[trace.rows.streams[at], j] for each in (streams.means, streams.scales))
    others = [
        name
        for name in reason.columns
        if name not in (numbers[j], fitted.log and fitted.log.clock.group)
    ]
    text = f"{numbers[j]} is {observed(value, spread)}"
    if abs(value - mean) < 2 * spread:
        return Reason(
            reason.columns,
            f"{text}, which is unusual beside {listed(others or ['the rest of its row'])}",
        )
    return Reason(
        (numbers[j],), f"{text}; expected {measured(mean, spread)} +/- {measured(spread, spread)}"
    )


def _with_group(fitted: FittedModel, trace: Trace, at: int, reason: Reason) -> Reason:
    group = fitted.log.clock.group if fitted.log else None
    if trace.rows.streams is None or group in reason.columns:
        return reason
    levels = next(column.levels or () for column in fitted.schema.watched if column.name == group)
    level = trace.rows.streams[at]
    return (
        reason._replace(text=f"{reason.text} ({group} {quoted(levels[level])})")
        if level < len(levels)
        else reason
    )


def _of_average(fitted: FittedModel, smoothing: Smoothing, row: Floats, reason: Reason) -> Reason:
    names = [column.name for column in fitted.schema.watched]
    if not reason.columns or not np.isfinite(row[j := names.index(reason.columns[0])]):
        return reason
    usual, spread = smoothing.means[j], fitted.gaussian.scale[j] / smoothing.factor
    average = usual + (row[j] - smoothing.means[j]) / smoothing.factor
    text = f"{names[j]} has lately averaged {measured(average, spread)}"
    if abs(average - usual) < 2 * spread:
        return Reason(reason.columns, f"{text}, which disagrees with the other columns")
    return Reason(
        reason.columns, f"{text}; expected {measured(usual, spread)} +/- {measured(spread, spread)}"
    )


def _from_signal(fitted: FittedModel, trace: Trace, at: int, followed: dict[str, int]) -> Reason:
    assert fitted.log is not None
    clock, (_, kind, j, size, spread, age) = (
        fitted.log.of_row(trace.rows, at).clock,
        (each[at].item() for each in trace.signal),
    )
    name, value = fitted.schema.watched[j].name, trace.rows.given[at, j]
    since = f"since {clock.text(trace.rows.stamps.local[at] - age * clock.step)}"
    subject = f"{name}'s change from row to row" if name in followed else name
    if kind == FREEZE:
        text = f"{name} has been frozen at {exact(value)} {since}"
    elif kind == SHIFT:
        way = "high" if size > 0 else "low"
        text = f"{subject} has been about {measured(abs(size), abs(size))} {way} {since}"
    elif kind in (JUMP, CYCLE):
        charts = fitted.log.of_row(trace.rows, at).charts
        cycles = [
            c.name
            for c in (charts.cycles if charts else ())
            if charts and j in charts.columns[c.columns]
        ]
        ground = (
            f"at this time of the {cycles[-1]}"
            if kind == CYCLE and cycles
            else "from the rows before and the other columns"
        )
        expected = f"{measured(value - size, spread)} +/- {measured(spread, spread)}"
        text = f"{name} is {observed(value, spread)}; expected {expected} {ground}"
    else:
        text = f"{subject} has been about {size:.2g} times as erratic as usual {since}"
    return Reason((name,), text)
