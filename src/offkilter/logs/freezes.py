"""Values that stay put for longer than their column ever does."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.logs.order import APART, FOLLOWS, Ordered
from offkilter.logs.rows import FREEZE, Past, Sequenced, Signal
from offkilter.native.compiling import kernel
from offkilter.stats.values import FEW_VALUES, count_values
from offkilter.stored import Stored

_N_STATES, _SHORTEST_FREEZE = 3, 4


class Freezes(Stored, tag="log-freezes"):
    """How long each measurement may stay at one value."""

    columns: Annotated[Ints, "k < P"]
    longest: Annotated[Floats, "k"]
    coarse: Annotated[Floats, "k"]  # a resolution at which values would repeat by rounding alone
    per_row: Annotated[Floats, "k"]  # the surprisal of staying for one more row

    @classmethod
    def fit(cls, x: Floats, ordered: Ordered) -> Freezes:
        columns = np.flatnonzero(count_values(x) >= FEW_VALUES)
        own = x.take(columns, axis=1)
        state = np.full((_N_STATES, len(columns)), np.nan)
        longest = _lengths(own, ordered.links, np.full(len(columns), 10.0), state).max(axis=0)
        steps = abs(np.diff(own, axis=0))
        usual = np.nanmedian(np.where(steps > 0, steps, np.nan), axis=0)
        coarse = np.nan_to_num(np.maximum(usual / 2, 2 * state[2]), nan=10.0)
        return cls(columns, longest, coarse, np.log(len(x)) / longest / 2)

    def start(self) -> Floats:
        return np.full((_N_STATES, len(self.columns)), np.nan)

    def add_to(self, signal: Signal, rows: Sequenced, past: Past) -> None:
        if not len(self.columns):
            return
        own = rows.written.take(self.columns, axis=1)
        lengths = _lengths(own, rows.ordered.links, self.coarse, past.freezes)
        is_frozen = lengths >= np.maximum(3 * self.longest, _SHORTEST_FREEZE)
        # A frozen sensor explains whatever else its rows show.
        if is_frozen.any():
            frozen = np.flatnonzero(is_frozen.any(axis=1))
            surprisals = (lengths - 1) * self.per_row * is_frozen
            at = surprisals[frozen].argmax(axis=1)
            signal.surprisals[frozen] = np.maximum(
                signal.surprisals[frozen], surprisals[frozen, at]
            )
            signal.kinds[frozen], signal.columns[frozen] = FREEZE, self.columns[at]
            signal.ages[frozen] = lengths[frozen, at] - 1


@kernel
def _lengths(x: Floats, links: Ints, coarse: Floats, state: Floats) -> Floats:
    """For how many rows each cell has had its value. It counts as 1 while the column's smallest
    step so far is `coarse`, as when an export has fewer decimals."""
    out = np.ones(x.shape)
    last, length, least_step = state[0], state[1], state[2]
    for i in range(len(x)):
        for j in range(x.shape[1] if links[i] != APART else 0):
            step = abs(x[i, j] - last[j]) if links[i] == FOLLOWS else np.nan
            length[j] = length[j] + 1 if step == 0 else 1
            if step > 0 and not step >= least_step[j]:
                least_step[j] = step
            last[j] = x[i, j]
            if length[j] > 1 and not _is_coarse(x[i, j], least_step[j], coarse[j]):
                out[i, j] = length[j]
    return out


@kernel
def _is_coarse(value: float, least_step: float, coarse: float) -> bool:
    """The value is a multiple of a power of ten that is coarse, and no finer step was seen."""
    unit = 10.0 ** np.ceil(np.log10(coarse))
    is_round = unit <= 1 and abs(value / unit - np.rint(value / unit)) < 1e-3
    return bool(is_round and not least_step < 0.9 * unit)
