"""Scores of training rows from models that did not see them. Limits are set on these."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.calibration.empirical import n_apart
from offkilter.errors import OffkilterError
from offkilter.model.fitted import finite
from offkilter.model.scorer import Scorer
from offkilter.model.training import TrainingRows
from offkilter.native import threads
from offkilter.tables.rows import Block

# Smaller refits are mostly Python, which threads only slow down.
_CELLS_WORTH_THREADS = 20_000
_ROWS_FOR_HALVES = 5_000


class Scoring(Protocol):
    def score_rows(self, block: Block) -> Floats: ...


def cross_fit(
    fit: Callable[[TrainingRows], Scoring],
    scorer: Scoring,
    rows: TrainingRows,
    shape: tuple[int, ...] = (),
    halves: bool = False,
    cheap: bool = False,
) -> Floats:
    """Refit, preprocessing included, without each fold of the sample, and score that fold.

    `shape` is that of one row's score, for scorers that give several. With `halves`, a large
    sample is refitted only twice, on its odd and its even folds. A `cheap` fit is one pass over
    the rows.
    """
    held_out, scores = rows.held_out, np.empty((rows.sample.n_rows, *shape))

    large = held_out.n_rows >= max(_ROWS_FOR_HALVES, 20 * rows.one_hot.starts[-1])
    fold_of_row = rows.folds % 2 if halves and large else rows.folds

    @np.errstate(all="ignore")
    def refit(fold: int) -> None:
        inside = fold_of_row == fold
        try:
            fold_scorer = fit(rows.part(~inside))
        except OffkilterError:  # the table is at the method's minimum, and a fold is below it
            fold_scorer = scorer
        scores[inside] = finite(fold_scorer.score_rows(held_out.take(inside)))

    folds = range(fold_of_row.max() + 1)
    if held_out.n_rows * held_out.n_columns >= _CELLS_WORTH_THREADS * (10 if cheap else 1):
        threads.spread(refit, folds, "Setting the limit")
    else:
        for fold in folds:
            refit(fold)
    return scores


def outlying_rows(held_out: Floats) -> Ints:
    """The odd row, such as one with a typing slip, that would put a small table's limit out of
    reach. Clean data shows one so seldom that leaving it out hardly moves the rate."""
    n = len(held_out)
    # Several rows may be a rare normal state, and must lie a great deal further out.
    count = max(n_apart(held_out, 1 + n // 200, risk=5e-4), n_apart(held_out, n // 20, risk=5e-5))
    return np.sort(np.argsort(held_out)[-count:]) if count else np.empty(0, np.intp)


def at_least_own(held_out: Floats, scorer: Scorer, rows: TrainingRows) -> Floats:
    """The held-out scores, raised rank by rank to the final model's own where rows repeat a lot.

    With few distinct rows, the final model may by chance score a common row just above every
    refit, and all its copies would be flagged.
    """
    ordered = np.sort(held_out)
    top, tie = ordered[-max(len(ordered) // 5, 10) :], max(1, len(ordered) // 500)
    if np.count_nonzero(top[tie:] - top[:-tie] <= 1e-9 * abs(top[tie:])) < 0.1 * len(top):
        return held_out
    sample = rows.sample.take(np.arange(len(ordered)) * rows.sample.n_rows // len(ordered))
    parts = threads.slices(len(ordered), scorer.chunk_rows)
    own = np.concatenate(threads.spread(lambda part: scorer.score_rows(sample.take(part)), parts))
    result = np.empty(len(ordered))
    result[np.argsort(held_out)] = np.maximum(ordered, np.sort(finite(own)))
    return result
