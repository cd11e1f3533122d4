"""Auto's members for numbers that are really codes, settings or counts: rare and new values."""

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


class ValueSurprisals(Scorer, tag="value-surprisals"):
    """The largest surprisal of any of a row's values. One within half a step of a known value is
    that value, with other decimals."""

    columns: Annotated[Ints, "k < P"]
    values: Annotated[Floats, "k n"]  # sorted, and padded with the last
    half_steps: Annotated[Floats, "k"]
    known: Annotated[Floats, "k n"]
    new: Annotated[Floats, "k"]

    @classmethod
    def fit(cls, numbers: Floats) -> tuple[ValueSurprisals, ValueSurprisals]:
        """Of a new value alone, whose chance is the share of values seen only once (Good, 1953).
        And of any value, by its count, less the mean of that in its column."""
        some = np.sort(numbers[:: max(1, len(numbers) // _QUICK_ROWS)].T)
        columns = np.flatnonzero((some[:, 1:] == some[:, :-1]).any(axis=1))
        if not len(columns):
            none = cls(columns, np.empty((0, 1)), np.empty(0), np.empty((0, 1)), np.empty(0))
            return none, none
        values, counts = np.zeros((2, len(columns), _MOST_VALUES))
        half_steps, n_rows, n_singles, n_values, is_scale = _tabulate(
            np.sort(numbers.T[columns]), values, counts
        )
        width = int(n_values.max(initial=1))
        values, counts = values[:, :width], counts[:, :width]

        def of(kept: np.ndarray, known: Floats, new: Floats) -> ValueSurprisals:
            return cls(columns[kept], values[kept], half_steps[kept], known[kept], new[kept])

        news = np.log((n_rows + 1) / (n_singles + 1)) - _USUAL_SURPRISAL
        is_listed = np.arange(width) < n_values[:, None]
        # Held out, a row has one fewer of its own value.
        logs = np.log(np.maximum(counts - 0.5, 0.5))
        n_others = n_rows - (counts * is_listed).sum(axis=1)
        usual = ((counts * logs * is_listed).sum(axis=1) + n_others * np.log(0.5)) / n_rows
        return (
            of(
                (n_values > 1) & (news > 0) & (is_scale == 0) & (n_others == 0),
                np.zeros(values.shape),
                news,
            ),
            of(n_values > 0, usual[:, None] - np.log(counts + 0.5), usual - np.log(0.5)),
        )

    def score_rows(self, block: Block) -> Floats:
        out = np.zeros(block.n_rows)
        if len(self.columns):
            _largest(
                block.numbers, self.columns, self.values, self.half_steps, self.known, self.new, out
            )
        return out


@kernel
def _tabulate(ordered: Floats, values: Floats, counts: Floats) -> Floats:
    """Fills in each sorted column's values, or its commonest if they are too many. Gives half its
    least step, its numbers of cells, single values and listed values, and 1 if it is a scale."""
    out, most = np.zeros((5, len(ordered))), values.shape[1]
    distinct, runs = np.empty(ordered.shape[1]), np.empty(ordered.shape[1], np.int64)
    for j, column in enumerate(ordered):
        count, step, n_adjacent = 0, np.inf, 0
        for value in column:
            if value != value:
                break
            if not count or value > distinct[count - 1]:
                step = min(step, value - distinct[count - 1]) if count else step
                distinct[count], runs[count], count = value, 0, count + 1
            runs[count - 1] += 1
        by_run = np.zeros(len(column) + 2, np.int64)
        for at in range(count):
            by_run[runs[at]] += 1
            n_adjacent += at > 0 and distinct[at] - distinct[at - 1] < 2.5 * step
            out[1, j] += runs[at]
        least, left, kept = 1, count, 0
        while left > most:
            least, left = least + 1, left - by_run[least]
        for at in range(count):
            if runs[at] >= least:
                values[j, kept], counts[j, kept], kept = distinct[at], runs[at], kept + 1
        for at in range(kept, most if kept else 0):
            values[j, at], counts[j, at] = values[j, kept - 1], counts[j, kept - 1]
        out[0, j], out[2, j], out[3, j] = 0.501 * step, by_run[1], kept * (count > 1)
        out[4, j] = count > _MOST_OF_A_SCALE and n_adjacent > count / 2
    return out


@kernel
def _largest(
    x: Floats,
    columns: Ints,
    values: Floats,
    half_steps: Floats,
    known: Floats,
    new: Floats,
    out: Floats,
) -> None:
    for k, j in enumerate(columns):
        for i in range(len(x)):
            low, span, least = 0, values.shape[1], x[i, j] - half_steps[k]
            while span > 1:  # to the first value that is not too small, or the last
                half = span // 2
                low += half * (values[k, low + half - 1] < least)
                span -= half
            if x[i, j] == x[i, j]:
                is_new = abs(values[k, low] - x[i, j]) > half_steps[k]
                out[i] = max(out[i], new[k] if is_new else known[k, low])
