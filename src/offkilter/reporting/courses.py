"""One column over time, beside what was expected of it."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.explain.findings import Findings
from offkilter.logs.cycles import without_cycles
from offkilter.reporting.checked import Checked
from offkilter.reporting.scale import Scale
from offkilter.reporting.stretches import Stretch, log_group
from offkilter.reporting.traces import Trace
from offkilter.wording import quoted

WIDTH = 3.0  # of the band on each side, in standard deviations
_LEAST_SHOWN, _SHOWN_SHARE = 36, 0.6  # rows on each side of an episode
_FURTHER_ROWS = 150  # on each side, unseen, that give the band its width and a past
_FEWEST_CALM, _CLEARLY_CLOSER = 10, 0.7
_TELLING = 0.7  # of the most blamed rows that any view has outside its band
_BAND_REACH = 0.3  # beyond nearly all values; a wilder band is cut off
_MOST_LEVELS = 5
_MOST_CELLS = 5_000_000  # beyond this, a band over the whole table would be slow and a smear


type View = tuple[Floats, float]  # what is expected of each row, and its standard deviation


class Course(NamedTuple):
    trace: Trace
    rows: Ints  # of the table, in time order
    blamed: Mask  # those of them that were flagged for this column
    band: tuple[Floats, Floats] | None
    note: str = ""


def around(checked: Checked, findings: Findings, stretch: Stretch, name: str) -> Course:
    """Through an episode, with some time before and after. In a log of several groups, it is the
    one that was flagged most for this column."""
    order, note = stretch.order, ""
    places = np.arange(len(order))
    if (group := log_group(checked)) is not None:
        levels, own = checked.own.levels(group), stretch.flagged
        own = own[_blames(findings, own, name)] if _blames(findings, own, name).any() else own
        level = levels.gather(own).mode().sort()[0]
        places, note = places[(levels == level).to_numpy()[order]], f"{group} {quoted(level)}"
    first, stop = np.searchsorted(places, [stretch.first, stretch.last + 1])
    margin = max(_LEAST_SHOWN, int(_SHOWN_SHARE * (stop - first)))
    begin = max(first - margin - _FURTHER_ROWS, 0)
    rows = order[places[begin : stop + margin + _FURTHER_ROWS]]
    calm = ~findings.flagged[rows]
    calm[first - begin : stop - begin] = False
    shown = slice(max(first - margin, 0) - begin, stop + margin - begin)
    suspects = [each.column for each in stretch.culprits]
    course = _course(checked, findings, name, rows, calm, shown, suspects)
    return course._replace(note=", ".join(filter(None, [note, course.note])))


def throughout(checked: Checked, findings: Findings, name: str) -> Course:
    """Over the whole table. Outside a log, the band is the range of the training rows."""
    n_rows, trace = len(findings.scores), findings._trace
    rows = np.arange(n_rows) if trace is None else trace.rows.ordered.order
    is_one_log = trace is not None and log_group(checked) is None
    if is_one_log and n_rows * len(checked.columns) <= _MOST_CELLS:
        return _course(checked, findings, name, rows, ~findings.flagged[rows], slice(None), [])
    values, blamed = checked.own.values(name, rows), _blames(findings, rows, name)
    if not checked.is_seen_as_written(name):
        return Course(_trace(name, values, None), rows, blamed, None)
    mean, sd = checked.normal(checked.columns.index(name))
    band = np.full(n_rows, mean - WIDTH * sd), np.full(n_rows, mean + WIDTH * sd)
    return Course(Trace.of_column(name, values, mean, sd), rows, blamed, band)


def can_be_drawn(checked: Checked, name: str) -> bool:
    kind = checked.model.columns_.get(name)
    return name in checked.own and kind not in ("time", "identifier") and not checked.has_subgroups


def _blames(findings: Findings, rows: Ints, name: str) -> Mask:
    blamed = findings.flagged[rows].copy()
    blamed[blamed] = [
        row in findings.reasons and name in findings.blamed(row) for row in rows[blamed].tolist()
    ]
    return blamed


def _course(
    checked: Checked,
    findings: Findings,
    name: str,
    rows: Ints,
    calm: Mask,
    shown: slice,
    suspects: Sequence[str],
) -> Course:
    blamed, log, note = _blames(findings, rows[shown], name), checked.model.fitted_.log, ""
    if not checked.holds_numbers(name):
        return Course(_of_levels(checked, name, rows[shown], blamed), rows[shown], blamed, None)
    if log is not None and log.smoothing is not None:
        j, factor = checked.columns.index(name), log.smoothing.factor
        mean, sd, note = log.smoothing.means[j], checked.normal(j)[1] / factor, "moving average"
        values = mean + (checked.numbers(j)[rows] - mean) / factor
        centre = np.full(len(rows), mean)
    elif (rate := _rate(checked, findings, name, rows)) is not None:
        (values, centre, sd), note = rate, "rise in each step"
    else:
        values = checked.own.values(name, rows)
        centre, sd = _closest(checked, findings, name, rows, calm, suspects)
    band = centre[shown] - WIDTH * sd, centre[shown] + WIDTH * sd
    return Course(_trace(name, values[shown], band), rows[shown], blamed, band, note)


def _rate(
    checked: Checked, findings: Findings, name: str, rows: Ints
) -> tuple[Floats, Floats, float] | None:
    """Of a meter, whose readings would show nothing but a slope: its rises, and the usual one."""
    log, trace = checked.model.fitted_.log, findings._trace
    if log is None or trace is None or name not in checked.columns:
        return None
    places, j = trace.places[rows], checked.columns.index(name)
    levels = log.of_row(trace.rows, int(places[0])).levels
    at = np.flatnonzero((levels.columns == j) & levels.is_meter)
    if not len(at) or j in checked.model.fitted_.judged:
        return None
    rises = trace.rows.numbers[places, j]
    usual, spread = levels.usual[at[0]], float(levels.spreads[at[0]])
    return np.where(np.isfinite(rises), rises, np.nan), np.full(len(rows), usual), spread


def _closest(
    checked: Checked, findings: Findings, name: str, rows: Ints, calm: Mask, suspects: Sequence[str]
) -> View:
    """What is expected, and its standard deviation. The model has several views of a value: by
    itself, in its cycle and in its row. Of those that show what was blamed, the plainest is
    taken unless another fits the calm rows clearly better."""
    values, blamed = checked.own.values(name, rows), _blames(findings, rows, name)
    calm, others = calm & ~np.isnan(values), [each for each in suspects if each != name]
    is_plain, usual = checked.is_seen_as_written(name), checked.spread(name)

    def view(centre: Floats | None) -> list[View]:
        if centre is None or (is_plain and calm.sum() < _FEWEST_CALM):
            return []
        return [(centre, _spread((values - centre)[calm]) if calm.sum() >= _FEWEST_CALM else usual)]

    def n_outside(each: View) -> int:
        return int(np.count_nonzero(abs(values - each[0])[blamed] > WIDTH * each[1]))

    plain = (
        [(np.full(len(rows), checked.normal(checked.columns.index(name))[0]), usual)]
        if is_plain
        else []
    )
    views = view(_from_cycles(checked, findings, name, rows)) + view(
        _from_row(checked, name, rows, others)
    )
    whole_row = view(_from_row(checked, name, rows, ())) if others else []
    enough = _TELLING * max(map(n_outside, plain + views + whole_row), default=0)
    plain, views = ([each for each in own if n_outside(each) >= enough] for own in (plain, views))
    best = min(views, key=lambda each: each[1], default=None)
    if plain and best is not None:
        about_mean = min(usual, _spread((values - plain[0][0])[calm]))
        return best if best[1] < _CLEARLY_CLOSER * about_mean else plain[0]
    return best or [*plain, *whole_row, (np.full(len(rows), np.nan), np.nan)][0]


def _spread(errors: Floats) -> float:
    """About 0. A few wild ones do not widen it."""
    sizes = abs(errors[np.isfinite(errors)])
    if not len(sizes):
        return np.inf
    return float(np.hypot.reduce(sizes.clip(max=np.quantile(sizes, 0.99))) / np.sqrt(len(sizes)))


def _from_row(checked: Checked, name: str, rows: Ints, suspects: Sequence[str]) -> Floats | None:
    """Other `suspects` are left blank, since one wrong sensor would excuse another."""
    others = [each for each in suspects if each in checked.measurements]
    with warnings.catch_warnings(action="ignore"):
        expected = checked.model.expected(checked.own.frame(rows, blank=others))
    if name not in expected.columns or name not in checked.columns:
        return None
    centre, values = expected[name].to_numpy(), checked.own.values(name, rows)
    if period := checked.model.fitted_.schema.watched[checked.columns.index(name)].period:
        centre = centre + period * np.nan_to_num((values - centre) / period).round()
    # What is expected of a wandering column rests on its own value.
    is_lost = np.isnan(values) & (not checked.is_seen_as_written(name))
    return np.where(is_lost | ~np.isfinite(centre), np.nan, centre)


@np.errstate(all="ignore")
def _from_cycles(checked: Checked, findings: Findings, name: str, rows: Ints) -> Floats | None:
    log, trace = checked.model.fitted_.log, findings._trace
    if log is None or trace is None or name not in checked.columns:
        return None
    places = trace.places[rows]
    own, j = log.of_row(trace.rows, int(places[0])), checked.columns.index(name)
    charts = own.charts
    if charts is None or not any(j in charts.columns[each.columns] for each in charts.cycles):
        return None
    z = (trace.rows.numbers[places][:, charts.columns] - charts.means) / charts.scales
    local, misfits = trace.rows.stamps.local[places], own.start().misfits
    if len(misfits):
        local = charts.cycles[0].aligned(z, local, misfits)
    k = charts.columns.tolist().index(j)
    left = without_cycles(z, local, charts.cycles)[0][:, k]
    return checked.own.values(name, rows) - left * charts.scales[k]


def _trace(name: str, values: Floats, band: tuple[Floats, Floats] | None) -> Trace:
    """The axis is linear over the band and nearly all values."""
    parts = [part[np.isfinite(part)] for part in (values, *(band or ()))]
    ends = [
        end
        for part in parts
        if len(part)
        for end in np.quantile(part, [0.02, 0.98], method="nearest")
    ]
    low, high = float(min(ends, default=0)), float(max(ends, default=1))
    reach = _BAND_REACH * (high - low)
    shown = np.concatenate([values, *(edge.clip(low - reach, high + reach) for edge in band or ())])
    return Trace(name, values, Scale.around(low, high, shown, (1, 1)))


def _of_levels(checked: Checked, name: str, rows: Ints, blamed: Mask) -> Trace:
    """The commonest levels, and the commonest of those to blame."""
    levels = checked.own.levels(name).gather(rows)
    every, wrong = (
        [level for level, _ in Counter(each).most_common()]
        for each in (levels, levels.filter(blamed))
    )
    labels = list(dict.fromkeys([*every[: _MOST_LEVELS - 2], *wrong, *every]))[:_MOST_LEVELS]
    heights = levels.replace_strict(labels, range(len(labels)), default=len(labels)).to_numpy()
    labels += ["others"] * (len(every) > len(labels))
    scale = Scale.around(-0.4, len(labels) - 0.6, np.empty(0))
    return Trace(name, heights.astype(float), scale, levels=tuple(labels))
