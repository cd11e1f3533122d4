"""Auto's members for discrete events: rare levels, pairs that avoid each other, moved constants."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from offkilter.arrays import Floats, Ints
from offkilter.model.scorer import Scorer
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.level_counts import LevelCounts, look_up
from offkilter.stats.rounding import has_moved
from offkilter.tables.rows import Block


class Rarity(Scorer, tag="rarity"):
    """The sum over categories of -ln p(level), each less its mean, so that a blank adds 0."""

    surprisals: Annotated[Floats, "L"]
    starts: Annotated[Ints, "n"]

    @classmethod
    def fit(cls, codes: Ints, n_levels: tuple[int, ...]) -> Rarity:
        tally = LevelCounts.of(codes, np.array(n_levels))
        surprisals = []
        for column in map(tally.column, range(len(n_levels))):
            surprisal = -np.log(column + 0.5)
            surprisals.append(surprisal - surprisal @ column / max(column.sum(), 1))
        return cls(np.concatenate(surprisals), tally.starts)

    def score_rows(self, block: Block) -> Floats:
        return look_up(self.surprisals, self.starts, block.codes, 0.0).sum(axis=1)


class Moves(Scorer, tag="moves"):
    """How many of the numbers that never varied have another value, as is common in sparse data."""

    columns: Annotated[Ints, "k < P"]
    values: Annotated[Floats, "k"]

    @classmethod
    def fit(cls, numbers: Floats, varying: Ints) -> Moves:
        columns = np.delete(np.arange(numbers.shape[1]), varying[varying < numbers.shape[1]])
        return cls(columns, np.fmax.reduce(numbers[:, columns]))

    def score_rows(self, block: Block) -> Floats:
        if not len(self.columns):
            return np.zeros(block.n_rows)
        return has_moved(block.numbers[:, self.columns], self.values).sum(axis=1, dtype=float)


class Avoidance(Scorer, tag="avoidance"):
    """ln of how many times rarer than by chance the row's least likely pair of levels is."""

    one_hot: OneHot  # of the categories alone
    # slots x slots, and a last line of zeros for blank and unseen levels
    shortfalls: Annotated[NDArray[np.floating], "n n"]

    @classmethod
    def fit(cls, codes: Ints, n_levels: tuple[int, ...]) -> Avoidance:
        one_hot = OneHot(0, n_levels)
        x = one_hot.expand(Block(np.empty((len(codes), 0)), codes))
        known, x = np.isfinite(x).astype(np.float32), np.nan_to_num(x).astype(np.float32)
        # Chance is judged on the rows that have both cells.
        beside = x.T @ known
        by_chance = beside * beside.T / np.maximum(known.T @ known, 1)
        shortfalls = np.log((by_chance + 1) / (x.T @ x + 1)).clip(0)
        return cls(one_hot, np.pad(shortfalls, (0, 1)))

    def score_rows(self, block: Block) -> Floats:
        known = (block.codes >= 0) & (block.codes < np.array(self.one_hot.n_levels))
        slots = np.where(known, self.one_hot.slots(block.codes), -1)
        worst = np.zeros(block.n_rows)
        for j in range(1, slots.shape[1]):
            np.maximum(
                worst, self.shortfalls[slots[:, j, None], slots[:, :j]].max(axis=1), out=worst
            )
        return worst
