"""Reasons that come from a row's past."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.explain.phrases import Reason
from offkilter.explain.shown import Shown
from offkilter.logs.model import Streams
from offkilter.logs.rows import CYCLE, FREEZE, JUMP, SCATTER, SHIFT
from offkilter.logs.smoothing import Smoothing
from offkilter.model.fitted import FittedModel
from offkilter.model.log_stages import Trace, with_signal
from offkilter.tables.rows import Rows
from offkilter.wording import exact, listed, measured, observed, quoted

_OUT = 2.5  # standard deviations
_KINDS = {SHIFT: "shift", SCATTER: "scatter", JUMP: "jump", CYCLE: "cycle", FREEZE: "frozen"}


def with_log_reasons(
    fitted: FittedModel, trace: Trace, rows: Rows, flagged: Ints, own: dict[int, list[Reason]]
) -> dict[int, list[Reason]]:
    """`own` are the reasons of the rows that are abnormal by themselves."""
    assert fitted.log is not None
    names, places, found = [c.name for c in fitted.schema.watched], trace.places, {}
    shown = Shown.of(fitted, rows, flagged)
    for i, row in enumerate(flagged.tolist()):
        at = int(places[row])
        columns = fitted.log.of_row(trace.rows, at).levels.columns.tolist()
        followed = {names[j]: k for k, j in enumerate(columns)}
        reasons = [_in_own_terms(fitted, trace, at, each, followed) for each in own.get(row, ())]
        is_told = any(names[trace.signal.columns[at]] in each.columns for each in reasons)
        is_strong = trace.signal.surprisals[at] > -np.log(fitted.alpha)
        if not reasons or (is_strong and (not is_told or trace.signal.kinds[at] == FREEZE)):
            reasons.append(_from_signal(fitted, trace, at, followed))
        reasons = [_in_context(shown, i, trace, at, each) for each in reasons]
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


def _in_context(shown: Shown, i: int, trace: Trace, at: int, reason: Reason) -> Reason:
    """The log's stages saw the number in standard deviations from what its context suggests."""
    fitted, name = shown.fitted, reason.columns[0] if reason.columns else ""
    j = next((j for j in fitted.judged if fitted.schema.watched[j].name == name), None)
    if (
        j is None
        or reason.kind in ("frozen", "unusable", "like a known fault")
        or np.isnan(shown.numbers[i, j])
    ):
        return reason
    centre, spread = shown.cell_in_units(i, j, 0.0, 1.0)
    expected, grounds = measured(centre, spread), listed(shown.grounds(i, j))
    text = f"{name} is {observed(shown.numbers[i, j], spread)}; "
    text += f"expected {expected} +/- {measured(spread, spread)}"
    text += f" given {grounds}" * bool(grounds)
    if reason.kind in ("shift", "scatter"):
        way = (
            "erratic"
            if reason.kind == "scatter"
            else "high"
            if trace.signal.sizes[at] > 0
            else "low"
        )
        text += f", and it has been {way} since{reason.text.partition(' since')[2]}"
    elif abs(trace.rows.given[at, j]) < _OUT:
        text += ", which is unusual beside the rows before and the other columns"
    return Reason(reason.columns, text, reason.kind, expected)


def _in_own_terms(
    fitted: FittedModel, trace: Trace, at: int, reason: Reason, followed: dict[str, int]
) -> Reason:
    """The method saw a slow column's change or a meter's rate, which is no cell of the table."""
    assert fitted.log is not None
    if reason.kind == "like a known fault":
        if fitted.log.smoothing or fitted.log.streams or followed.keys() & set(reason.columns):
            known = reason.text.rpartition(" resembles ")[2]
            return reason.reworded(f"{listed(list(reason.columns))}: the row resembles {known}")
        return reason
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
        return Reason(reason.columns, f"{text} +/- {measured(spread, spread)}", "rate")
    expected = f"{measured(value - change + usual, spread)} +/- {measured(spread, spread)}"
    others = [other for other in reason.columns if other != name]
    text = f"{name} is {observed(value, spread)}; expected {expected} from its last values"
    if abs(change - usual) < 2 * spread:
        text = f"{name} changed unusually beside {others[0] if others else 'the other columns'}"
    return Reason((name, *others), text, "jump", measured(value - change + usual, spread))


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
            "combination",
        )
    text += f"; expected {measured(mean, spread)} +/- {measured(spread, spread)}"
    return Reason((numbers[j],), text, expected=measured(mean, spread))


def _with_group(fitted: FittedModel, trace: Trace, at: int, reason: Reason) -> Reason:
    group = fitted.log.clock.group if fitted.log else None
    if trace.rows.streams is None or group in reason.columns or f"given {group} " in reason.text:
        return reason
    levels = next(column.levels or () for column in fitted.schema.watched if column.name == group)
    level = trace.rows.streams[at]
    return (
        reason.reworded(f"{reason.text} ({group} {quoted(levels[level])})")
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
        return Reason(reason.columns, f"{text}, which disagrees with the other columns", "shift")
    text += f"; expected {measured(usual, spread)} +/- {measured(spread, spread)}"
    return Reason(reason.columns, text, "shift", measured(usual, spread))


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
        text = f"{name} has been frozen at {exact(trace.rows.written[at, j])} {since}"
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
    return Reason(
        (name,), text, _KINDS[kind], measured(value - size, spread) if kind in (JUMP, CYCLE) else ""
    )
