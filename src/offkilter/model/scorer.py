"""What a fitted method owes the rest of the library."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block


class Scorer(Stored):
    """A model of normal rows. Its methods run on one thread, on any number of threads at once.

    The limit's tail is fitted to the score, so the score should be unbounded, grow like a power
    of the distance from normal, and mean the same in every refit.
    """

    @property
    def scores_levels(self) -> bool:
        """True if new levels and new combinations of levels already raise the score."""
        return False

    @property
    def chunk_rows(self) -> int:
        """Rows to score at a time: enough to hide Python's overhead, few enough to share out."""
        return 8192

    @property
    def rows_for_one_thread(self) -> int:
        """More rows than this are worth sharing out."""
        return self.chunk_rows

    @property
    def reference(self) -> Gaussian | None:
        """What reasons should quote, if the method has a cleaner Gaussian than the table's."""
        return None

    @property
    def ceiling(self) -> float:
        """A score that is plainly abnormal, whatever a few training rows reached."""
        return np.inf

    def score_rows(self, block: Block) -> Floats:
        """Larger is more abnormal. It depends on nothing but the row, and skips blank cells."""
        raise NotImplementedError

    def to_statistic(self, scores: Floats) -> Floats:
        """What `anomaly_score` publishes. It must rise strictly with the score."""
        return scores

    def from_statistic(self, statistics: Floats) -> Floats:
        return statistics

    def score_unscreened(self, block: Block) -> Floats | None:
        """For a method so quick that looking for blanks first would show: the scores if they
        prove that every number was an ordinary one, else None."""
        return None

    def blame_rows(self, block: Block) -> Floats | None:
        """Rows x watched columns. None, or a row of NaN, leaves it to the fall in score when a
        cell is blanked."""
        return None

    def expected_levels(self, block: Block) -> Ints | None:
        """Rows x categories: the likeliest level given the rest of the row, if the model knows."""
        return None
