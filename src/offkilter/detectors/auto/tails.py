"""Auto's member that adds up how far out in its column each number lies."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model
from offkilter.native import row_maps

_N_KNOTS = 8  # on each side of the median


class Tails(Model, tag="tails"):
    """The sum of -ln(the share of rows that lie as far out on that side), as in ECOD (Li et al.,
    2022). Several numbers that are each somewhat out hardly lengthen a distance."""

    knots: Annotated[Floats, "k n"]
    surprisals: Annotated[Floats, "k n"]

    @classmethod
    def fit(cls, numbers: Floats) -> Tails:
        n, columns = len(numbers), np.sort(numbers.T)
        ranks = np.geomspace(1, (n + 1) / 2, _N_KNOTS).astype(int) - 1
        knots = np.ascontiguousarray(columns[:, np.append(ranks, n - 1 - ranks[::-1])])
        counts = [
            np.minimum(column.searchsorted(at, "right"), n - column.searchsorted(at))
            for column, at in zip(columns, knots, strict=True)
        ]
        return cls(knots, np.log(n / (np.reshape(counts, knots.shape) + 1.0)))

    def score(self, x: Floats) -> Floats:
        mapped = x[:, : len(self.knots)].clip(self.knots[:, 0], self.knots[:, -1])
        row_maps.interpolate(mapped, self.knots, self.surprisals)
        return mapped.sum(axis=1)
