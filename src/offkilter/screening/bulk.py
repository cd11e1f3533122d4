"""Finding the rows that stand apart from a table, before they can pass for normal."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints, Mask
from offkilter.model.features import fit_features
from offkilter.model.training import TrainingRows
from offkilter.native.neighbours import NeighbourIndex
from offkilter.preprocessing.scaling import Scaling
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.tables.rows import Block

_N_LANDMARKS = 256
FEWEST_ROWS = 20
_CHANCE = 1e-4
_CORE = 0.75
_MOST_BLANK = 0.5
# A larger group is a mode of the table.
LARGEST_GROUP = 0.1
_LARGEST_SCATTER = 0.01
_WIDEST_GROUP = 2.0  # the ratio of its upper scores to its lower
_LEAST_JUMP = 1.35
# With a jump on top, a tight group must be twice as remote as is usual.
_LEAST_TIGHT = 1.5

Measure = Callable[[Floats], Floats]


def landmarks(x: Floats, rng: np.random.Generator) -> tuple[Floats, int]:
    """A few rows, and a quarter of their number: more than any small group can supply."""
    chosen = x[rng.permutation(len(x))[:_N_LANDMARKS]]
    return chosen, max(1, len(chosen) // 4)


def beyond_bulk(rows: TrainingRows) -> Ints:
    """The positions of the rows that a gap parts from the rest of the table."""
    features = fit_features(rows, scale=False, centre=False)
    kept = features.step(Scaling).kept
    # Beside a crowd of filled-in values, the real ones would stand apart.
    is_measured = np.isnan(rows.expanded).mean(axis=0)[kept] <= _MOST_BLANK
    is_number = (kept < rows.one_hot.n_numbers) & is_measured
    if rows.n_rows < FEWEST_ROWS or not is_number.any():
        return np.empty(0, np.intp)
    sample = features.apply(rows.sample).numbers[:, is_number]
    centre = np.median(sample, axis=0)
    sample -= centre
    cuts, left, most = [], sample, int(LARGEST_GROUP * len(sample)) + 1
    few = int(_LARGEST_SCATTER * len(sample)) + 1
    for measure, step in _measures(sample, rows.rng()):
        scores = measure(left)
        room = most - (len(sample) - len(left))
        cut = _gap(scores, room, step)
        if np.count_nonzero(scores >= cut) > few and _is_a_tail(scores, cut):
            cut = _gap(scores, min(room, few), step)
        if 0 < np.count_nonzero(scores >= cut) <= room:
            cuts.append((measure, cut))
            left = left[scores < cut]
    if not cuts or (left == left[0]).all():
        return np.empty(0, np.intp)

    def is_beyond(block: Block) -> Mask:
        x = features.apply(block).numbers[:, is_number] - centre
        return ~np.all([measure(x) < cut for measure, cut in cuts], axis=0)

    return rows.find(is_beyond)


def _is_a_tail(scores: Floats, cut: float) -> bool:
    """Rows lead up to the far ones, and those spread on outwards."""
    far, edge = scores[scores >= cut], scores[scores < cut].max()
    low, high = np.quantile(far, [0.1, 0.9])
    return bool(far.min() < _LEAST_JUMP * edge and high > _WIDEST_GROUP * low)


def _measures(x: Floats, rng: np.random.Generator) -> Iterator[tuple[Measure, float]]:
    """Ways in which rows may stand apart, each with how far one step of a count or a setting
    moves it. The columns of `x` have a median of 0."""
    least, low, high, most = np.quantile(x, [0, 0.15, 0.85, 1], axis=0)
    span = np.where(most > least, most - least, 1.0)
    robust = np.where(high > low, (high - low) / 2, span)
    n_values = count_values(x)
    standard = np.where(n_values >= FEW_VALUES, x.std(axis=0), span)
    smooth = np.flatnonzero((n_values >= FEW_VALUES) & (high > low))
    steps = np.zeros(len(span))
    for j in np.flatnonzero((n_values > 1) & (n_values < FEW_VALUES)):
        steps[j] = np.diff(np.unique(x[:, j])).min()
    some = x[rng.permutation(len(x))[:4000]]
    chosen, quarter = landmarks(x, rng)

    def remoteness(view: Measure) -> Measure:
        index = NeighbourIndex(view(chosen))
        return lambda rows: index.query(view(rows), quarter).distances[:, -1]

    def tight_and_far(rows: Floats) -> Floats:
        """Lone rows of a long tail may lie further out than a group, but have no company."""
        company = crowd.query(rows / robust, 3 + len(some) // 500).distances[:, -1]
        return np.maximum(plain(rows) / (company + usual), _LEAST_TIGHT)

    def whitened(core: Floats) -> Measure:
        variances, axes = np.linalg.eigh(np.cov((core / robust)[:, smooth].T))
        axes /= np.sqrt(variances.clip(0) + 0.001 + (len(smooth) / len(core)) ** 2)
        return remoteness(lambda rows: (rows / robust)[:, smooth] @ axes)

    plain, crowd = remoteness(lambda rows: rows / robust), NeighbourIndex(some / robust)
    reach = plain(some)
    usual = np.median(reach) or 1.0
    yield tight_and_far, (steps / robust).max() / usual
    # Robust units magnify long tails, which standard ones do not.
    yield remoteness(lambda rows: rows / standard), (steps / standard).max()
    yield plain, (steps / robust).max()
    # A shift in one column of many barely lengthens a distance.
    yield (lambda rows: abs(rows / robust)[:, smooth].max(axis=1, initial=0)), 0.0
    if 2 <= len(smooth) <= len(some) / 5:
        for _ in range(3):
            measure = whitened(some[reach <= np.quantile(reach, _CORE)])
            reach = measure(some)
        yield measure, 0.0


def _gap(scores: Floats, most: int, step: float) -> float:
    """A score in the lowest gap among the top `most`, or infinity if they merely thin out.

    In a power-law tail, the i-th step down the log scores is exponential with mean scale / i.
    A gap is a run of steps too long for that, so a few rows may lie scattered within it.
    One no wider than `step` comes from coarse values alone.
    """
    n = len(scores)
    logs = np.log(np.sort(scores)[::-1] + 1e-9)
    above = np.arange(1, most + 1)
    steps = np.maximum(1, above // 10)
    below = above + steps
    further = 2 * below + n // 10
    scale = (logs[below] - logs[further]) / np.log(further / below)
    by_chance = scale * np.log(below / above) * special.gammainccinv(steps, _CHANCE) / steps
    upper, lower = logs[above - 1], logs[below - 1]
    is_wide = np.exp(upper) - np.exp(lower) > 1.01 * step
    gaps = np.flatnonzero(is_wide & (upper - lower > by_chance.clip(np.log(_LEAST_JUMP))))
    if not len(gaps):
        return np.inf
    run = logs[above[gaps[-1]] - 1 : below[gaps[-1]]]
    widest = int(np.diff(run).argmin())
    return float(np.exp(run[widest : widest + 2].mean()))
