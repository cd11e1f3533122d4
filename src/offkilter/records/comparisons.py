"""A number is never below another, or never negative, or never positive."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.records.fields import Fields
from offkilter.records.rule import Breach, Found, Record, Rule, share_of
from offkilter.records.sample import Sample
from offkilter.tables.rows import Block

_FEWEST_ROWS, _QUICK_ROWS, _MOST_COLUMNS = 50, 64, 64
_MOST_BREACHES = 0.02
_OVERLAP = 0.1  # of unrelated rows would break it; else the columns' ranges already say it
_WORDS = (
    (("above", "no higher"), ("below", "no lower")),
    (("after", "no later"), ("before", "no earlier")),
)


class Signs(Rule, tag="signs"):
    columns: Annotated[Ints, "n < P"]
    signs: Annotated[Floats, "n"]
    n_kept: Annotated[Ints, "n"]
    n_rows: Annotated[Ints, "n"]

    def _wrong(self, numbers: Floats) -> Mask:
        return numbers[..., self.columns] * self.signs < 0

    def broken(self, block: Block) -> Mask:
        return self._wrong(block.numbers).any(axis=1)

    def forgiving(self, block: Block, fields: Fields) -> Rule | None:
        return _only(self, ~self._wrong(block.numbers).any(axis=0))

    def tell(self, record: Record) -> Breach:
        k = int(self._wrong(record.numbers).argmax())
        field, side = self.columns[k], "0 or more" if self.signs[k] > 0 else "0 or less"
        rows = share_of(self.n_kept[k], self.n_rows[k], record.learnt_from)
        name = record.fields.number_column(field).name
        text = f"{name} is {record.number(field)}; it was {side} in {rows}"
        return Breach((record.fields.numbers[field],), text, "sign", side)


class Order(Rule, tag="order"):
    """Of pairs of numbers, or of dates."""

    lows: Annotated[Ints, "n < P"]
    highs: Annotated[Ints, "n < P"]
    n_kept: Annotated[Ints, "n"]
    n_rows: Annotated[Ints, "n"]

    def broken(self, block: Block) -> Mask:
        return _exceeds(block.numbers[:, self.lows], block.numbers[:, self.highs]).any(axis=1)

    def forgiving(self, block: Block, fields: Fields) -> Rule | None:
        return _only(
            self, ~_exceeds(block.numbers[:, self.lows], block.numbers[:, self.highs]).any(axis=0)
        )

    def tell(self, record: Record) -> Breach:
        """Of numbers, the later column is the likelier to follow from the other."""
        k, fields = self._first_broken(record), record.fields
        low, high = fields.numbers[self.lows[k]], fields.numbers[self.highs[k]]
        return self.tell_of(record, high if self.lows[k] >= fields.first_date else max(low, high))

    def tell_of(self, record: Record, column: int) -> Breach:
        k, fields = self._first_broken(record), record.fields
        is_high = fields.numbers[self.highs[k]] == column
        own, other = (int(self.highs[k]), int(self.lows[k]))[:: 1 if is_high else -1]
        wrong, right = _WORDS[own >= fields.first_date][is_high]
        rows = share_of(self.n_kept[k], self.n_rows[k], record.learnt_from)
        text = (
            f"{fields.number_column(own).name} is {record.number(own)}, {wrong} "
            f"{fields.number_column(other).name} at {record.number(other)}; "
            f"it was {right} in {rows}"
        )
        return Breach(
            (column, fields.numbers[other]), text, "order", f"{right} than {record.number(other)}"
        )

    def _first_broken(self, record: Record) -> int:
        return int(_exceeds(record.numbers[self.lows], record.numbers[self.highs]).argmax())


def _only(rule: Signs | Order, kept: Mask) -> Rule | None:
    return type(rule)(*(each[kept] for each in vars(rule).values())) if kept.any() else None


def _exceeds(low: Floats, high: Floats) -> Mask:
    """By more than a float's last bits."""
    return low - high > 1e-12 * abs(high)


def find_comparisons(sample: Sample, columns: Ints) -> Iterator[Found]:
    """Only where values crowd against the bound. Else it is just where a tail happens to end."""
    if sample.n_rows < _FEWEST_ROWS or not len(columns):
        return
    x = sample.block.numbers
    some = x[:: max(1, len(x) // 256)][:, columns]
    signs = np.where((some < 0).sum(axis=0) > (some > 0).sum(axis=0), -1.0, 1.0)
    at = np.flatnonzero(_has_edge(some * signs))
    own, signs = columns[at], signs[at]
    for kept, counts, broken in _by_strictness(-x[:, own] * signs, np.zeros((1, len(own)))):
        yield Found(Signs(own[kept], signs[kept], *counts), broken)
    if len(columns) > _MOST_COLUMNS:
        return
    few = some[:: max(1, len(some) // _QUICK_ROWS)]
    n_above = (few[:, :, None] > few[:, None, :]).sum(axis=0)
    lows, highs = np.nonzero((n_above <= 3) & (2 * n_above + 1 < n_above.T))
    overlaps = (some[:, lows] > np.roll(some[:, highs], len(some) // 3, axis=0)).mean(axis=0)
    low, high = columns[lows[overlaps >= _OVERLAP]], columns[highs[overlaps >= _OVERLAP]]
    if len(low):
        x = x[:: max(1, len(x) // 2000)]
        is_bound = _press_together(x[:, low], x[:, high])
        yield from find_order(sample, low[is_bound], high[is_bound])


def find_order(
    sample: Sample, lows: Ints, highs: Ints, shows_faults: bool = False
) -> Iterator[Found]:
    x = sample.block.numbers
    for kept, counts, broken in _by_strictness(x[:, lows], x[:, highs]):
        yield Found(Order(lows[kept], highs[kept], *counts), broken, shows_faults)


def _by_strictness(low: Floats, high: Floats) -> Iterator[tuple[Mask, tuple[Ints, Ints], Mask]]:
    """The comparisons that no row breaks, and apart from them those that a few rows do."""
    if not low.size:
        return
    broken, n_rows = _exceeds(low, high), np.isfinite(low + high).sum(axis=0)
    counts = broken.sum(axis=0)
    # A slow process has only not got there yet.
    gaps = np.nan_to_num(np.arcsinh((high - low) / (np.nanmean(abs(high - low), axis=0) + 1e-300)))
    independent = (np.diff(gaps, axis=0) ** 2).mean(axis=0) / (2 * gaps.var(axis=0) + 1e-300)
    is_slow = (independent < 0.5) & (n_rows * independent < 4 * _FEWEST_ROWS) & gaps.any(axis=0)
    holds = (n_rows >= _FEWEST_ROWS) & ~is_slow & (counts <= _MOST_BREACHES * n_rows)
    for kept in (holds & (counts == 0), holds & (counts > 0)):
        if kept.any():
            yield kept, ((n_rows - counts)[kept], n_rows[kept]), broken[:, kept].any(axis=1)


def _has_edge(x: Floats) -> Mask:
    """True where the values lie far closer to 0 than a symmetric tail would let them."""
    ordered, last = np.sort(x, axis=0), np.isfinite(x).sum(axis=0) - 1
    least, low, middle, high = (
        ordered[last * k // 40, np.arange(x.shape[1])] for k in (1, 4, 20, 36)
    )
    return (least >= 0) & (high - middle > 1.2 * middle) & (high > low)


def _press_together(low: Floats, high: Floats) -> Mask:
    """True where many rows lie just inside the bound, for each that lies just outside."""
    gaps = (high - low) / (abs(high) + abs(low) + 1e-300)
    ordered, columns = np.sort(gaps, axis=0), np.arange(gaps.shape[1])
    usual = ordered[((gaps <= 0).sum(axis=0) + np.isfinite(gaps).sum(axis=0) - 1) // 2, columns]
    outside = ((gaps < 0) & (gaps > -usual / 2)).sum(axis=0)
    inside = ((gaps >= 0) & (gaps <= usual * np.where(outside, 0.25, 0.4))).sum(axis=0)
    return inside >= np.maximum(20 * outside, 15)
