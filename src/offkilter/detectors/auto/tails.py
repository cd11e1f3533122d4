"""Auto's member that adds up how far out in its column each number lies."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model
from offkilter.native import row_maps
from offkilter.stats.values import ranks_of_ties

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
        ranks = np.append(ranks, n - 1 - ranks[::-1])
        below, not_above = ranks_of_ties(columns, ranks)
        surprisals = np.log(n / (np.minimum(not_above, n - below) + 1.0))
        return cls(np.ascontiguousarray(columns[:, ranks]), surprisals)

    def score(self, x: Floats) -> Floats:
        mapped = x[:, : len(self.knots)].clip(self.knots[:, 0], self.knots[:, -1])
        row_maps.interpolate(mapped, self.knots, self.surprisals)
        return mapped.sum(axis=1)
