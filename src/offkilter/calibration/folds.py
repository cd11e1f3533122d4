"""Dealing rows into folds so that held-out rows are as new as tomorrow's will be."""

from itertools import pairwise

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.kernels.jumps import find_jumps
from offkilter.tables.rows import Block

N_FOLDS = 5
_N_BLOCKS = 20
_WINDOW = 5
# A column that jumps more often than this is following lots, and tomorrow's lots will be new.
_MOST_GROUPS = 12


def deal_folds(rows: Block) -> Ints:
    """Each row's fold. Contiguous blocks stay together, since process data is autocorrelated.

    A table sorted by a group is cut at the groups first: holding out a small group whole would
    make its rows look abnormal and push the limit far out.
    """
    n = rows.n_rows
    blocks, dealt = np.empty(n, np.int64), 0
    for start, stop in pairwise([0, *_group_starts(rows), n]):
        size = stop - start
        n_blocks = min(size, max(N_FOLDS, round(_N_BLOCKS * size / n)))
        blocks[start:stop] = dealt + np.arange(size) * n_blocks // size
        dealt += n_blocks
    return blocks % N_FOLDS


def _group_starts(rows: Block) -> list[int]:
    if rows.n_rows < 4 * _WINDOW:
        return []
    starts: set[int] = set()
    changes = rows.codes[1:] != rows.codes[:-1]
    most = min(_MOST_GROUPS, rows.n_rows // (2 * _WINDOW))
    if changes.size:
        starts.update(1 + np.flatnonzero(changes[:, changes.sum(axis=0) < most].any(axis=1)))
    if rows.numbers.size:
        starts.update(_jumps(rows.numbers, most))
    return sorted(starts) if len(starts) < _N_BLOCKS else []


def _jumps(x: Floats, most: int) -> list[int]:
    """Rows at which a column's level moves abruptly and stays moved."""
    every = max(1, len(x) // 128)
    step, move = (
        np.sort(abs(x[lag::every] - x[:-lag:every]), axis=0)[(len(x) - lag) // every // 2]
        for lag in (1, _WINDOW)
    )
    # A drifting column moves further in a window than in a step, and must jump further to count.
    usual = move * np.maximum(move / np.where(step > 0, step, np.inf), 1)
    counts, places = np.zeros(x.shape[1], np.int64), np.zeros((x.shape[1], most), np.int64)
    find_jumps(x, _WINDOW, usual, counts, places)
    return [at for j in np.flatnonzero(counts % most) for at in places[j, : counts[j]]]
