"""A number's usual value and spread in each level of a category."""

from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints
from offkilter.calibration.folds import N_FOLDS
from offkilter.native.compiling import kernel
from offkilter.records.features import Features
from offkilter.records.sample import Sample
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_CLIP = 5.0  # standard deviations; slips among the training rows must not stretch a level
_TIED = 0.3  # the share of rows at their level's median from which it is a list price or a setting
_LEAST_SPREAD, _LEAST_IF_TIED = 1e-3, 0.3  # of the spread among all rows, and of the usual level's
_BLANKS_FOR_A_LEVEL, _ROWS_A_SLOPE = 30, 5
_LEFT_BY_A_LINE = 0.5  # of the variance within levels, for columns that were not given
_LISTED_PRIOR = 20  # rows
_RATIO_GAIN = 0.02  # in log likelihood a row


class Line(Stored, tag="within-levels-line"):
    """What other columns add, in every level alike."""

    features: Features
    slopes: Annotated[Floats, "f"]


class LevelEffects(Stored, tag="level-effects"):
    """Empirical Bayes: a level with few rows is drawn towards the others. The last two entries
    are for an unseen level and a blank. With a knee, all is on a ratio scale well above it."""

    category: Annotated[Ints, "1 < C"]
    knee: float
    centres: Annotated[Floats, "n"]
    spreads: Annotated[Floats, "n"]
    knows_blanks: bool  # else a blank stands for whichever level is nearest
    line: Line | None = None

    def expect(self, block: Block, y: Floats, caution: float) -> tuple[Floats, Floats]:
        own, shifts, doubts = block.codes[:, self.category[0]], np.zeros(len(y)), np.zeros(len(y))
        if self.line is not None:
            given = self.line.features.read(block)
            shifts = np.einsum("if,f->i", given.x + given.beyond, self.line.slopes)
            doubts = caution**2 * given.doubt(self.line.slopes)
        if not self.knows_blanks and (is_blank := (own < 0) & np.isfinite(y)).any():
            order, own = self._by_centre, own.copy()
            middles = (self.centres[order[1:]] + self.centres[order[:-1]]) / 2
            own[is_blank] = order[middles.searchsorted((y - shifts)[is_blank])]
        return self.centres[own] + shifts, np.sqrt(self.spreads[own] ** 2 + doubts)

    @cached_property
    def _by_centre(self) -> Ints:
        return np.argsort(self.centres[:-2])


def on_scale(values: Floats, knee: float) -> Floats:
    """The inverse hyperbolic sine is a logarithm that also takes 0 and negative values."""
    return np.arcsinh(values / knee) if knee else values


def off_scale(centres: Floats, spreads: Floats, knee: float) -> tuple[Floats, Floats]:
    """In the column's units."""
    return (
        (knee * np.sinh(centres), knee * np.cosh(centres) * spreads) if knee else (centres, spreads)
    )


class Trial(NamedTuple):
    effects: LevelEffects
    held_out: tuple[Floats, Floats]  # each row's centre and spread, from the other folds
    gain: float  # in held-out log likelihood a row, over one normal for all levels


def fit_effects(
    sample: Sample, column: int, field: int, folds: Ints, others: Features | None, needs_gain: bool
) -> Trial:
    """On the scale, plain or ratio, that predicts held-out rows better. A line on the `others`
    is fitted with the levels, or their centres and spreads would take in its variation."""
    values, n_levels = sample.number(column), sample.fields.n_levels[field]
    filled, levels = np.flatnonzero(np.isfinite(values)), sample.codes(field) % (n_levels + 2)
    ordered, given = np.sort(values[filled]), others and others.read(sample.block)
    resolution = np.diff(ordered)[np.diff(ordered) > 0].min(initial=np.ptp(ordered))
    knows_blanks = bool(np.count_nonzero(levels[filled] > n_levels) >= _BLANKS_FOR_A_LEVEL)
    trials, pooled = [], []
    for knee in _knees(ordered):
        y, stretch = on_scale(values, knee), np.hypot(values[filled], knee) if knee else 1.0
        whole = _centre_and_spread(on_scale(ordered, knee))
        pooled.append(_cost(y[filled], *whole, stretch))
        floor = max(_LEAST_SPREAD * whole[1], 0 if knee else resolution / 4)
        line, left, doubts = None, y, np.zeros(len(y))
        if (
            others
            and given
            and (slopes := _slopes(y[filled], given.x[filled], levels[filled], needs_gain))
            is not None
        ):
            line, left, doubts = Line(others, slopes), y - given.x @ slopes, given.doubt(slopes)
            whole, floor = _centre_and_spread(np.sort(left[filled])), floor / 100
        # Rows that lack one of the others would widen their level.
        known = filled[doubts[filled] == 0] if (doubts[filled] == 0).mean() > 0.5 else filled
        order = known[np.argsort(left[known], kind="stable")]
        order = order[np.argsort(levels[order], kind="stable")]
        centres, spreads = np.empty((2, len(y)))
        for fold in range(N_FOLDS):
            kept, inside = order[folds[order] != fold], folds == fold
            found = _estimate(left[kept], levels[kept], n_levels + 2, whole, floor)
            centres[inside], spreads[inside] = found[:, levels[inside]]
        centres, spreads = centres + np.nan_to_num(y - left), np.sqrt(spreads**2 + doubts)
        found = _estimate(left[order], levels[order], n_levels + 2, whole, floor)
        effects = LevelEffects(np.array([field]), knee, found[0], found[1], knows_blanks, line)
        if not knows_blanks and (blank := levels > n_levels).any():
            centres[blank], spreads[blank] = effects.expect(sample.block.take(blank), y[blank], 1)
        cost = _cost(y[filled], centres[filled], spreads[filled], stretch)
        trials.append(Trial(effects, (centres, spreads), -cost - _RATIO_GAIN * bool(knee)))
    best = max(trials, key=lambda trial: trial.gain)
    return best._replace(gain=best.gain + min(pooled))


def _slopes(y: Floats, x: Floats, levels: Ints, needs_gain: bool) -> Floats | None:
    """By regression on how rows differ from their level's mean, and again without the far ones."""
    kept = np.arange(len(y))
    for _ in range(2):
        counts = np.bincount(own := levels[kept])
        if (freedom := len(kept) - np.count_nonzero(counts)) < _ROWS_A_SLOPE * x.shape[1]:
            return None
        both = np.column_stack([x[kept], y[kept]])
        both -= np.array([np.bincount(own, each) for each in both.T]).T[own] / counts[own, None]
        products = both.T @ both
        slopes = np.linalg.solve(products[:-1, :-1] + 1e-3 * np.eye(x.shape[1]), products[:-1, -1])
        errors = both[:, -1] - both[:, :-1] @ slopes
        kept = kept[abs(errors) <= 3 * np.quantile(abs(errors), 0.9)]
    left = (errors @ errors) / (freedom - x.shape[1]) / (products[-1, -1] / freedom)
    return slopes if left < (_LEFT_BY_A_LINE if needs_gain else 0.98) else None


def _knees(ordered: Floats) -> list[float]:
    positive = ordered[ordered > 0]
    if len(positive) < len(ordered) / 2 or ordered[len(ordered) // 20] < 0:
        return [0.0]
    return [0.0, float(positive[0]) / (1 if ordered[0] <= 0 else 1e4)]


def _centre_and_spread(ordered: Floats) -> tuple[float, float]:
    end = len(ordered) // 200
    inner = ordered.clip(ordered[end], ordered[-1 - end])
    return float(inner.mean()), float(inner.std() or ordered.std() or 1.0)


def _cost(
    y: Floats, centres: Floats | float, spreads: Floats | float, slope: Floats | float
) -> float:
    """Minus the log likelihood under Student's t, which a few slips hardly move."""
    return float(
        np.mean(np.log(spreads * slope) + 2.5 * np.log1p(((y - centres) / spreads) ** 2 / 3))
    )


def _estimate(
    y: Floats, levels: Ints, n_levels: int, whole: tuple[float, float], floor: float
) -> Floats:
    """Centres and spreads. The rows are sorted by level, and within it by value."""
    result = np.repeat(np.array(whole)[:, None], n_levels, axis=1)
    counts = np.bincount(levels, minlength=n_levels)
    seen = np.flatnonzero(counts)
    n = counts[seen]
    if not (n > 1).any():
        return result
    means, spreads, ties = _summarise(y, (np.cumsum(counts) - counts)[seen], n, whole[1])
    spreads, weights = _shrunk_spreads(
        np.maximum(spreads, floor), (n - 1).astype(float), ties >= np.maximum(_TIED * n, 2)
    )
    errors = spreads**2 / n
    pool = means.mean()
    between = max(float(means.var() - errors.mean()), float(np.median(errors)) / len(seen))
    # A level that lies plainly apart is not drawn in, however alike the others are.
    trust = 1 / (1 + errors / np.maximum(between, (means - pool) ** 2 - 3 * errors))
    result[0, seen] = pool + trust * (means - pool)
    result[1, seen] = np.sqrt(spreads**2 + trust * errors) * _widening(weights)
    # A few levels say little of the next one.
    new = np.ones(n_levels, bool)
    new[seen] = False
    result[1, new] = np.sqrt(whole[1] ** 2 + between * 4 / len(seen))
    return result


def _widening(freedom: Floats) -> Floats:
    """Student's t against the normal, at a chance of 2%."""
    return special.stdtrit(freedom.clip(2), 0.99) / special.ndtri(0.99)


def _shrunk_spreads(spreads: Floats, freedom: Floats, tied: np.ndarray) -> tuple[Floats, Floats]:
    """With the degrees of freedom that each is worth. That a list price has not changed yet does
    not make it steadier than the others."""
    free, tied = (freedom > 0) & ~tied, tied & (freedom > 0)
    listed = np.sqrt(np.average(spreads[tied] ** 2, weights=freedom[tied])) if tied.any() else 0.0
    if 2 * freedom[tied].sum() > freedom.sum():
        listed = np.median(np.repeat(spreads, freedom.astype(int))).clip(listed / 2)
        variances = (freedom * spreads**2 + _LISTED_PRIOR * listed**2) / (freedom + _LISTED_PRIOR)
        return np.sqrt(variances).clip(0.8 * listed), freedom + _LISTED_PRIOR
    logs, noise = np.log(spreads[free]) + 0.6 / freedom[free], 0.75 / freedom[free]
    weights = 1 / (noise + 0.1)
    usual = np.average(logs, weights=weights)
    scatter = np.average((logs - usual) ** 2 - noise, weights=weights)
    prior = 0.75 / max(float(scatter), 0.02)
    shrunk = np.full(len(spreads), max(np.exp(usual), listed))
    shrunk[free] = np.exp((freedom[free] * logs + prior * usual) / (freedom[free] + prior))
    shrunk[tied] = np.maximum(spreads[tied], max(listed, _LEAST_IF_TIED * np.exp(usual)))
    return shrunk, freedom + max(prior, 0.5)


@kernel
def _summarise(y: Floats, starts: Ints, counts: Ints, most: float) -> Floats:
    """Each level's mean and standard deviation without its far values, and its rows at the median.
    Where most are tied, far means further than all rows spread."""
    out = np.zeros((3, len(starts)))
    for level in range(len(starts)):
        n = counts[level]
        own = y[starts[level] : starts[level] + n]
        middle, end = (own[n // 2] + own[(n - 1) // 2]) / 2, (n + 5) // 10
        reach = _CLIP * (own[n - 1 - end] - own[end]) / 2.56
        total, squares, kept = 0.0, 0.0, 0
        for value in own:
            out[2, level] += value == middle
        if out[2, level] >= _TIED * n:
            reach = max(reach, most)
        for value in own:
            if abs(value - middle) <= reach:
                total, squares, kept = (
                    total + value - middle,
                    squares + (value - middle) ** 2,
                    kept + 1,
                )
        out[0, level] = middle + total / kept
        out[1, level] = np.sqrt(max(squares - total**2 / kept, 0) / max(kept - 1, 1))
    return out


@kernel
def explained_shares(x: Floats, codes: Ints, n_levels: int, folds: Ints) -> Floats:
    """A quick look: the share of each centred column's variance that its level's mean in the
    other folds accounts for."""
    p = x.shape[1]
    sums, counts = np.zeros((n_levels + 1, N_FOLDS + 1, p)), np.zeros((n_levels + 1, N_FOLDS + 1))
    for i in range(len(x)):
        for slot in (folds[i], N_FOLDS):
            counts[codes[i], slot] += 1
            for j in range(p):
                sums[codes[i], slot, j] += x[i, j]
    left, total = np.zeros(p), np.full(p, 1e-300)
    for i in range(len(x)):
        level, fold = codes[i], folds[i]
        others = counts[level, N_FOLDS] - counts[level, fold] + 0.5
        for j in range(p):
            left[j] += (x[i, j] - (sums[level, N_FOLDS, j] - sums[level, fold, j]) / others) ** 2
            total[j] += x[i, j] ** 2
    return 1 - left / total
