"""The exponentially weighted moving average of whole rows."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.order import APART, FOLLOWS
from offkilter.native.compiling import kernel
from offkilter.stored import Stored


class Smoothing(Stored, tag="smoothing"):
    """Averages are scaled up about the mean, so that in the steady state they vary as rows do."""

    weight: float
    means: Annotated[Floats, "P"]

    @property
    def factor(self) -> float:
        return float(np.sqrt((2 - self.weight) / self.weight))

    def apply(self, x: Floats, links: Ints, state: Floats) -> Floats:
        return self.means + self.factor * _averages(x - self.means, links, self.weight, state)


@kernel
def _averages(x: Floats, links: Ints, weight: float, state: Floats) -> Floats:
    out = x.copy()
    for i in range(len(x)):
        if links[i] != APART and links[i] != FOLLOWS:
            state[:] = 0
        for j in range(x.shape[1]):
            if abs(x[i, j]) < np.inf:
                out[i, j] = weight * x[i, j] + (1 - weight) * state[j] * (links[i] != APART)
                if links[i] != APART:
                    state[j] = out[i, j]
    return out
