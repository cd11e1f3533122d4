"""Tests of a whole table against the training rows.

Each compares two samples, and counts dependent rows as the fewer independent ones that they are
worth. A change below its least size does not count, however many rows show it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from offkilter.arrays import Floats, Mask
from offkilter.model.baseline import stretch_length
from offkilter.monitoring.reference import Reference
from offkilter.monitoring.tally import CLIP, Segments, Tally
from offkilter.wording import exact, measured, quoted

ALPHA_SHARE = 0.4  # the rest is for the evidence of rows
WHOLE_ROWS = "(whole rows)"
_LEAST_SHIFT, _LEAST_SHIFT_IN_NEW_CONTEXT = 0.3, 1.5  # standard deviations
_LEAST_SPREAD_RATIO = 1.3
_LEAST_SHARE = 0.1
_LEAST_CORRELATION_CHANGE = 0.3
_LONG_TAILED = 6.0  # a kurtosis at which a few rows decide a correlation
_FEWEST_FOR_A_MEAN, _FEWEST_FOR_A_SPREAD, _SHORTEST_FREEZE = 5, 20, 5


class Change(NamedTuple):
    column: int  # among the watched; -1 for whole rows
    p_value: float  # allowing for the other columns
    text: str


class Drift(NamedTuple):
    column: str
    p_value: float
    flagged: bool
    reason: str


def find_drift(reference: Reference, new: Tally | None) -> list[Drift]:
    """A line for each watched column, in table order, and one more if whole rows repeat."""
    schema, alpha = reference.fitted.schema, reference.fitted.alpha
    with np.errstate(all="ignore"):
        changes = [
            change._replace(p_value=min(change.p_value * len(_TESTS) / ALPHA_SHARE, 1))
            for test in _TESTS
            for change in (() if new is None else test(reference, new))
            if change.p_value < 1
        ]
    by_name: dict[str, list[Change]] = {
        c.name: [] for c in schema.columns if c.watched and not c.is_retired
    }
    for change in changes:
        if change.column >= 0 or change.p_value < alpha:
            name = schema.watched[change.column].name if change.column >= 0 else WHOLE_ROWS
            by_name.setdefault(name, []).append(change)
    # A column that is frozen or shifted has another spread and other correlations for that reason.
    told = {
        name: [each.text for each in own if each.p_value < alpha][:1]
        for name, own in by_name.items()
    }
    return [
        Drift(
            name,
            min((each.p_value for each in own), default=1.0),
            bool(told[name]),
            "".join(told[name]),
        )
        for name, own in by_name.items()
    ]


def drift_table(drift: list[Drift]) -> dict[str, np.ndarray | pl.Series]:
    columns, p_values, flagged, reasons = zip(*drift, strict=True)
    values = pl.Series(columns), np.array(p_values, float), np.array(flagged), pl.Series(reasons)
    return dict(zip(Drift._fields, values, strict=True))


def _name(reference: Reference, j: int, as_written: bool = False) -> str:
    name, log = reference.fitted.schema.watched[j].name, reference.fitted.log
    if j in reference.fitted.judged and not as_written:
        return f"{name} (in standard deviations from what is expected)"
    if as_written:
        return name
    if log and log.streams and j < log.n_numbers:
        return f"{name} (in standard deviations of its {log.clock.group})"
    return f"{name}'s change from row to row" if log and j in log.levels.columns else name


def _against(before: str) -> str:
    return f", against {before} in training"


def _worth(reference: Reference, new: Tally, times: Floats) -> tuple[Floats, Floats]:
    """The independent values in each number column of the training rows, and of the new ones."""
    later = np.maximum(reference.in_new_rows(times), new.autocorrelation_times)
    return np.maximum(reference.own.counts / times, 1), np.maximum(new.counts / later, 1)


def _is_in_new_context(reference: Reference, new: Tally) -> Mask:
    """Where the context is unlike any in training, less is expected of a number. Its deviations
    are then small, and all err the same way."""
    is_judged = np.isin(np.arange(len(new.counts)), list(reference.fitted.judged))
    return is_judged & (new.variances < reference.own.variances / _LEAST_SPREAD_RATIO)


def _two_sided(t: Floats, worth: Floats) -> Floats:
    return 2 * special.stdtr(np.maximum(worth - 1, 2), -abs(t))


def _frozen(reference: Reference, new: Tally) -> Iterator[Change]:
    usual, runs, n = reference.longest_runs, new.runs, reference.own.n_rows
    if not reference.baseline.is_unbroken:
        return
    # The chance of staying: that which makes the longest training run a usual one, or that among
    # the table's other rows, which may have fewer decimals. Real runs outlast chance, hence the 2.
    others = (runs.repeats - runs.longest + 1) / np.maximum(new.n_rows - runs.longest, 10)
    stay = np.maximum(float(n) ** (-1 / np.maximum(usual, 1)), others)
    p = len(stay) * new.n_rows * stay ** ((runs.longest - 1) / 2)
    counts = runs.longest >= np.maximum(3 * usual, _SHORTEST_FREEZE)
    counts &= usual < stretch_length(reference.baseline) / 2
    counts[:-1] &= reference.scale.factor > 0
    for j in np.flatnonzero(counts).tolist():
        where = f"{runs.longest[j]:,} rows from row {runs.start[j] + 1:,}"
        if j < len(counts) - 1:
            name = _name(reference, j, as_written=j in reference.fitted.judged)
            yield Change(j, p[j], f"{name} is frozen at {exact(runs.value[j])} for {where}")
        else:
            yield Change(-1, p[j], f"one row is repeated for {where}")


def _repeated(reference: Reference, new: Tally) -> Iterator[Change]:
    own, m, repeated = reference.own, new.n_rows, new.n_repeated
    varying = np.append(reference.scale.factor > 0, False)
    if repeated < _LEAST_SHARE * m or varying.sum() < 2 or own.n_repeated > 0.01 * own.n_rows:
        return
    # The chance that two rows are equal: as in training, or as the table's own values make it.
    alike = 2 * (own.n_repeated + 0.5) / own.n_rows**2
    if not own.n_repeated:
        alike = min(alike, float(np.sqrt(np.prod(_match_chances(reference)[varying[:-1]]))))
    alike = max(
        alike, float(np.prod((new.runs.repeats[varying] - new.runs.repeats[-1]).clip(0) / m))
    )
    expected = 3 * alike * m * m / 2 + 2 * m * (own.n_repeated + 1) / own.n_rows
    before = own.n_repeated / own.n_rows
    text = f"{repeated / m:.0%} of the rows are copies of others{_against(f'{before:.0%}')}"
    yield Change(-1, float(special.pdtrc(repeated - 1, expected)), text)


def _match_chances(reference: Reference) -> Floats:
    counts = (np.unique(x, return_counts=True)[1] for x in reference.baseline.as_written.T)
    return np.array([(each @ (each - 1) + 1) / each.sum() ** 2 for each in counts])


def _share_p_values(reference: Reference, had: np.ndarray, counts: np.ndarray, m: int) -> Floats:
    """A likelihood-ratio test. `had` marks the training rows with each property."""
    times = reference.times_of(had)
    sizes = np.maximum([len(had) / times, m / reference.in_new_rows(times)], 1)
    shares = np.array([had.mean(axis=0), counts / m])
    pooled = (shares * sizes).sum(axis=0) / sizes.sum(axis=0)
    # Half a row nearer to each other, since counts are whole.
    shares -= np.clip(shares - pooled, -0.5 / sizes, 0.5 / sizes)
    ratio = special.rel_entr(shares, pooled) + special.rel_entr(1 - shares, 1 - pooled)
    return _two_sided(
        np.sqrt(2 * (sizes * ratio).sum(axis=0).clip(0)), np.where(times > 2, sizes[0], 1e3)
    )


def _blanks(reference: Reference, new: Tally) -> Iterator[Change]:
    had = reference.baseline.block.blanks()
    counts = np.append(new.n_rows - new.counts, [each[0] for each in new.levels])
    before = had.mean(axis=0)
    counts[[bool(column.accepted) for column in reference.fitted.schema.watched]] = 0
    if len(more := np.flatnonzero(counts / new.n_rows - before >= _LEAST_SHARE)):
        p = len(counts) * _share_p_values(reference, had[:, more], counts[more], new.n_rows)
        for j, own in zip(more.tolist(), p, strict=True):
            text = f"is blank in {counts[j]:,.0f} of {new.n_rows:,} rows" + _against(
                f"{before[j]:.0%}"
            )
            yield Change(j, own, f"{_name(reference, j, as_written=True)} {text}")


def _levels(reference: Reference, new: Tally) -> Iterator[Change]:
    schema = reference.fitted.schema
    for at, (codes, counts) in enumerate(zip(reference.baseline.codes.T, new.levels, strict=True)):
        common, m, j = reference.common_levels(at), int(counts[1:].sum()), schema.n_numbers + at
        if m < _FEWEST_FOR_A_MEAN or not len(common) or schema.watched[j].names_groups:
            continue
        had = codes[codes >= 0, None] == common
        before, now = had.mean(axis=0), counts[common + 1] / m
        if len(moved := np.flatnonzero(abs(now - before) >= _LEAST_SHARE)):
            p = _share_p_values(reference, had[:, moved], counts[common[moved] + 1], m)
            k, levels = moved[p.argmin()], schema.watched[j].levels or ()
            text = f"is {quoted(levels[common[k]])} in {now[k]:.0%} of the rows"
            text += _against(f"{before[k]:.0%}")
            yield Change(
                j, p.min() * len(common) * len(new.levels), f"{_name(reference, j)} {text}"
            )


def _shifts(reference: Reference, new: Tally) -> Iterator[Change]:
    own, (n, m) = reference.own, _worth(reference, new, reference.times)
    shift = new.means - own.means
    # The table's own spread counts too, as a rare flag's does when a few rows have it.
    p = _two_sided(
        shift / np.sqrt(own.variances / n + np.maximum(own.variances, new.variances) / m), n
    )
    least = np.where(_is_in_new_context(reference, new), _LEAST_SHIFT_IN_NEW_CONTEXT, _LEAST_SHIFT)
    counts = (abs(shift) >= least) & (new.counts >= _FEWEST_FOR_A_MEAN)
    for j in np.flatnonzero(counts).tolist():
        yield Change(j, p[j] * len(p), _describe_shift(reference, new, j))


def _describe_shift(reference: Reference, new: Tally, j: int) -> str:
    before, sd = reference.scale.centre[j], 1 / reference.scale.factor[j]
    mean, usual = new.raw_sums[j] / new.counts[j], f"{measured(before, sd)} +/- {measured(sd, sd)}"
    way = "up" if new.means[j] > reference.own.means[j] else "down"
    text = f"{_name(reference, j)} has shifted {way}"
    if (onset := _onset(new.segments, j, reference.own.means[j])) is not None:
        row, size = onset
        by = f" by about {measured(abs(size) * sd, sd)}" if abs(size) < CLIP - 1.5 else ""
        return f"{text}{by} from about row {row + 1:,}{_against(usual)}"
    return f"{text}: it averages {measured(mean, sd)}{_against(usual)}"


def _onset(segments: Segments, j: int, usual: float) -> tuple[int, float] | None:
    """The likeliest first row of a lasting shift, and its size. None if it is there throughout."""
    counts = np.cumsum(segments.counts[::-1, j])[::-1]
    excess = np.cumsum(segments.sums[::-1, j])[::-1] - usual * counts
    gains = np.nan_to_num(excess**2 / counts) * (excess * excess[0] > 0)
    best = int(gains.argmax())
    if gains[best] < gains[0] + 6:
        return None
    return int(segments.lengths[:best].sum()), float(excess[best] / counts[best])


def _spreads(reference: Reference, new: Tally) -> Iterator[Change]:
    log_ratio = np.log(np.maximum(new.variances / reference.own.variances, 1e-12))
    counts = reference.is_measurement & (abs(log_ratio) >= 2 * np.log(_LEAST_SPREAD_RATIO))
    counts &= ~_is_in_new_context(reference, new)
    if not counts.any():
        return
    squares = reference.z**2
    n, m = _worth(reference, new, np.maximum(reference.times_of(squares), reference.times))
    # The cube root makes a variance nearly normal. Long tails leave it fewer degrees of freedom.
    n, m = (2 * each / np.maximum(reference.kurtosis - 1, 2) for each in (n, m))
    root = np.exp(log_ratio / 3)
    p = _two_sided(
        (root * (1 - 2 / (9 * n)) - (1 - 2 / (9 * m)))
        / np.sqrt(2 / (9 * m) + 2 * root**2 / (9 * n)),
        n,
    )
    for j in np.flatnonzero(counts & (m >= _FEWEST_FOR_A_SPREAD)).tolist():
        ratio = np.exp(log_ratio[j] / 2)
        how = "more" if ratio > 1 else "less"
        text = f"varies {how}: its standard deviation is about {ratio:.2g} times that in training"
        yield Change(j, p[j] * len(p), f"{_name(reference, j)} {text}")


def _correlations(reference: Reference, new: Tally) -> Iterator[Change]:
    paired = reference.scale.paired
    before, now = reference.own.correlations(paired), new.correlations(paired)
    n, m = (each[paired] for each in _worth(reference, new, reference.times))
    is_full = (
        np.minimum(new.counts / new.n_rows, reference.own.counts / reference.own.n_rows)[paired]
        > 0.9
    )
    usable = is_full & (np.minimum(n, m) >= _FEWEST_FOR_A_SPREAD)
    usable &= (reference.kurtosis < _LONG_TAILED)[paired] & ~_is_in_new_context(reference, new)[
        paired
    ]
    counts = (abs(now - before) >= _LEAST_CORRELATION_CHANGE) & np.outer(usable, usable)
    if not counts.any():
        return
    n, m = np.minimum.outer(n, n), np.minimum.outer(m, m)
    error = np.sqrt(reference.correlation_variances * (1 / (n - 3) + 1 / (m - 3)))
    p = np.where(
        counts,
        _two_sided(
            (np.arctanh(now) - np.arctanh(before)) / error,
            np.minimum(n, m) / reference.correlation_variances,
        ),
        1,
    )
    # Of a pair, the column with more changed correlations is the likelier to be at fault.
    n_changed = counts.sum(axis=1)
    for i in np.flatnonzero(n_changed).tolist():
        k = int(p[i].argmin())
        if n_changed[i] >= n_changed[k]:
            text = f"correlates with {_name(reference, paired[k])} at {now[i, k]:z.2f}"
            text += _against(f"{before[i, k]:z.2f}")
            n_pairs = len(paired) * (len(paired) - 1) / 2
            yield Change(int(paired[i]), p[i, k] * n_pairs, f"{_name(reference, paired[i])} {text}")


# The first that finds something gives a column's reason.
_TESTS: tuple[Callable[[Reference, Tally], Iterator[Change]], ...] = (
    *(_frozen, _repeated, _blanks, _levels),
    *(_shifts, _spreads, _correlations),
)
