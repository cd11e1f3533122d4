"""Auto's member that measures how far a number lies beyond all training values of its column."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats
from offkilter.model.scorer import Scorer
from offkilter.native.columns import ranges
from offkilter.preprocessing.scaling import Scaling
from offkilter.tables.rows import Block


class Extent(Scorer, tag="extent"):
    """The largest step past a column's range, in its standard deviations.

    Among many or long-tailed columns, one such cell hardly lengthens a distance.
    """

    middle: Annotated[Floats, "P"]
    factor: Annotated[Floats, "P"]  # 0 for a constant or a blank column
    reach: Annotated[Floats, "P"]  # half the range, in standard deviations

    @classmethod
    def fit(cls, numbers: Floats, scaling: Scaling) -> Extent:
        low, high, _ = ranges(numbers)
        factor = np.zeros(scaling.width)
        factor[scaling.kept] = scaling.factor
        varies = high > low
        middle, half, factor = np.where(
            varies, [(high + low) / 2, (high - low) / 2, factor[: len(low)]], 0
        )
        return cls(middle, factor, half * factor)

    def score_rows(self, block: Block) -> Floats:
        steps = abs(block.numbers - self.middle) * self.factor - self.reach
        return np.fmax.reduce(steps, axis=1, initial=0)
