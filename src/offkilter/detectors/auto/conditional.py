"""Auto's member that predicts each number from the rest of its row."""

from typing import Annotated

import numpy as np
from scipy import linalg

from offkilter.arrays import Floats
from offkilter.detectors.numeric import Model
from offkilter.native.columns import means_and_spreads

_LEAST_RIDGE = 1e-6
_LEAST_FREEDOM = 0.5  # below it, the ridge and not the number of rows limits the fit
# Normal errors pass 2.8 this often, and a sample of them rarely shows more than 3.3.
_TAIL, _NORMAL_TAIL = 0.005, 3.3


class Conditional(Model, tag="conditional"):
    """The largest error of those ridge regressions, in standard deviations."""

    # features x number features: from a centred row to its errors
    weights: Annotated[Floats, "P k"]

    @classmethod
    def fit(cls, x: Floats, n_numbers: int) -> Conditional:
        """`x` is standardised, and its first `n_numbers` features are the numbers."""
        n, width = x.shape
        # A ridge blurs tight relations, so it fades fast once rows outnumber columns.
        ridge = _LEAST_RIDGE + 0.3 * min(1.0, width / n) ** 5
        precision = linalg.inv(x.T @ x / n + ridge * np.eye(width), assume_a="pos")
        weights = precision[:, :n_numbers] / np.sqrt(precision.diagonal()[:n_numbers])
        # A column that often has large errors must not drown out the quiet ones.
        # Nor must a rare flag, whose spread was left below 1.
        usual = _upper_quantile(abs(weights.T @ x.T)) / _NORMAL_TAIL
        spread = means_and_spreads(x)[1][:n_numbers]
        # New rows have larger errors than fitted ones, and more so in a fold, which has fewer rows.
        freedom = max(1 - width / n, _LEAST_FREEDOM)
        return cls(weights * freedom * np.minimum(1 / np.maximum(usual, 1), spread))

    def score(self, x: Floats) -> Floats:
        return abs(self.weights.T @ x.T).max(axis=0, initial=0)

    def blame(self, x: Floats) -> Floats:
        return np.pad((x @ self.weights) ** 2, ((0, 0), (0, x.shape[1] - self.weights.shape[1])))


def _upper_quantile(lines: Floats) -> Floats:
    """np.quantile(lines, 1 - _TAIL, axis=1), in a fifth of the time."""
    rank, share = divmod((1 - _TAIL) * (lines.shape[1] - 1), 1)
    top = np.partition(lines, int(rank))[:, int(rank) :]
    return top[:, 0] + share * (top[:, 1:].min(axis=1) - top[:, 0])
