"""Rows that are sums or statistics of the rows above them, told by their arithmetic."""

import numpy as np
import polars as pl

from offkilter.arrays import Floats
from offkilter.tables.formats import numbers
from offkilter.tables.formats.cell_types import PADDING

_FEWEST_SUMMED = 2
_NESTED_GROUPS = 50


def as_matrix(frame: pl.DataFrame) -> Floats:
    """The cells as numbers, with NaN for any other."""

    def read(cells: pl.Series) -> Floats:
        if cells.dtype == pl.String:
            cells = cells.str.strip_chars(PADDING)
            bare = numbers.bare(cells, numbers.unit_of(cells.head(100), is_known=False))
            cells = numbers.respell(bare, numbers.decimal_shown(bare) or ".")
        return cells.cast(pl.Float64, strict=False).to_numpy()

    matrix = np.column_stack([read(cells) for cells in frame])
    return np.where(abs(matrix) < 1e100, matrix, np.nan)


class Ledger:
    """A table's numbers, from which rows are struck as they turn out to be no records.

    Agreement is counted in digits: how far chance alone would have been from giving the value.
    """

    def __init__(self, frame: pl.DataFrame) -> None:
        self._matrix = as_matrix(frame)
        self._is_record = np.isfinite(self._matrix).any(axis=1)
        self._starts = [0]
        head = np.nan_to_num(self._matrix[:200])
        is_round = [np.isclose(head, head.round(n), 1e-12, 0).mean(axis=0) > 0.7 for n in range(9)]
        self._step = 0.1 ** np.argmax([*is_round, np.ones(frame.width, bool)], axis=0)

    def strike(self, row: int) -> None:
        self._is_record[row] = False
        if self._is_record[self._starts[-1] : row].any():
            self._starts.append(row)

    def sum_digits(self, row: int) -> float:
        """Agreement with the sum of the last group, of the last few, or of all."""
        digits = 0.0
        for start in {0, *self._starts[-_NESTED_GROUPS:]}:
            above = self._records(start, row)
            if len(above) >= _FEWEST_SUMMED:
                total, largest = np.nansum(above, axis=0), np.nanmax(abs(above), axis=0, initial=0)
                # Parts may be shown rounded, while their sum was taken before rounding.
                slack = self._step / 2 * np.where(self._step < 1, np.sqrt(len(above)), 0.1)
                reach = np.where(abs(total) > largest, abs(total), 0)
                digits = max(digits, self._digits(row, total, slack, reach))
        return digits

    def statistic_digits(self, row: int) -> float:
        """Agreement with the mean, median, deviation or an extreme of the last group, or of all."""
        digits = 0.0
        for start in {0, *self._starts[-2:]}:
            above = np.ma.masked_invalid(self._records(start, row))
            if len(above) > _FEWEST_SUMMED:
                spread = above.std(axis=0, ddof=1)
                usual = above.mean(axis=0), np.ma.median(above, axis=0)
                for statistic in (*usual, spread, above.min(axis=0), above.max(axis=0)):
                    value, reach = statistic.filled(np.nan), 2 * spread.filled(0)
                    digits = max(digits, self._digits(row, value, 0.51 * self._step, reach))
        return digits

    def _records(self, start: int, row: int) -> Floats:
        return self._matrix[start:row][self._is_record[start:row]]

    def _digits(self, row: int, expected: Floats, slack: Floats, reach: Floats) -> float:
        values = self._matrix[row]
        agrees = abs(values - expected) <= slack
        if 2 * agrees.sum() < np.isfinite(values).sum():
            return 0.0
        return float(np.log10(np.maximum(reach / np.maximum(slack, self._step), 1))[agrees].sum())
