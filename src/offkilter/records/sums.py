"""A number is nearly always the sum or the product of some others."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.records.rule import Breach, Found, Record, Rule, share_of
from offkilter.records.sample import Sample
from offkilter.tables.rows import Block
from offkilter.wording import exact

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 30, 500, 64
_KEPT, _KEPT_WITH_EXTRAS = 0.9, 0.995  # of the rows
# Of its variance, in a column that follows from the earlier ones: exactly, and but for extras.
_LEFT, _LEFT_BY_EXTRAS = 1e-3, 0.03
_LEFT_AT_A_GLANCE = 0.4
_MOST_DECIMALS = 8
_MOST_SLIPS = 0.1  # of a scanned table's rows


class Total(Rule, tag="total"):
    """Every term is a sum's with its sign, or a product's. Rounding breaks nothing."""

    terms: Annotated[Ints, "n < P"]
    signs: Annotated[Floats, "n"]
    total: Annotated[Ints, "1 < P"]
    is_product: bool
    decimals: int  # of the training rows
    is_rounded: bool  # even with those
    has_extras: bool = False  # which the table does not list, so that only too little is wrong
    n_kept: int = 0
    n_rows: int = 0

    @property
    def is_exact(self) -> bool:
        return not (self.is_rounded or self.has_extras or self.n_kept < self.n_rows)

    def broken(self, block: Block) -> Mask:
        terms, total = block.numbers[:, self.terms], block.numbers[:, self.total[0]]
        # One part in a million passes float32.
        size = abs(total) if self.is_product else np.maximum(abs(total), abs(terms).max(axis=1))
        lack = self._worked_out(terms) - total
        miss = (lack if self.has_extras else abs(lack)) - 1e-6 * size
        if len(at := np.flatnonzero(broken := miss > 0)):
            decimals = _decimals(np.column_stack([terms[at], total[at]])).clip(max=self.decimals)
            weight = 1 + np.abs(self._slopes(terms[at])).sum(axis=1)
            is_coarser = decimals < self.decimals
            if self.is_product:
                weight = np.where(is_coarser & (decimals > 0), weight, 1)
            broken[at] = miss[at] > (self.is_rounded | is_coarser) * weight * 0.5 / 10.0**decimals
        return broken

    def _worked_out(self, terms: Floats) -> Floats:
        return terms.prod(axis=-1) if self.is_product else (terms * self.signs).sum(axis=-1)

    def _slopes(self, terms: Floats) -> Floats:
        """Whole factors are counts, and were not rounded."""
        if not self.is_product:
            return np.ones(terms.shape)
        return np.where(terms % 1 == 0, 0, terms.prod(axis=1, keepdims=True) / terms)

    def borne_out(self, record: Record) -> list[int]:
        fields = [*self.total, *self.terms]
        holds = np.isfinite(record.numbers[fields]).all() and not self.has_extras
        return [record.fields.numbers[field] for field in fields if holds]

    def tell(self, record: Record) -> Breach:
        should = "at least " * self.has_extras + self._shown(
            self._worked_out(record.numbers[self.terms])
        )
        return self._breach(record, self.total.item(), should, "which is")

    def tell_of(self, record: Record, column: int) -> Breach:
        k = [record.fields.numbers[field] for field in self.terms].index(column)
        terms, total = record.numbers[self.terms], record.numbers[self.total[0]]
        if self.is_product:
            value = total / np.delete(terms, k).prod()
        else:
            value = terms[k] + (total - self._worked_out(terms)) * self.signs[k]
        bound = ("at most " if self.signs[k] > 0 else "at least ") * self.has_extras
        words = f"for {record.fields.number_column(self.total.item()).name} to be"
        return self._breach(record, int(self.terms[k]), bound + self._shown(value), words)

    def _shown(self, value: Floats) -> str:
        return exact(round(float(value), self.decimals))

    def _breach(self, record: Record, chief: int, should: str, words: str) -> Breach:
        fields = record.fields
        marks = ["x" if self.is_product else "+" if sign > 0 else "-" for sign in self.signs]
        names = [fields.number_column(field).name for field in self.terms]
        formula = " ".join(f"{mark} {name}" for mark, name in zip(marks, names, strict=True))[2:]
        text = (
            f"{fields.number_column(chief).name} is {record.number(chief)}; expected {should}, "
            f"{words} {formula}, as in {share_of(self.n_kept, self.n_rows, record.learnt_from)}"
        )
        columns = tuple(
            fields.numbers[field] for field in dict.fromkeys([chief, *self.total, *self.terms])
        )
        return Breach(columns, text, "product" if self.is_product else "sum", should)


def find_totals(sample: Sample, columns: Ints, with_exact_sums: bool) -> Iterator[Found]:
    """A sum with no exception and no rounding is also one of the training support's relations."""
    if not 2 < len(columns) <= _MOST_COLUMNS:
        return
    x = sample.block.numbers[:: max(1, sample.n_rows // _MOST_ROWS)][:, columns]
    for is_product in (False, True):
        is_filled = (x > 0 if is_product else np.isfinite(x)).mean(axis=0) > 0.7
        values = x[:, is_filled]
        values = np.log(abs(values)) if is_product else values
        for weights in _whole_relations(values[np.isfinite(values).all(axis=1)]):
            if (rule := _rule(sample, columns[is_filled], weights, is_product)) is None:
                continue
            if with_exact_sums or is_product or not rule.is_exact:
                broken = rule.broken(sample.block)
                yield Found(rule, broken, _are_slips(rule, sample.block.take(broken).numbers))


def _are_slips(rule: Total, exceptions: Floats) -> bool:
    """A fee or a discount would make many of them miss by the same amount or ratio."""
    totals, worked_out = exceptions[:, rule.total[0]], rule._worked_out(exceptions[:, rule.terms])
    misses = (totals - worked_out).round(rule.decimals), (totals / worked_out).round(2)
    alike = max(np.unique(each, return_counts=True)[1].max(initial=0) for each in misses)
    is_habit = alike >= max(5, len(totals) / 3) and len(totals) > _MOST_SLIPS / 2 * rule.n_rows
    return not (rule.has_extras or is_habit) and len(totals) <= _MOST_SLIPS * rule.n_rows


def _whole_relations(x: Floats) -> Iterator[Floats]:
    """Weights of -1, 0 and 1 that give about 0 in the rows that fit the others best."""
    n, p = x.shape
    if p < 3 or n < max(_FEWEST_ROWS, 3 * p):
        return
    if not _may_be_related(x):
        return
    for _ in range(3):
        if not (scale := x.std(axis=0)).any():
            return
        z = (x - x.mean(axis=0)) / np.where(scale > 0, scale, np.inf)
        correlation = z.T @ z / len(z)
        distances = np.einsum("ij,ij->i", z @ np.linalg.inv(correlation + 1e-9 * np.eye(p)), z)
        x = x[distances <= np.partition(distances, kept := len(x) * 15 // 16)[kept]]
    # Gauss-Jordan sweeps regress each column on the earlier ones that are free.
    swept, free = correlation.copy(), list[int]()
    for j in np.flatnonzero(scale).tolist():
        if swept[j, j] < _LEFT_BY_EXTRAS:
            weights = np.zeros(p)
            weights[free], weights[j] = swept[:, j][free] * scale[j] / scale[free], -1
            # A column that hardly varies gets a weight by chance.
            is_slight = (
                abs(weights) * scale < 0.01 * scale[j] + 0.5 * abs(swept[j, j]) ** 0.5 * scale[j]
            )
            weights[is_slight & (abs(abs(weights) - 1) > 0.1)] = 0
            if abs(whole := weights.round()).max() == 1 and np.count_nonzero(whole) > 2:
                yield whole
        if swept[j, j] > _LEFT:
            pivot = swept[j] / swept[j, j]
            swept -= np.outer(swept[:, j], pivot)
            swept[j] = pivot
            free.append(j)


def _may_be_related(x: Floats) -> bool:
    """A quick look, with each column's ends drawn in."""
    ordered, end = np.sort(x.T), len(x) // 12
    z = x.clip(ordered[:, end], ordered[:, -1 - end])
    z -= z.mean(axis=0)
    products = z.T @ z
    sizes = products.diagonal() + 1e-300
    precision = np.linalg.inv(products + np.diag(1e-9 * sizes))
    return bool((precision.diagonal() * products.diagonal() > 1 / _LEFT_AT_A_GLANCE).any())


def _rule(sample: Sample, columns: Ints, weights: Floats, is_product: bool) -> Total | None:
    # The total stands alone on its side. If no term does, it is the last.
    weights = weights * (-1 if (weights > 0).sum() == 1 else 1)
    at = int(np.flatnonzero(weights < 0)[-1])
    terms = np.flatnonzero(weights * (np.arange(len(weights)) != at))
    terms = terms[np.argsort(-weights[terms], kind="stable")]
    if is_product and (weights[terms] < 0).any():
        return None
    x = sample.block.numbers[:, columns[[*terms, at]]]
    x = x[np.isfinite(x).all(axis=1)]
    decimals = int(np.quantile(_decimals(x[:: max(1, len(x) // _MOST_ROWS)]), 0.9))
    parts = columns[terms], weights[terms], columns[[at]], is_product, decimals

    def kept(is_rounded: bool, has_extras: bool = False) -> Total:
        n_broken = int(Total(*parts, is_rounded, has_extras).broken(sample.block).sum())
        return Total(*parts, is_rounded, has_extras, len(x) - n_broken, len(x))

    rule = kept(False)
    if rule.n_kept < len(x) and x[:, -1].std() > 20 / 10**decimals:
        rounded = kept(True)
        rule = rounded if len(x) - rule.n_kept > 2 * (len(x) - rounded.n_kept) else rule
    if rule.n_kept >= _KEPT * len(x):
        return rule
    extras = x[:, -1] - x[:, :-1] @ weights[terms]
    if is_product or not np.quantile(extras, 0.02) < extras.std():
        return None
    return rule if (rule := kept(decimals > 0, True)).n_kept >= _KEPT_WITH_EXTRAS * len(x) else None


def _decimals(x: Floats) -> Ints:
    """The most of any cell in each row."""
    scaled = x[:, :, None] * 10.0 ** np.arange(_MOST_DECIMALS)
    return (abs(scaled - scaled.round()) > 1e-4).any(axis=1).sum(axis=1)
