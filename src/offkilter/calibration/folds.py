"""Dealing rows into folds so that held-out rows are as new as tomorrow's will be."""

from itertools import pairwise

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.change_points import WINDOW, find_change_points
from offkilter.calibration.units import Units
from offkilter.tables.rows import Block

N_FOLDS = 5
_N_BLOCKS = 20
# A column with more change points than this is following lots, and tomorrow's lots will be new.
_MOST_GROUPS = 12
_FEWEST_DISTINCT, _MOST_COPIES = 20, 12


def deal_folds(rows: Block, units: Units | None = None) -> Ints:
    """Each row's fold. Contiguous blocks stay together, since process data is autocorrelated.

    A table sorted by a group is cut at the groups first: holding out a small group whole would
    make its rows look abnormal and push the limit far out.
    """
    if units is not None:
        folds, numbers = np.empty(rows.n_rows, np.int64), units.numbers
        if numbers is None or (n_units := numbers[-1] + 1) < N_FOLDS:
            folds[units.order] = deal_folds(rows.take(units.order))
        else:
            folds[units.order] = numbers * min(_N_BLOCKS, n_units) // n_units % N_FOLDS
        return folds
    if (originals := _originals(rows.numbers)) is not None:
        distinct, places = np.unique(originals, return_inverse=True)
        return _deal(rows.take(distinct))[places]
    return _deal(rows)


def _originals(x: Floats) -> Ints | None:
    """Each row's first copy, if rows were repeated by accident, as when exports overlap.

    A copy in another fold would vouch for its row. Repeats are no accident where values are
    coarse, or where one row fills much of the table: new rows will repeat those too.
    """
    if len(x) < _FEWEST_DISTINCT or not x.size:
        return None
    keys = np.einsum("ij,j->i", x, np.sqrt(np.arange(2, x.shape[1] + 2)))
    if (blank := np.isnan(keys)).any():
        keys[blank] = np.nansum(x[blank] * np.pi, axis=1)
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).mean() > 0.98:
        return None
    _, first, places, counts = np.unique(keys, True, True, True)
    ordered = np.sort(x[first], axis=0)
    # Fine enough that distinct rows seldom share a value, or in several columns never a row.
    n_values = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    fine = n_values.max() > 0.9 * len(first) or np.log(n_values).sum() > 4 * np.log(len(x))
    if len(first) < _FEWEST_DISTINCT or not fine:
        return None
    return np.where(counts[places] <= _MOST_COPIES, first[places], np.arange(len(x)))


def _deal(rows: Block) -> Ints:
    n = rows.n_rows
    blocks, dealt = np.empty(n, np.int64), 0
    for start, stop in pairwise([0, *group_starts(rows), n]):
        size = stop - start
        n_blocks = min(size, max(N_FOLDS, round(_N_BLOCKS * size / n)))
        blocks[start:stop] = dealt + np.arange(size) * n_blocks // size
        dealt += n_blocks
    return blocks % N_FOLDS


def group_starts(rows: Block) -> list[int]:
    if rows.n_rows < 4 * WINDOW:
        return []
    starts: set[int] = set()
    changes = rows.codes[1:] != rows.codes[:-1]
    most = min(_MOST_GROUPS, rows.n_rows // (2 * WINDOW))
    if changes.size:
        starts.update(1 + np.flatnonzero(changes[:, changes.sum(axis=0) < most].any(axis=1)))
    if rows.numbers.size:
        starts.update(_change_points(rows.numbers, most))
    return sorted(starts) if len(starts) < _N_BLOCKS else []


def _change_points(x: Floats, most: int) -> list[int]:
    """Rows at which a column's level moves abruptly and stays moved."""
    every = max(1, len(x) // 128)
    step, move = (
        np.sort(abs(x[lag::every] - x[:-lag:every]), axis=0)[(len(x) - lag) // every // 2]
        for lag in (1, WINDOW)
    )
    # A drifting column moves further in a window than in a step, and must jump further to count.
    usual = move * np.maximum(move / np.where(step > 0, step, np.inf), 1)
    counts, places = find_change_points(x, usual, most)
    return [at for j in np.flatnonzero(counts % most) for at in places[j, : counts[j]]]
