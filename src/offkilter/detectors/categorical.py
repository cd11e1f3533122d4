"""The base of methods that see every column as a category."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.detectors.base import Detector
from offkilter.model.pipeline import Pipeline
from offkilter.model.scorer import Scorer
from offkilter.model.training import TrainingRows
from offkilter.preprocessing.binning import Bins
from offkilter.preprocessing.transform import Preprocessing
from offkilter.stats.level_counts import LevelCounts
from offkilter.tables.rows import Block


class LevelModel(Scorer):
    """A probability for every row of level codes. A block's numbers are the bins' tail costs."""

    scores_levels: ClassVar[bool] = True

    def score(self, codes: Ints) -> Floats:
        """-ln p(the cells that are not blank)."""
        raise NotImplementedError

    def surprisal(self, codes: Ints) -> tuple[Floats, Ints]:
        """For each cell: how far the score would fall with the likeliest level, and that level."""
        raise NotImplementedError

    def score_rows(self, block: Block) -> Floats:
        return self.score(block.codes) + block.numbers.sum(axis=1)

    def blame_rows(self, block: Block) -> Floats:
        return np.hstack([block.numbers, self.surprisal(block.codes)[0]])

    def expected_levels(self, block: Block) -> Ints:
        return self.surprisal(block.codes)[1]


@dataclass(frozen=True)
class LevelTraining:
    """The training rows as level codes."""

    rows: TrainingRows
    bins: Bins

    @property
    def continuous(self) -> Mask:
        return np.append(self.bins.continuous, np.zeros(len(self.rows.n_levels), bool))

    def codes(self, max_rows: int) -> Ints:
        return self.bins.all_codes(self.rows.block(max_rows))

    @cached_property
    def counts(self) -> LevelCounts:
        """Of every row."""
        n_levels = np.array([*self.bins.n_levels, *self.rows.n_levels])
        bins = self.bins  # the work may be sent to other machines, and must not take `self` along
        parts = self.rows.map_blocks(lambda rows: LevelCounts.of(bins.all_codes(rows), n_levels))
        return reduce(LevelCounts.merge, parts)


class CategoricalDetector(Detector):
    """A method supplies `_fit_model`, and inherits the binning of numbers."""

    # Bins of even counts keep their own chance out of the score, which leaves it to relations.
    _even_counts: ClassVar[bool] = False
    _takes_any_levels: ClassVar[bool] = True

    def _fit_model(self, training: LevelTraining) -> LevelModel:
        raise NotImplementedError

    def _fit_scorer(self, rows: TrainingRows) -> Pipeline[LevelModel]:
        # Folds follow the rules for the whole table's size. Fewer bins would lower every score.
        n_rows = round(rows.growth * rows.sample.n_rows)
        bins = Bins.fit(rows.sample.numbers, n_rows, self._even_counts)
        return Pipeline(Preprocessing((bins,)), self._fit_model(LevelTraining(rows, bins)))
