"""Putting rows with many blanks on the scale of the fuller ones.

A filled-in cell is a typical one, so such rows score lower. Where they are common, a limit set on
all rows would put nearly every false alarm on the full ones.
"""

import numpy as np
from scipy import special

from offkilter.arrays import Floats, Ints
from offkilter.calibration.empirical import EmpiricalDistribution
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_ENOUGH_ROWS, _FEWEST_ROWS = 30, 8
_TOP_SHARE, _TOO_MANY, _CHANCE = 0.1, 1.5, 0.002


class BlankRows(Stored, tag="blank-rows"):
    most: int  # the blanks that a row may have and still count as full
    own_distribution: EmpiricalDistribution
    full_distribution: EmpiricalDistribution
    usual: float = 0.0  # the blanks of a usual sparse row; one with fewer is raised by less

    @classmethod
    def fit(cls, held_out: Floats, n_blanks: Ints) -> BlankRows | None:
        """None unless the fullest rows plainly take more than their share of the top scores."""
        if len(held_out) < 2 * _ENOUGH_ROWS or not n_blanks.any():
            return None
        ordered = np.sort(n_blanks)
        enough_are_sparser = ordered[_ENOUGH_ROWS - 1] < ordered[-_ENOUGH_ROWS]
        most = int(ordered[(_ENOUGH_ROWS if enough_are_sparser else _FEWEST_ROWS) - 1])
        full, others = held_out[n_blanks <= most], held_out[n_blanks > most]
        n_top = np.count_nonzero(full > np.quantile(held_out, 1 - _TOP_SHARE))
        if len(others) < _ENOUGH_ROWS or n_top < _TOO_MANY * _TOP_SHARE * len(full):
            return None
        if special.bdtrc(n_top - 1, len(full), _TOP_SHARE) > _CHANCE:
            return None
        return cls(most, EmpiricalDistribution.of(others), EmpiricalDistribution.of(full))

    @classmethod
    def beside(cls, held_out: Floats, complete: Floats, n_blanks: Ints) -> BlankRows | None:
        """From the scores of the same rows with and without blanks. None if those are alike."""
        own, full = EmpiricalDistribution.of(held_out), EmpiricalDistribution.of(complete)
        if len(held_out) < _ENOUGH_ROWS or full.limit(_TOP_SHARE) <= own.limit(_TOP_SHARE):
            return None
        return cls(0, own, full, float(n_blanks.mean()))

    def levelled(self, scores: Floats, n_blanks: Ints) -> Floats:
        """Each sparse row gets the full row's score that is as surprising as its own."""
        sparse, scores = n_blanks > self.most, scores.copy()
        own = scores[sparse]
        equal = self.full_distribution.score_at(self.own_distribution.surprisal(own))
        share = n_blanks[sparse] / self.usual if self.usual else 1.0
        scores[sparse] = np.where(share < 1, own + share * (equal - own), equal)
        return scores


def count_blanks(block: Block) -> Ints:
    if block.is_plain():
        return np.zeros(block.n_rows, int)
    return np.einsum("ij->i", block.blanks(), dtype=int)
