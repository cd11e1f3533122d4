"""Naive Bayes: each column's levels are counted by themselves."""

from functools import cached_property

import numpy as np
from scipy.special import gammaln

from offkilter.arrays import Floats, Ints
from offkilter.detectors.categorical import CategoricalDetector, LevelModel, LevelTraining
from offkilter.detectors.parameters import require, require_choice, require_positive
from offkilter.stats.level_counts import LevelCounts, look_up

_LEAST_PROBABILITY = 1e-12


class IndependentLevels(LevelModel, tag="independent-levels"):
    tally: LevelCounts
    pseudo_count: float  # 0 for the plain multinomial

    def score(self, codes: Ints) -> Floats:
        return look_up(self._costs, self.tally.starts, codes, 0.0).sum(axis=1)

    def surprisal(self, codes: Ints) -> tuple[Floats, Ints]:
        starts = self.tally.starts
        excess = look_up(self._costs, starts, codes, 0.0) - self._costs[starts[:-1] + self._modes]
        return np.maximum(excess, 0.0), np.tile(self._modes, (len(codes), 1))

    @cached_property
    def _costs(self) -> Floats:
        tally, added = self.tally, self.pseudo_count
        totals = np.maximum(tally.n_cells, 1) + added * tally.n_slots
        shares = (tally.counts + added) / np.repeat(totals, tally.n_levels + 1)
        return -np.log(np.maximum(shares, _LEAST_PROBABILITY))

    @cached_property
    def _modes(self) -> Ints:
        columns = range(len(self.tally.n_levels))
        return np.array([self.tally.column(index).argmax() for index in columns])


class NaiveBayes(CategoricalDetector):
    """Scores a row by -ln p(row), taking the columns as independent.

    It finds rare and unseen levels from very few training rows, in one pass over the table. It is
    blind to ordinary levels in an odd combination: use `LatentGaussian` for those.

    Parameters
    ----------
    model : "dcm" (Dirichlet-compound-multinomial) adds a pseudo-count to every level's count.
        "multinomial" takes the counts as they are, so that one unseen level outweighs all else.
    pseudo_count : for "dcm". By default, the one that makes the training rows likeliest.

    Attributes
    ----------
    pseudo_count_ : the pseudo-count in use; 0 for "multinomial".

    Example
    -------
    >>> ok.NaiveBayes().fit(good).check(today)["flagged"].to_list()
    [False, True]
    """

    model: str = "dcm"
    pseudo_count: float | None = None

    def _check_own_parameters(self) -> None:
        require_choice("model", self.model, ("dcm", "multinomial"))
        if self.pseudo_count is not None:
            require_positive("pseudo_count", self.pseudo_count)
            require(
                "pseudo_count", self.pseudo_count, self.model == "dcm", "None for 'multinomial'"
            )

    def _fit_model(self, training: LevelTraining) -> IndependentLevels:
        tally = training.counts
        if self.model == "multinomial":
            return IndependentLevels(tally, 0.0)
        return IndependentLevels(tally, float(self.pseudo_count or likeliest_pseudo_count(tally)))

    @property
    def pseudo_count_(self) -> float:
        return self._model.pseudo_count


def likeliest_pseudo_count(tally: LevelCounts) -> float:
    """Maximise the marginal likelihood between 0.001 and 1000, on ever finer grids."""
    counts, repeats = np.unique(tally.counts, return_counts=True)
    low, high = np.log(1e-3), np.log(1e3)
    for _ in range(4):
        grid = np.linspace(low, high, 33)
        added = np.exp(grid)[:, None]
        masses = added * tally.n_slots
        evidence = (gammaln(masses) - gammaln(masses + tally.n_cells)).sum(axis=1)
        evidence += (gammaln(counts + added) - gammaln(added)) @ repeats
        best = int(evidence.argmax())
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    return float(np.exp(grid[best]))
