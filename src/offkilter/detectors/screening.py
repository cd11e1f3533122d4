"""Finding the rows that stand apart from a table, before they can pass for normal."""

from collections.abc import Callable

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints, Mask
from offkilter.detectors.knn import NearestRows
from offkilter.normal.features import Features
from offkilter.normal.training import TrainingRows
from offkilter.tables.rows import Block

_N_LANDMARKS = 256
_FEWEST_ROWS = 20
# A larger group is a mode of the table.
_LARGEST_GROUP = 0.11
_LEAST_JUMP = 1.2
_CHANCE = 1e-4
_CORE = 0.75
# Fewer values are settings, and the gaps between those say nothing.
_FEWEST_VALUES = 12

Remoteness = Callable[[Floats], Floats]


def remoteness(x: Floats, rng: np.random.Generator, method: str) -> NearestRows:
    """The distance to the nearest quarter of the rows, which no small group can shorten."""
    landmarks = x[rng.permutation(len(x))[:_N_LANDMARKS]]
    return NearestRows(landmarks, max(1, len(landmarks) // 4), method)


def bulk(rows: TrainingRows) -> Ints:
    """The positions of the rows that no gap parts from the rest of the table."""
    features = Features.fit(rows, scale=False, centre=False)
    is_number = features.kept < rows.one_hot.n_numbers
    if rows.n_rows < _FEWEST_ROWS or not is_number.any():
        return np.arange(rows.n_rows)
    sample = features.transform(rows.sample)[:, is_number]
    cuts = [(measure, _gap(scores)) for measure, scores in _measures(sample, rows.rng())]
    cuts = [(measure, cut) for measure, cut in cuts if cut < np.inf]
    if not cuts:
        return np.arange(rows.n_rows)

    def within(block: Block) -> Mask:
        x = features.transform(block)[:, is_number]
        return np.all([measure(x) < cut for measure, cut in cuts], axis=0)

    return np.flatnonzero(np.concatenate(rows.map_blocks(within)))


def _measures(x: Floats, rng: np.random.Generator) -> list[tuple[Remoteness, Floats]]:
    """Remoteness in robust units, then in units of the core's covariance, each with its scores."""
    least, low, centre, high, most = np.quantile(x, [0, 0.15, 0.5, 0.85, 1], axis=0)
    unit = np.where(high > low, (high - low) / 2, np.where(most > least, most - least, 1.0))

    def measured(view: Callable[[Floats], Floats]) -> tuple[Remoteness, Floats]:
        points = view((x - centre) / unit)
        model = remoteness(points, rng, "largest")
        return lambda rows: model.score(view((rows - centre) / unit)), model.score(points)

    plain = whitened = measured(lambda z: z)
    n_values = 1 + np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0)
    smooth = np.flatnonzero((n_values >= _FEWEST_VALUES) & (high > low))
    if not 2 <= len(smooth) <= len(x) / 5:
        return [plain]
    for _ in range(3):
        core = (x[whitened[1] <= np.quantile(whitened[1], _CORE)] - centre) / unit
        variances, axes = np.linalg.eigh(np.cov(core[:, smooth].T))
        whitener = axes / np.sqrt(variances.clip(0) + 0.001 + (len(smooth) / len(core)) ** 2)
        whitened = measured(lambda z, whitener=whitener: z[:, smooth] @ whitener)  # type: ignore[misc]
    return [plain, whitened]


def _gap(scores: Floats) -> float:
    """A score in the lowest gap among the top scores, or infinity if they merely thin out.

    In a power-law tail, the i-th step down the log scores is exponential with mean scale / i.
    A gap is a run of steps too long for that, so a few rows may lie scattered within it.
    """
    n = len(scores)
    logs = np.log(np.sort(scores)[::-1] + 1e-9)
    above = np.arange(1, int(_LARGEST_GROUP * n) + 1)
    steps = np.maximum(1, above // 10)
    below = above + steps
    further = 2 * below + n // 10
    scale = (logs[below] - logs[further]) / np.log(further / below)
    by_chance = scale * np.log(below / above) * special.gammainccinv(steps, _CHANCE) / steps
    gaps = np.flatnonzero(logs[above - 1] - logs[below - 1] > by_chance.clip(np.log(_LEAST_JUMP)))
    if not len(gaps):
        return np.inf
    run = logs[above[gaps[-1]] - 1 : below[gaps[-1]]]
    widest = int(np.diff(run).argmin())
    return float(np.exp(run[widest : widest + 2].mean()))
