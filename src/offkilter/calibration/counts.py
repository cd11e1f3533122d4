"""Rare counts make scores come in steps, and one step is no gap."""

from collections.abc import Callable

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.tables.rows import Block

_RARE = 2.5  # standard deviations


def scores_one_step_in(
    scores: Floats, rows: Block, at: Ints, score: Callable[[Block], Floats]
) -> Floats:
    """The scores of the rows `at`, each with its rarest count one step nearer to the usual."""
    scores, counts = scores[at], count_values(rows.numbers)
    columns = np.flatnonzero((counts > 1) & (counts < min(FEW_VALUES, rows.n_rows / 2)))
    if not len(columns):
        return scores
    x = rows.numbers[:, columns]
    z = np.nan_to_num((x[at] - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0))
    gaps = np.diff(np.sort(x, axis=0), axis=0)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    if len(rare := np.flatnonzero(abs(z).max(axis=1) > _RARE)):
        block, rarest = rows.take(at[rare]), abs(z[rare]).argmax(axis=1)
        block.numbers[np.arange(len(rare)), columns[rarest]] -= (
            np.sign(z[rare, rarest]) * steps[rarest]
        )
        scores[rare] = np.minimum(scores[rare], score(block))
    return scores
