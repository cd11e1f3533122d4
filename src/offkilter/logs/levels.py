"""Columns whose level says nothing: a slow one is judged by its change, and a meter by its rate."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from offkilter.arrays import Floats, Ints
from offkilter.logs.order import APART, FOLLOWS, Ordered
from offkilter.native.compiling import kernel
from offkilter.stats.dependence import autocorrelation_time, centred
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.stored import Stored

N_STATES = 2
_SLOW = 19  # independent values in all the training rows
_TIGHT = 0.9  # of its steps' variance; such a column's relation is worth more than its changes
_GAINS = np.array([0.5, 0.25, 0.1, 0.05])
_FAR, _GROSS, _LONGEST_HOLD = 4.0, 30.0, 30
_FAR_WITHOUT_A_PAST = 10.0  # standard deviations of the column


class Levels(Stored, tag="levels"):
    """A slow column's level is followed by exponential smoothing. It stays put at a lone far
    value, so that a spike leaves no trace, and at a gross one until that has lasted."""

    columns: Annotated[Ints, "k < P"]
    is_meter: Annotated[NDArray[np.bool_], "k"]
    gains: Annotated[Floats, "k"]
    usual: Annotated[Floats, "k"]  # the mean change or rate, which a row without a past gets
    spreads: Annotated[Floats, "k"]  # of the changes
    means: Annotated[Floats, "k"]  # of the column itself
    reaches: Annotated[Floats, "k"]  # from the mean, beyond which a first row is far

    @classmethod
    def fit(cls, x: Floats, left: Floats, ordered: Ordered) -> Levels:
        """`x` is in time order, and `left` is what its cycles leave of it."""
        steps = np.diff(x, axis=0)[ordered.links[1:] == FOLLOWS]
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        is_meter = (rises >= 2 * FEW_VALUES) & (falls <= 0.03 * rises)
        is_slow = len(x) < _SLOW * autocorrelation_time(centred(left))
        is_slow &= (count_values(x) >= FEW_VALUES) & (_explained_shares(steps) < _TIGHT)
        columns = np.flatnonzero(is_meter | is_slow)
        own, zeros, wide = (
            x.take(columns, axis=1),
            np.zeros(len(columns)),
            np.full(len(columns), np.inf),
        )
        means, reaches = np.nanmean(own, axis=0), _FAR_WITHOUT_A_PAST * np.nanstd(own, axis=0)

        def changes(gains: Floats) -> Floats:
            trial = cls(columns, is_meter[columns], gains, zeros + np.nan, wide, means, wide)
            found = trial.changes(own, ordered, trial.start())
            return (
                found.clip(*np.nanquantile(found, [0.002, 0.998], axis=0))
                if len(columns)
                else found
            )

        gains = _GAINS[np.argmin([np.nanstd(changes(zeros + g), axis=0) for g in _GAINS], axis=0)]
        best = changes(gains)
        usual, spreads = np.nanmean(best, axis=0), np.nanstd(best, axis=0)
        return cls(columns, is_meter[columns], gains, usual, spreads, means, reaches)

    def start(self) -> Floats:
        return np.full((N_STATES, len(self.columns)), np.nan)

    def changes(self, own: Floats, ordered: Ordered, state: Floats) -> Floats:
        """Of `columns`, in time order. `state` is brought up to date."""
        terms = np.array(
            [self.is_meter, self.gains, self.usual, self.spreads, self.means, self.reaches]
        )
        return _changes(own, ordered.links, ordered.steps, terms, state)


def _explained_shares(steps: Floats) -> Floats:
    steps = centred(steps)
    n, width = steps.shape
    if n < 3 * width:
        return np.zeros(width)
    z = np.nan_to_num(steps / steps.std(axis=0))
    return 1 - 1 / np.linalg.inv(z.T @ z / n + 1e-6 * np.eye(width)).diagonal()


@kernel
def _changes(x: Floats, links: Ints, steps: Floats, terms: Floats, state: Floats) -> Floats:
    out = np.empty(x.shape)
    for j in range(x.shape[1]):
        is_meter, gain, usual, spread = terms[0, j] > 0, terms[1, j], terms[2, j], terms[3, j]
        level, count = state[0, j], state[1, j]  # the steps since a reading, or the far rows so far
        for i in range(len(x)):
            value = x[i, j]
            if links[i] != APART and links[i] != FOLLOWS:
                level = np.nan
            if is_meter and links[i] == FOLLOWS:
                count += steps[i]
            if not abs(value) < np.inf:
                out[i, j] = value
            elif links[i] == APART or level != level:
                is_far = not is_meter and abs(value - terms[4, j]) > terms[5, j]
                out[i, j] = value - terms[4, j] if is_far else usual
                if links[i] != APART and not is_far:
                    level, count = value, 0.0
            elif is_meter:
                was_reset = 0 <= value < level / 2
                out[i, j] = usual if was_reset or not count > 0 else (value - level) / count
                level, count = value, 0.0
            else:
                out[i, j] = value - level
                error = value - level - usual
                count = count + 1 if abs(error) > _FAR * spread else 0.0
                if count > _LONGEST_HOLD:
                    level, count = value, 0.0
                elif count == 1 or abs(error) > _GROSS * spread:
                    level += gain * usual
                else:
                    level += gain * (usual + min(max(error, -_FAR * spread), _FAR * spread))
        state[0, j], state[1, j] = level, count
    return out
