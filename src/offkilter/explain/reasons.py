"""Why a row was flagged, in the user's column names and units."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.detectors.judge import Judge, empty_rows
from offkilter.explain.blame import expected_levels, model_blame
from offkilter.explain.wording import exact, listed, measured, observed, quoted
from offkilter.normal.one_hot import MAX_SLOTS
from offkilter.tables.rows import Block

_MOST_NAMED = 3
# In standard deviations: a cell this far out is named by itself; one this near needs no comment.
_WILD, _PLAINLY_OUT, _OUT, _UNREMARKABLE = 6.0, 4.0, 3.0, 1.5


class Reason(NamedTuple):
    columns: tuple[str, ...]  # those to blame, the chief one first
    text: str


@dataclass(frozen=True)
class Reasoner:
    """The model picks the cells. The reference Gaussian says what they should have been."""

    judge: Judge

    def reasons(
        self, block: Block, unreadable: Mask | None, written: Callable[[int, int], Any]
    ) -> list[list[Reason]]:
        """Each row's reasons, weightiest first. `written(row, column)` gives a cell as it came."""
        judge = self.judge
        found: list[list[Reason]] = [[] for _ in range(block.n_rows)]
        explained = np.zeros((block.n_rows, block.n_columns), bool)
        for row, reason, columns in self._events(block, unreadable, written):
            if len(found[row]) < _MOST_NAMED:
                found[row].append(reason)
            explained[row, columns] = True
        block = block.without(explained) if explained.any() else block
        wanted = ~empty_rows(block, judge.schema)
        told = np.array([bool(each) for each in found])
        if told.any():  # the rest of such a row is worth a word only if it is odd too
            p = judge.plain_law.p_values(judge.plain_scores(block.take(told)))
            wanted[told] &= p < max(judge.alpha, 0.01)
        at = np.flatnonzero(wanted)
        if len(at):
            for row, reason in self._departures(block.take(at)):
                found[at[row]].append(reason)
        return found

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.judge.schema.watched]

    def _events(
        self, block: Block, unreadable: Mask | None, written: Callable[[int, int], Any]
    ) -> Iterator[tuple[int, Reason, list[int]]]:
        """Reasons that need no model, each with the cells that it accounts for."""
        schema, support, names = self.judge.schema, self.judge.support, self._names
        empty = empty_rows(block, schema)
        if unreadable is not None:
            empty &= ~unreadable.any(axis=1)
            for row, j in np.argwhere(unreadable).tolist():
                cell = written(row, j)
                shown = quoted(cell) if isinstance(cell, str) else cell
                text = f"{names[j]} is {shown}, which is not a usable number"
                yield row, Reason((names[j],), text), [j]
        for row in np.flatnonzero(empty):
            yield row, Reason((), "the row has no values"), []
        if support is None:
            return
        events = support.events(block)
        for row in np.flatnonzero(events.unmeasured * ~empty):
            blank = [names[j] for j in support.measurements]
            yield row, Reason(tuple(blank), f"the row has no values for {listed(blank)}"), []
        unseen = block.codes == np.array(schema.n_levels, int)
        happened = np.argwhere(np.hstack([events.cells[:, : schema.n_numbers] > 0, unseen]))
        for row, j in happened[np.argsort(-events.cells[*happened.T], kind="stable")].tolist():
            if j >= schema.n_numbers:
                cell = written(row, j)
                text = f"{names[j]} {quoted(_plain(cell))} was never seen"
            else:
                always = support.constant_values[support.constants == j].item()
                text = (
                    f"{names[j]} is {exact(block.numbers[row, j])}; it was always {exact(always)}"
                )
            yield row, Reason((names[j],), text), [j]
        broken = np.flatnonzero(events.relation)
        if len(broken):
            for row, (reason, columns) in zip(
                broken, self._broken(block.take(broken)), strict=True
            ):
                yield row, reason, columns

    @cached_property
    def _relations(self) -> Floats:
        assert self.judge.support is not None and self.judge.support.relations is not None
        return self.judge.support.relations.simplest()

    def _broken(self, block: Block) -> Iterator[tuple[Reason, list[int]]]:
        gaussian, one_hot, names = self.judge.gaussian, self.judge.one_hot, self._names
        x = gaussian.filled(one_hot.expand(block))[0]
        residuals = gaussian.standardised(x) @ self._relations.T
        n_terms = (abs(self._relations) > 1e-6).sum(axis=1)
        for row, relation in enumerate((abs(residuals) / n_terms).argmax(axis=1)):
            weights = self._relations[relation]
            columns = np.unique(one_hot.owners[abs(weights) > 1e-6]).tolist()
            numbers = [j for j in columns if j < one_hot.n_numbers]
            if numbers:
                j = max(numbers, key=lambda j: (round(abs(weights[j]), 3), j))
                others = [names[k] for k in columns if k != j]
                should = x[row, j] - residuals[row, relation] / weights[j] * gaussian.scale[j]
                spread = min(gaussian.scale[j] / 100, abs(x[row, j] - should))
                text = (
                    f"{names[j]} is {observed(x[row, j], spread)}; its exact relation with "
                    f"{listed(others)} gives {exact(float(measured(should, spread)))}"
                )
                yield Reason((names[j], *others[:_MOST_NAMED]), text), columns
            else:
                cells = [self._cell(block, row, j) for j in columns]
                text = f"{listed(cells)} were never seen together"
                yield Reason(tuple(names[j] for j in columns[:_MOST_NAMED]), text), columns

    def _departures(self, block: Block) -> Iterator[tuple[int, Reason]]:
        """Name the most blamed cell, set it aside, and go on while others are still far out.

        A wild cell makes its correlated neighbours look wrong too, until it is set aside.
        """
        judge, rows, n_numbers = self.judge, np.arange(block.n_rows), block.numbers.shape[1]
        blame = np.where(block.blanks() | ~judge.schema.varying, -1, model_blame(judge, block))
        for turn in range(_MOST_NAMED):
            alone, given_rest, spread = judge.gaussian.departures(judge.one_hot.expand(block))
            if turn:
                furthest = np.maximum(abs(alone), abs(given_rest))
                blame = np.where(judge.one_hot.by_column(furthest, np.maximum) >= _OUT, blame, -1)
            # Beside a cell that is wild by itself, all that depend on it look wrong as well.
            wild = np.zeros(blame.shape, bool)
            wild[:, :n_numbers] = (abs(alone[:, :n_numbers]) >= _WILD) & (blame[:, :n_numbers] > 0)
            chosen = np.where(wild | ~wild.any(axis=1, keepdims=True), blame, -1).argmax(axis=1)
            live = np.flatnonzero(blame.max(axis=1) >= 0)
            named = np.zeros(blame.shape, bool)
            is_level = chosen[live] >= n_numbers
            at = live[~is_level]
            cells = (each[at, chosen[at]].tolist() for each in (alone, given_rest, spread))
            partners = self._partners(block.take(at), chosen[at], alone[at])
            for i, j, *departure in zip(at, chosen[at].tolist(), *cells, partners, strict=True):
                yield rows[i], self._number(block, i, j, *departure, blame[i])
            at = live[is_level]
            expected = expected_levels(judge, block.take(at)) if len(at) else []
            for i, levels in zip(at, expected, strict=True):
                reason = self._level(block, i, chosen[i], levels, blame[i])
                named[i, [self._names.index(name) for name in reason.columns]] = True
                yield rows[i], reason
            named[live, chosen[live]] = True
            block, rows = block.without(named).take(live), rows[live]
            blame = np.where(named, -1, blame)[live]
            if not len(live):
                return

    def _partners(self, block: Block, columns: Ints, alone: Floats) -> list[list[int]]:
        """For each cell, the one or two other columns that weigh most in what is expected of it.
        A last -1 stands for further ones."""
        if not len(columns):
            return []
        pull = abs(self.judge.gaussian.precision[columns]) * (1 + np.minimum(abs(alone), _OUT))
        pull = self.judge.one_hot.by_column(pull, np.maximum) * ~block.blanks()
        pull[np.arange(len(columns)), columns] = 0
        pull = np.pad(pull**2, ((0, 0), (0, 1)))
        order = np.argsort(-pull, axis=1)[:, :2]
        share = np.take_along_axis(pull, order, axis=1) / pull.sum(axis=1, keepdims=True)
        return [
            [first]
            if a > 0.75
            else [first, second]
            if a + b > 0.6
            else [first, second, -1] * (a > 0)
            for (first, second), (a, b) in zip(order.tolist(), share.tolist(), strict=True)
        ]

    def _number(
        self,
        block: Block,
        row: int,
        j: int,
        alone: float,
        given_rest: float,
        spread: float,
        partners: list[int],
        blame: Floats,
    ) -> Reason:
        name, value = self._names[j], float(block.numbers[row, j])
        mean, scale = float(self.judge.gaussian.mean[j]), float(self.judge.gaussian.scale[j])
        if max(abs(alone), abs(given_rest)) < _UNREMARKABLE:
            return self._odd_combination(block, row, j, blame)
        independent = not partners or (spread > 0.9 * scale and abs(alone) > 0.7 * abs(given_rest))
        if independent or abs(alone) >= min(_PLAINLY_OUT, abs(given_rest)):
            expected = f"{measured(mean, scale)} +/- {measured(scale, scale)}"
            return Reason((name,), f"{name} is {observed(value, scale)}; expected {expected}")
        expected = f"{measured(value - given_rest * spread, spread)} +/- {measured(spread, spread)}"
        given = [self._names[k] if k >= 0 else "others" for k in partners]
        text = f"{name} is {observed(value, spread)}; expected {expected} given {listed(given)}"
        # With one partner, either of the two may be the cell that is wrong.
        return Reason((name, *given) if len(given) == 1 else (name,), text)

    def _level(self, block: Block, row: int, j: int, expected: Ints, blame: Floats) -> Reason:
        gaussian, n_numbers = self.judge.gaussian, self.judge.schema.n_numbers
        column, codes, cell = (
            self.judge.schema.watched[j],
            block.codes[row],
            self._cell(block, row, j),
        )
        own = j - n_numbers
        counted = (codes >= 0) & (codes < np.minimum(self.judge.schema.n_levels, MAX_SLOTS))
        counted &= (codes < MAX_SLOTS - 1) | (np.array(self.judge.schema.n_levels) == MAX_SLOTS)
        slots = self.judge.one_hot.slots(np.where(counted, codes, 0))
        share = gaussian.mean[slots[own]]
        if counted[own]:
            by_chance = gaussian.n * share * gaussian.mean[slots]
            together = by_chance + gaussian.n * gaussian.covariance[slots[own], slots]
            lacking = np.where(counted & (together < 0.2 * by_chance), by_chance, 0)
            lacking[own] = 0
            if lacking[other := int(lacking.argmax())] >= 3:
                never = together[other] < 0.5 and gaussian.n >= self.judge.n_rows
                partner = self._cell(block, row, n_numbers + other)
                text = f"{cell} was {'never' if never else 'rarely'} seen with {partner}"
                return Reason((column.name, self._names[n_numbers + other]), text)
        assert column.levels is not None
        usual = quoted(column.levels[min(expected[own], len(column.levels) - 1)])
        shared_blame = np.count_nonzero(blame > 0.5 * blame[j]) > 1
        if not counted[own] and shared_blame:
            return self._odd_combination(block, row, j, blame)
        if not counted[own] or share < 0.05:
            how_rare = f" ({max(share, 1e-5) * 100:.2g}% of normal rows)" if counted[own] else ""
            instead = f"; expected {usual}" if expected[own] != codes[own] else ""
            return Reason((column.name,), f"{cell} is rare{how_rare}{instead}")
        if expected[own] == codes[own]:
            return self._odd_combination(block, row, j, blame)
        text = f"{column.name} is {quoted(column.levels[codes[own]])}; expected {usual} given "
        partner_at = self._runner_up(j, blame)
        if partner_at is None:
            return Reason((column.name,), text + "the rest of the row")
        return Reason((column.name, self._names[partner_at]), text + self._names[partner_at])

    def _odd_combination(self, block: Block, row: int, j: int, blame: Floats) -> Reason:
        """For what a Gaussian cannot see: curves, clusters and the gaps between them."""
        cell, other = self._cell(block, row, j), self._runner_up(j, blame)
        if other is None:
            return Reason((self._names[j],), f"{cell} is unusual for a row like this")
        text = f"{cell} is unusual together with {self._cell(block, row, other)}"
        return Reason((self._names[j], self._names[other]), text)

    @staticmethod
    def _runner_up(j: int, blame: Floats) -> int | None:
        others = np.where(np.arange(len(blame)) == j, -1, blame)
        return int(others.argmax()) if others.max() > 0.2 * blame[j] else None

    def _cell(self, block: Block, row: int, j: int) -> str:
        column, n_numbers = self.judge.schema.watched[j], self.judge.schema.n_numbers
        if column.levels is None:
            scale = float(self.judge.gaussian.scale[j])
            return f"{column.name} at {observed(float(block.numbers[row, j]), scale)}"
        code = block.codes[row, j - n_numbers]
        level = quoted(column.levels[code]) if 0 <= code < len(column.levels) else "blank"
        return f"{column.name} {level}"


def _plain(cell: Any) -> Any:
    return exact(cell) if isinstance(cell, float) else cell
