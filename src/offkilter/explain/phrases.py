"""A blamed cell as a sentence. The reference Gaussian says what the cell should have been."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.model.fitted import FittedModel
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.tables.rows import Block
from offkilter.wording import listed, measured, observed, quoted

# In standard deviations: a cell this far out is named by itself; one this near needs no comment.
PLAINLY_OUT, _UNREMARKABLE = 4.0, 2.0
_RARE_SHARE = 0.05


class Reason(NamedTuple):
    columns: tuple[str, ...]  # those to blame, the chief one first
    text: str
    kind: str = "unusual value"  # a few words, by which like reasons can be grouped


class Suspect(NamedTuple):
    """A cell, with the blame of every cell of its row."""

    block: Block
    row: int
    column: int
    blame: Floats
    given: Floats  # the row's numbers as they came, before any adjustment


class Departure(NamedTuple):
    """A number in standard deviations from its mean, and from what its row leads one to expect."""

    alone: float
    given_rest: float
    spread: float  # of that expectation, in the column's units
    partners: list[str]  # the columns that weigh most in it


@dataclass(frozen=True)
class Phrases:
    fitted: FittedModel

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.fitted.schema.watched]

    def cell(self, suspect: Suspect, j: int) -> str:
        if j >= self.fitted.schema.n_numbers:
            return self.level_cell(suspect.block, suspect.row, j)
        scale = float(self.fitted.gaussian.scale[j])
        return f"{self.names[j]} at {observed(float(suspect.given[j]), scale)}"

    def level_cell(self, block: Block, row: int, j: int) -> str:
        column, n_numbers = self.fitted.schema.watched[j], self.fitted.schema.n_numbers
        assert column.levels is not None
        code = block.codes[row, j - n_numbers]
        level = quoted(column.levels[code]) if 0 <= code < len(column.levels) else "blank"
        return f"{column.name} {level}"

    def partners(self, block: Block, columns: Ints, alone: Floats) -> list[list[str]]:
        """For each row's cell in `columns`, the one or two columns that set what is expected."""
        pull = abs(self.fitted.gaussian.precision[columns]) * (1 + np.minimum(abs(alone), 3))
        pull = self.fitted.one_hot.by_column(pull, np.maximum) * ~block.blanks()
        pull[np.arange(len(columns)), columns] = 0
        pull = np.pad(pull**2, ((0, 0), (0, 1)))
        order = np.argsort(-pull, axis=1)[:, :2]
        shares = np.take_along_axis(pull, order, axis=1) / pull.sum(axis=1, keepdims=True)

        def named(strongest: list[int], share: list[float]) -> list[str]:
            if not share[0] > 0:
                return []
            if share[0] > 0.75:
                return [self.names[strongest[0]]]
            return [self.names[j] for j in strongest] + ["others"] * (sum(share) <= 0.6)

        return list(map(named, order.tolist(), shares.tolist(), strict=True))

    def number(self, suspect: Suspect, departure: Departure) -> Reason:
        (block, row, j, _, given), (alone, given_rest, spread, partners) = suspect, departure
        name, value = self.names[j], float(given[j])
        mean, scale = float(self.fitted.gaussian.mean[j]), float(self.fitted.gaussian.scale[j])
        modes = self.fitted.modes
        shift = 0.0 if modes is None else float(modes.offsets(given[None])[0, j])
        mean, predicted = mean + shift, float(block.numbers[row, j]) - given_rest * spread + shift
        if max(abs(alone), abs(given_rest)) < _UNREMARKABLE:
            return self._odd_combination(suspect)
        unit = f" {unit}" if (unit := self.fitted.schema.watched[j].unit) else ""
        independent = not partners or (spread > 0.9 * scale and abs(alone) > 0.7 * abs(given_rest))
        if independent or abs(alone) >= min(PLAINLY_OUT, abs(given_rest)):
            expected = f"expected {measured(mean, scale)} +/- {measured(scale, scale)}"
            return Reason((name,), f"{name} is {observed(value, scale)}{unit}; {expected}")
        expected = f"{measured(predicted, spread)} +/- {measured(spread, spread)}"
        found = observed(value, spread) + unit
        text = f"{name} is {found}; expected {expected} given {listed(partners)}"
        # With one partner, either of the two may be the cell that is wrong.
        return Reason((name, *partners) if len(partners) == 1 else (name,), text)

    def level(self, suspect: Suspect, expected: int) -> Reason:
        block, row, j, blame, _ = suspect
        name, levels = self.names[j], self.fitted.schema.watched[j].levels or ()
        own, slots = j - self.fitted.schema.n_numbers, self._own_slots(block.codes[row])
        code, usual = block.codes[row, own], quoted(levels[min(expected, len(levels) - 1)])
        if slots[own] >= 0 and (reason := self._avoided_pair(suspect, slots)):
            return reason
        if slots[own] < 0 and np.count_nonzero(blame > 0.5 * blame[j]) > 1:
            return self._odd_combination(suspect)
        share = self.fitted.gaussian.mean[slots[own]]
        if slots[own] < 0 or share < _RARE_SHARE:
            how_rare = f" ({max(share, 1e-5) * 100:.2g}% of normal rows)" * int(slots[own] >= 0)
            instead = f"; expected {usual}" if expected != code else ""
            return Reason((name,), f"{self.cell(suspect, j)} is rare{how_rare}{instead}")
        if expected == code:
            return self._odd_combination(suspect)
        text = f"{name} is {quoted(levels[code])}; expected {usual} given "
        if (other := _runner_up(suspect)) is None:
            return Reason((name,), text + "the rest of the row")
        return Reason((name, self.names[other]), text + self.names[other])

    def _own_slots(self, codes: Ints) -> Ints:
        """Each level's one-hot slot, or -1 if it is blank, unseen or shares a slot."""
        n_levels = np.array(self.fitted.schema.n_levels)
        alone = (codes >= 0) & (codes < np.where(n_levels > MAX_SLOTS, MAX_SLOTS - 1, n_levels))
        return np.where(alone, self.fitted.one_hot.slots(codes), -1)

    def _avoided_pair(self, suspect: Suspect, slots: Ints) -> Reason | None:
        """If another level of the row meets this one far less often than chance would have it."""
        j, gaussian = suspect.column, self.fitted.gaussian
        n_numbers = self.fitted.schema.n_numbers
        slot = slots[j - n_numbers]
        by_chance = gaussian.n * gaussian.mean[slot] * gaussian.mean[slots]
        together = by_chance + gaussian.n * gaussian.covariance[slot, slots]
        lacking = by_chance * ((slots >= 0) & (slots != slot) & (together < 0.2 * by_chance))
        if lacking[other := int(lacking.argmax())] < 3:
            return None
        never = together[other] < 0.5 and gaussian.n >= self.fitted.n_rows
        first, second = self.cell(suspect, j), self.cell(suspect, n_numbers + other)
        text = f"{first} was {'never' if never else 'rarely'} seen with {second}"
        return Reason((self.names[j], self.names[n_numbers + other]), text)

    def _odd_combination(self, suspect: Suspect) -> Reason:
        """For what a Gaussian cannot see: curves, clusters and the gaps between them."""
        j = suspect.column
        cell, other = self.cell(suspect, j), _runner_up(suspect)
        if other is None:
            return Reason((self.names[j],), f"{cell} is unusual for a row like this")
        text = f"{cell} is unusual together with {self.cell(suspect, other)}"
        return Reason((self.names[j], self.names[other]), text)


def _runner_up(suspect: Suspect) -> int | None:
    others = np.where(np.arange(len(suspect.blame)) == suspect.column, -1, suspect.blame)
    return int(others.argmax()) if others.max() > 0.2 * suspect.blame[suspect.column] else None
