"""One category nearly determines another, as an item's code does its description."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.calibration.folds import N_FOLDS
from offkilter.records.fields import Fields
from offkilter.records.rule import Breach, Forgiven, Found, Record, Rule, share_of
from offkilter.records.sample import Sample
from offkilter.stored import Stored
from offkilter.tables.rows import Block
from offkilter.wording import quoted

_FEWEST_ROWS, _FEWEST_IN_A_LEVEL, _FEWEST_OUTSIDE = 40, 3, 10
_MAJORITY, _PURITY = 0.6, 0.88  # within one level, and over all of them
_MOST_TRIED, _MOST_KEPT = 4, 2  # determinants of one column
_SCREENED_CELLS = 20_000_000
_MOST_SWAPS = 0.045  # of a scanned table's rows; more are a habit and no slips


class Dependency(Stored, tag="dependency"):
    """The arrays of length n have an entry for each level of the determinant, an unseen one and
    a blank. Those of length m have the same for the dependent."""

    fields: Annotated[Ints, "2 < C"]  # the determinant and the dependent
    usual: Annotated[Ints, "n"]  # the dependent's level, or -1 if there is none
    n_usual: Annotated[Ints, "n"]
    n_rows: Annotated[Ints, "n"]
    also: Annotated[Ints, "k"]  # sorted pairs that are common enough, as level x m + level
    is_usual: Annotated[Mask, "m"]  # for some level of the determinant

    @classmethod
    def of(
        cls, fields: Ints, pairs: Ints, counts: Ints, n: int, m: int, common: float = 0.05
    ) -> Dependency:
        """A pair that has the share `common` of its level's rows is no exception."""
        first, second = np.divmod(pairs, m)
        n_rows = np.bincount(first, counts, n).astype(np.int64)
        usual, n_usual = np.full(n, -1), np.zeros(n, np.int64)
        top = (counts >= _MAJORITY * n_rows[first]) & (n_rows[first] >= _FEWEST_IN_A_LEVEL)
        usual[first[top]], n_usual[first[top]] = second[top], counts[top]
        is_common = (counts >= 3) & (counts > common * n_rows[first]) | (3 * counts > n_rows[first])
        is_usual = np.zeros(m, bool)
        is_usual[second[top | is_common]] = True
        also = pairs[is_common & ~top & (usual[first] >= 0)]
        return cls(fields, usual, n_usual, n_rows, also, is_usual)

    def holds(self, codes: Ints) -> Mask:
        """True only where it has something to say."""
        second = codes[..., self.fields[1]]
        return (self.usual[codes[..., self.fields[0]]] == second) & (second >= 0)

    def exceptions(self, first: Ints, second: Ints) -> Mask:
        usual = self.usual[first]
        found = (usual != second) & (usual >= 0) & (second >= 0)
        if len(self.also) and len(at := np.flatnonzero(found)):
            pairs = first[at].astype(np.int64) * len(self.is_usual) + second[at]
            found[at] = self.also[np.searchsorted(self.also[:-1], pairs)] != pairs
        return found


class Determined(Rule, tag="determined"):
    """The wrong level is either a swap, usual elsewhere, or new. Each has a rate of its own."""

    dependency: Dependency
    is_swap: bool

    def broken(self, block: Block) -> Mask:
        own = self.dependency
        first, second = (block.codes[:, field] for field in own.fields)
        return own.exceptions(first, second) & (own.is_usual[second] == self.is_swap)

    def forgiving(self, block: Block, fields: Fields) -> Rule:
        return Forgiven.of(self, self.dependency.fields, block)

    def borne_out(self, record: Record) -> list[int]:
        holds = self.is_swap and self.dependency.holds(record.codes)
        return [record.fields.codes[field] for field in self.dependency.fields if holds]

    def tell_of(self, record: Record, column: int) -> Breach:
        wrong, other = map(record.setting, self.dependency.fields)
        return Breach((column,), f"{wrong} does not go with {other}", "mismatch")

    def tell(self, record: Record) -> Breach:
        own, fields = self.dependency, record.fields
        first, second = own.fields.tolist()
        column, code = fields.code_column(second), record.codes[first]
        usual = (column.levels or ())[own.usual[code]]
        rows = share_of(own.n_usual[code], own.n_rows[code], record.learnt_from)
        text = (
            f"{column.name} is {quoted(record.level(second))}; expected {quoted(usual)}, "
            f"as in {rows} with {record.setting(first)}"
        )
        columns = fields.codes[second], fields.codes[first]
        return Breach(columns[: 1 + self.is_swap], text, "mismatch", usual)


def find_dependencies(sample: Sample) -> Iterator[Found]:
    fields = sample.fields
    varying = [k for k in range(len(fields.categories)) if fields.n_levels[k] > 1]
    if len(varying) < 2 or sample.n_rows < _FEWEST_ROWS:
        return
    every = max(1, sample.n_rows * len(varying) ** 2 // _SCREENED_CELLS, sample.n_rows // 20_000)
    merits = _merits(sample.block.codes[::every][:, varying])
    for second, own in zip(varying, merits.T, strict=True):
        if fields.code_column(second).role == "given":
            continue
        tried = [varying[k] for k in np.argsort(-own, kind="stable")[:_MOST_TRIED] if own[k] > 0]
        found = [rules for first in tried if (rules := _rules(sample, first, second))]
        yield from (each for rules in found[:_MOST_KEPT] for each in rules)


def _merits(codes: Ints) -> Floats:
    """Determinants x dependents, from neighbours in each determinant's order: the share of rows
    that agree with theirs, or 0 if they do not agree nearly always and better than by chance."""
    shares = [np.bincount(own[own >= 0]) / max((own >= 0).sum(), 1) for own in codes.T]
    by_chance = np.array([1 - each @ each for each in shares])
    merits = np.zeros((codes.shape[1],) * 2)
    for first, own in enumerate(codes.T):
        ordered = codes[np.argsort(own, kind="stable")]
        at = np.flatnonzero((np.diff(ordered[:, first]) == 0) & (ordered[1:, first] >= 0))
        both = (ordered[at] >= 0) & (ordered[at + 1] >= 0)
        n_agreed = (both & (ordered[at] == ordered[at + 1])).sum(axis=0)
        differing = 1 - n_agreed / np.maximum(both.sum(axis=0), 1)
        is_near = differing < np.minimum(2.5 * (1 - _PURITY), 0.8 * by_chance)
        merits[first] = is_near * n_agreed * (1 - differing) ** 3
    np.fill_diagonal(merits, 0)
    return merits


def _rules(sample: Sample, first: int, second: int) -> list[Found]:
    a, b = sample.codes(first), sample.codes(second)
    n, m = (sample.fields.n_levels[field] + 2 for field in (first, second))
    both = np.flatnonzero((a >= 0) & (b >= 0))
    pairs, places, counts = np.unique(a[both].astype(np.int64) * m + b[both], False, True, True)
    whole = Dependency.of(
        np.array([first, second]), pairs, counts, n, m, 0.15 if sample.is_scanned else 0.05
    )
    if not _is_a_rule(whole, int(sample.counts(second).argmax())):
        return []
    broken, is_swap = whole.exceptions(a, b), whole.is_usual[b]
    if not sample.is_scanned:
        folds = sample.folds_for(first)
        for fold in range(N_FOLDS):
            inside = folds == fold
            others = counts - np.bincount(places[inside[both]], minlength=len(pairs))
            part = Dependency.of(whole.fields, pairs, others, n, m)
            broken[inside], is_swap[inside] = (
                part.exceptions(a[inside], b[inside]),
                part.is_usual[b[inside]],
            )
    swaps = broken & is_swap
    return [
        Found(Determined(whole, True), swaps, bool(swaps.mean() <= _MOST_SWAPS)),
        Found(Determined(whole, False), broken & ~is_swap, True),
    ]


def _is_a_rule(found: Dependency, commonest: int) -> bool:
    """It must also hold where it tells more than that the commonest level is common."""
    n_rows, n_usual = found.n_rows - 1, np.maximum(found.n_usual - 1, 0)  # as if held out
    telling = found.n_rows >= _FEWEST_IN_A_LEVEL
    outside = telling & (found.usual != commonest)
    if (
        found.n_rows[telling].sum() < found.n_rows.sum() / 2
        or n_usual[outside].sum() < _FEWEST_OUTSIDE
    ):
        return False
    return all(n_usual[own].sum() >= _PURITY * n_rows[own].sum() for own in (telling, outside))
