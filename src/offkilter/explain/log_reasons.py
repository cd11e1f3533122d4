"""Reasons that come from a row's past."""

from typing import Any

import numpy as np

from offkilter.arrays import Floats
from offkilter.explain.phrases import Reason
from offkilter.logs.model import CYCLE, FREEZE, JUMP, SHIFT
from offkilter.logs.smoothing import Smoothing
from offkilter.model.fitted import FittedModel
from offkilter.model.log_stages import Trace, with_signal
from offkilter.wording import exact, measured, observed


def with_log_reasons(
    fitted: FittedModel, trace: Trace, flagged: list[int], own: dict[int, list[Reason]]
) -> dict[int, list[Reason]]:
    """`own` are the reasons of the rows that are abnormal by themselves."""
    assert fitted.log is not None
    names, places, found = [c.name for c in fitted.schema.watched], trace.places, {}
    followed = {names[j]: k for k, j in enumerate(fitted.log.levels.columns.tolist())}
    for row in flagged:
        at = int(places[row])
        reasons = [_in_own_terms(fitted, trace, at, each, followed) for each in own.get(row, ())]
        is_told = any(names[trace.signal.columns[at]] in each.columns for each in reasons)
        is_strong = trace.signal.surprisals[at] > -np.log(fitted.alpha)
        if not reasons or (is_strong and (not is_told or trace.signal.kinds[at] == FREEZE)):
            reasons.append(_from_signal(fitted, trace, at, followed))
        found[row] = reasons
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


def add_levels(expected: dict[str, Any], fitted: FittedModel, trace: Trace) -> None:
    """An expected change becomes an expected value."""
    assert fitted.log is not None
    for j in fitted.log.levels.columns:
        levels = (trace.rows.given[:, j] - trace.rows.numbers[:, j])[trace.places]
        expected[fitted.schema.watched[j].name] += levels


def _in_own_terms(
    fitted: FittedModel, trace: Trace, at: int, reason: Reason, followed: dict[str, int]
) -> Reason:
    """The method saw a slow column's change or a meter's rate, which is no cell of the table."""
    assert fitted.log is not None
    if (smoothing := fitted.log.smoothing) is not None:
        return _of_average(fitted, smoothing, trace.rows.numbers[at], reason)
    name = next((name for name in reason.columns if name in followed), None)
    if name is None or (name != reason.columns[0] and f"{name} at " not in reason.text):
        return reason
    levels, k = fitted.log.levels, followed[name]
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
        fitted.log.clock,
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
        charts = fitted.log.charts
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
