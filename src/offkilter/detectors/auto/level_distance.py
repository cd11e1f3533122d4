"""Auto's member for tables with categories: a Mahalanobis distance over levels and numbers."""

from typing import Annotated

import numpy as np
from scipy import linalg

from offkilter.arrays import Floats, Ints
from offkilter.model.scorer import Scorer
from offkilter.preprocessing.transform import Preprocessing
from offkilter.tables.rows import Block

# The variance granted to every direction, and so that of a level that was never seen.
_RIDGE = 0.003
_USUAL_BLANKS = 0.05  # of a category's cells; so many blanks are a level of their own


class LevelDistance(Scorer, tag="level-distance"):
    """It sees a combination that breaks any pattern among the levels, where the nearest rows
    are only one level away."""

    preprocessing: Preprocessing
    n_levels: tuple[int, ...]
    often_blank: Annotated[Ints, "k < C"]
    mean: Annotated[Floats, "n"]
    lower: Annotated[Floats, "n n"]

    @classmethod
    def fit(
        cls, features: Preprocessing, block: Block, x: Floats, n_levels: tuple[int, ...]
    ) -> LevelDistance:
        """`x` holds the `features` of `block`."""
        often_blank = np.flatnonzero((block.codes < 0).mean(axis=0) >= _USUAL_BLANKS)
        x = np.hstack([x, block.codes[:, often_blank] < 0])
        mean = x.mean(axis=0)
        covariance = (x - mean).T @ (x - mean) / len(x) + _RIDGE * np.eye(len(mean))
        lower = np.linalg.cholesky(linalg.inv(covariance, assume_a="pos"))
        return cls(features, n_levels, often_blank, mean, lower)

    def score_rows(self, block: Block) -> Floats:
        x = np.hstack(
            [self.preprocessing.apply(block).numbers, block.codes[:, self.often_blank] < 0]
        )
        white = (x - self.mean) @ self.lower
        n_unseen = (block.codes == np.array(self.n_levels)).sum(axis=1)
        return np.sqrt(np.einsum("ij,ij->i", white, white) + n_unseen / _RIDGE)
