"""Scores of rows that lack retired columns, on the scale of those that have them."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats
from offkilter.stored import Stored

_SHARES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 0.997])
_FEWEST_BEYOND = 10  # rows beyond the last knot


class Rescaling(Stored, tag="rescaling"):
    """It matches the quantiles of the same held-out rows' scores, without and with the columns."""

    without: Annotated[Floats, "n"]
    complete: Annotated[Floats, "n"]
    slope: float  # beyond the knots

    @classmethod
    def fit(cls, without: Floats, complete: Floats) -> Rescaling:
        shares = _SHARES[((1 - _SHARES) * len(without) >= _FEWEST_BEYOND) | (_SHARES <= 0.5)]
        low, high = np.quantile([without, complete], shares, axis=1).T
        tops = np.quantile([without, complete], [0.5, 1 - 0.3 * (1 - shares[-1])], axis=1)
        widths = tops[1] - tops[0]
        # Where scores are tied, the tie keeps its lowest place.
        rises = np.append(True, np.diff(low) > 0)
        return cls(low[rises], high[rises], float(widths[1] / widths[0]) if widths.all() else 1.0)

    def apply(self, scores: Floats) -> Floats:
        inside = scores.clip(self.without[0], self.without[-1])
        return np.interp(inside, self.without, self.complete) + self.slope * (scores - inside).clip(
            0
        )
