"""Auto's member for numbers that are really codes, settings or counts: a value never seen."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.model.scorer import Scorer
from offkilter.native.compiling import kernel
from offkilter.tables.rows import Block

_MOST_VALUES = 512
_MOST_OF_A_SCALE = 32  # more adjacent values are a rounded measurement, and its gaps are chance
_USUAL_SURPRISAL = 3.0  # a value that is new in one row of 20 is no news
_QUICK_ROWS = 128


class NewValues(Scorer, tag="new-values"):
    """The largest surprisal of a new value, whose chance is the share of values seen only once
    (Good, 1953). One within half a step of a known value is that value, with other decimals."""

    columns: Annotated[Ints, "k < P"]
    values: Annotated[Floats, "k n"]  # sorted, and padded with the last
    half_steps: Annotated[Floats, "k"]
    surprisals: Annotated[Floats, "k"]

    @classmethod
    def fit(cls, numbers: Floats) -> NewValues:
        some = np.sort(numbers[:: max(1, len(numbers) // _QUICK_ROWS)].T)
        columns = np.flatnonzero((some[:, 1:] == some[:, :-1]).any(axis=1))
        values, (half_steps, surprisals) = (
            np.empty((len(columns), _MOST_VALUES)),
            np.zeros((2, len(columns))),
        )
        counts = _tabulate(np.sort(numbers.T[columns]), values, half_steps, surprisals)
        surprisals -= _USUAL_SURPRISAL
        kept = (counts > 1) & (surprisals > 0)
        values = np.ascontiguousarray(values[kept, : counts.max(initial=1)])
        return cls(columns[kept], values, half_steps[kept], surprisals[kept])

    def score_rows(self, block: Block) -> Floats:
        out = np.zeros(block.n_rows)
        if len(self.columns):
            _largest(
                block.numbers, self.columns, self.values, self.half_steps, self.surprisals, out
            )
        return out


@kernel
def _tabulate(ordered: Floats, values: Floats, half_steps: Floats, surprisals: Floats) -> Ints:
    """Fills in each sorted column's line, and counts its values: 0 if they are too many."""
    counts = np.zeros(len(ordered), np.int64)
    for j, column in enumerate(ordered):
        count, n, singles, run, step = 0, 0, 0, 0, np.inf
        for value in column:
            if value != value or count == values.shape[1]:
                break
            if not count or value > values[j, count - 1]:
                if count:
                    step = min(step, value - values[j, count - 1])
                values[j, count], count, singles, run = value, count + 1, singles + 1, 0
            singles -= run == 1
            n, run = n + 1, run + 1
        is_scale = count > _MOST_OF_A_SCALE and _are_mostly_adjacent(values[j], count, step)
        if 0 < count < values.shape[1] and not is_scale:
            values[j, count:] = values[j, count - 1]
            counts[j], half_steps[j] = count, 0.501 * step
            surprisals[j] = np.log((n + 1) / (singles + 1))
    return counts


@kernel
def _are_mostly_adjacent(values: Floats, count: int, step: float) -> bool:
    n_adjacent = 0
    for at in range(1, count):
        n_adjacent += values[at] - values[at - 1] < 2.5 * step
    return n_adjacent > count / 2


@kernel
def _largest(
    x: Floats, columns: Ints, values: Floats, half_steps: Floats, surprisals: Floats, out: Floats
) -> None:
    for k, j in enumerate(columns):
        for i in range(len(x)):
            low, span, least = 0, values.shape[1], x[i, j] - half_steps[k]
            while span > 1:  # to the first value that is not too small, or the last
                half = span // 2
                low += half * (values[k, low + half - 1] < least)
                span -= half
            if abs(values[k, low] - x[i, j]) > half_steps[k]:
                out[i] = max(out[i], surprisals[k])
