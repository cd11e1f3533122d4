"""A scorer behind its preprocessing. The two are fitted, and held out, together."""

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.model.scorer import Scorer
from offkilter.preprocessing.transform import Preprocessing
from offkilter.tables.rows import Block


class Pipeline[Inner: Scorer](Scorer, tag="pipeline"):
    """A row that the preprocessing offers in two variants gets the more normal score."""

    preprocessing: Preprocessing
    model: Inner

    @property
    def scores_levels(self) -> bool:
        return self.model.scores_levels

    @property
    def chunk_rows(self) -> int:
        return self.model.chunk_rows

    def score_rows(self, block: Block) -> Floats:
        rows, repeated = self.preprocessing.variants(block)
        return self.model.score_rows(rows) if repeated is None else self._best(rows, repeated)[1]

    def transformed(self, block: Block) -> Block:
        """The rows as the model scores them."""
        rows, repeated = self.preprocessing.variants(block)
        return rows if repeated is None else self._best(rows, repeated)[0]

    def blame_rows(self, block: Block) -> Floats | None:
        blame = self.model.blame_rows(self.transformed(block))
        return None if blame is None else self.preprocessing.blame_inputs(blame)

    def expected_levels(self, block: Block) -> Ints | None:
        """Transforms put any categories of their own before the table's."""
        levels = self.model.expected_levels(self.preprocessing.apply(block))
        return None if levels is None else levels[:, levels.shape[1] - block.codes.shape[1] :]

    def to_statistic(self, scores: Floats) -> Floats:
        return self.model.to_statistic(scores)

    def from_statistic(self, statistics: Floats) -> Floats:
        return self.model.from_statistic(statistics)

    def _best(self, rows: Block, repeated: Ints) -> tuple[Block, Floats]:
        scores, n = self.model.score_rows(rows), rows.n_rows - len(repeated)
        chosen, better = np.arange(n), np.flatnonzero(scores[n:] < scores[repeated])
        chosen[repeated[better]] = n + better
        return rows.take(chosen), scores[chosen]
