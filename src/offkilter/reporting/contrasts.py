"""A column's distribution in the training rows and in the table, as the drift tests see both."""

from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats
from offkilter.reporting.checked import Checked
from offkilter.reporting.scale import tick_text

_N_BINS, _FEW_ROWS_BINS = 40, 12
_MOST_LEVELS = 6
_LEAST_BLANK = 0.02


class Contrast(NamedTuple):
    column: str
    shares: Floats  # 2 x bars: of the training rows, and of the table's
    edges: Floats | None  # of a histogram, whose outer bars hold whatever lies beyond
    labels: list[str]  # or else of each bar
    blanks: Floats | None = None  # the two shares, beside a histogram
    note: str = ""  # what the values are, if not the cells themselves


def contrast(checked: Checked, name: str) -> Contrast:
    baseline, schema = checked.model._monitored.reference.baseline, checked.model.fitted_.schema
    j = checked.columns.index(name)
    if (levels := schema.watched[j].levels) is not None:
        at, seen = j - schema.n_numbers, checked.seen
        codes = baseline.codes[:, at], seen.codes[seen.positions(np.arange(len(seen))), at]
        return _of_levels(name, [each + 1 for each in codes], ["blank", *levels, "never seen"])
    both = baseline.numbers[:, j], checked.numbers(j)
    distinct = np.unique(np.concatenate(both))
    if len(distinct) <= _MOST_LEVELS:
        labels = ["blank" if np.isnan(v) else tick_text(float(f"{v:.6g}")) for v in distinct]
        found = _of_levels(name, [np.searchsorted(distinct, each) for each in both], labels)
    else:
        found = _of_numbers(name, both)
    return found._replace(note=checked.terms(name))


def _of_levels(name: str, codes: list[np.ndarray], labels: list[str]) -> Contrast:
    """The levels that are commonest or have moved most, and the rest as one."""
    shares = np.array([np.bincount(each, minlength=len(labels)) / len(each) for each in codes])
    weights = shares.sum(axis=0) + 4 * abs(shares[1] - shares[0])
    kept = np.sort(np.argsort(-weights, kind="stable")[: min(_MOST_LEVELS, (weights > 0).sum())])
    shown, labels = shares[:, kept], [labels[at] for at in kept]
    if (weights > 0).sum() > len(kept):
        shown, labels = np.c_[shown, 1 - shown.sum(axis=1)], [*labels, "others"]
    return Contrast(name, shown, None, labels)


def _of_numbers(name: str, both: tuple[Floats, Floats]) -> Contrast:
    known = [each[~np.isnan(each)] for each in both]
    ends = [np.quantile(each, [0.005, 0.995], method="nearest") for each in known if len(each)]
    low, high = float(np.min(ends)), float(np.max(ends))
    n_bins = np.clip(2 * np.sqrt(min(map(len, both))), _FEW_ROWS_BINS, _N_BINS)
    width = (high - low) / n_bins or max(abs(low), 1) / n_bins
    # Bars a whole number of rounding steps wide, or some would hold two values and some one.
    step = min(np.diff(np.unique(each)).min(initial=np.inf) for each in known[:1])
    step = step if step <= high - low else width
    width = max(round(width / step), 1) * step if width < 1e6 * step else width
    edges = low - step / 2 + width * np.arange(-1, (high - low + step) // width + 3)
    counts = [np.histogram(each.clip(edges[0], edges[-1]), edges)[0] for each in known]
    sizes = np.array([len(each) for each in both])
    blanks = 1 - np.array([len(each) for each in known]) / sizes
    shares = np.array(counts) / sizes[:, None]
    return Contrast(name, shares, edges, [], blanks if blanks.max() >= _LEAST_BLANK else None)
