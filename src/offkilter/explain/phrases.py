"""A blamed cell as a sentence. Context and the reference Gaussian say what it should have been."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.explain.figures import all_measured, all_observed
from offkilter.explain.shown import Shown
from offkilter.model.fitted import FittedModel
from offkilter.preprocessing.one_hot import MAX_SLOTS
from offkilter.tables.rows import Block
from offkilter.wording import listed, observed, quoted

# In standard deviations: a cell this far out is named by itself; one this near needs no comment.
PLAINLY_OUT, _UNREMARKABLE = 4.0, 2.0
_RARE_SHARE, _RARER = 0.05, 4  # of the rows, and times as few as the commonest level has

# All of a reason but its figures: the columns to blame, three pieces of text, and its kind.
type _Frame = tuple[tuple[str, ...], str, str, str, str]


class _Parts(NamedTuple):
    columns: tuple[str, ...]  # those to blame, the chief one first
    text: str


class Reason(_Parts):
    """It unpacks as its columns and its text."""

    kind: str  # a few words, by which like reasons can be grouped
    expected: str  # of the chief column

    def __new__(
        cls, columns: tuple[str, ...], text: str, kind: str = "unusual value", expected: str = ""
    ) -> Self:
        reason = tuple.__new__(cls, (columns, text))
        reason.kind, reason.expected = kind, expected
        return reason

    def reworded(self, text: str) -> Reason:
        return Reason(self.columns, text, self.kind, self.expected)


class Suspect(NamedTuple):
    """A cell, with the blame of every cell of its row."""

    row: int  # among those shown
    column: int
    blame: Floats
    codes: Ints  # less those that have been named


class Departures(NamedTuple):
    """Of some rows' cells. In standard deviations: from the mean, and from what the row leads one
    to expect. The rest is in the method's units."""

    alone: Floats
    given_rest: Floats
    spread: Floats  # of that expectation
    centre: Floats
    scale: Floats


@dataclass(frozen=True)
class Phrases:
    shown: Shown

    @property
    def fitted(self) -> FittedModel:
        return self.shown.fitted

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.fitted.schema.watched]

    def cell(self, row: int, j: int) -> str:
        column, n_numbers = self.fitted.schema.watched[j], self.fitted.schema.n_numbers
        if j < n_numbers:
            scale = self.shown.cell_in_units(row, j, 0.0, self.fitted.gaussian.scale[j])[1]
            return f"{column.name} at {observed(float(self.shown.numbers[row, j]), scale)}"
        levels, code = column.levels or (), self.shown.block.codes[row, j - n_numbers]
        return f"{column.name} {quoted(levels[code]) if 0 <= code < len(levels) else 'blank'}"

    def normals(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Each cell's mean and standard deviation. A training row that makes up nearly all of its
        column's variance is held against the other rows, or it would hide itself."""
        gaussian, facts, width = self.fitted.gaussian, self.fitted.facts, numbers.shape[1]
        mean, scale, n = gaussian.mean[:width], gaussian.scale[:width], gaussian.n
        share = ((numbers - mean) / scale) ** 2 / (n - 1)
        if facts is None or n <= 3 or not (share > 0.9).any():
            return np.broadcast_to(mean, share.shape), np.broadcast_to(scale, share.shape)
        is_own = (numbers == facts.low) | (numbers == facts.high)
        dwarfs = is_own & (share > 0.9) & (share < 1 - 1e-14)
        others = scale * np.sqrt((1 - share) * n / (n - 1))
        centres = np.where(dwarfs, mean - (numbers - mean) / (n - 1), mean)
        return centres, np.where(dwarfs, others, scale)

    def _partners(self, block: Block, columns: Ints, alone: Floats) -> Ints:
        """For each row's cell in `columns`, the one or two columns that set what is expected, as
        a code for `_named`. 0 stands for none."""
        pull = abs(self.fitted.gaussian.precision[columns]) * (1 + np.minimum(abs(alone), 3))
        pull = (self.fitted.one_hot.by_column(pull, np.maximum) * ~block.blanks()) ** 2
        rows, base = np.arange(len(columns)), len(self.names) + 1
        pull[rows, columns] = 0
        total, first = pull.sum(axis=1), pull.argmax(axis=1)
        share, pull[rows, first] = pull[rows, first] / total, 0
        second = pull.argmax(axis=1)
        has_others = share + pull[rows, second] / total <= 0.6
        return (share > 0) * (1 + first + base * (share <= 0.75) * (1 + second + base * has_others))

    def _named(self, partners: int) -> list[str]:
        rest, first = divmod(partners, len(self.names) + 1)
        has_others, second = divmod(rest, len(self.names) + 1)
        return [self.names[j - 1] for j in (first, second) if j] + ["others"] * has_others

    def numbers(
        self, rows: Ints, columns: Ints, block: Block, blame: Floats, every: Departures
    ) -> list[Reason]:
        """A reason for one number in each row of `block`, which are `rows` among those shown."""
        at, shown = np.arange(len(rows)), self.shown
        alone, given_rest, spread, centre, scale = (each[at, columns] for each in every)
        alone, size = abs(alone), abs(given_rest)
        is_alone = (spread > 0.9 * scale) & (alone > 0.7 * size) | (
            alone >= size.clip(max=PLAINLY_OUT)
        )
        partners = np.zeros(len(rows), int)
        if len(own := at[~is_alone]):
            partners[own] = self._partners(block.take(own), columns[own], every.alone[own])
        if self.fitted.judged:  # 0 is what the level and the context lead one to expect
            centre = np.where(np.isin(columns, list(self.fitted.judged)), 0, centre)
        centre = np.where(partners, block.numbers[at, columns] - given_rest * spread, centre)
        centre, spread = shown.in_units(
            rows, columns, centre + shown.offsets[rows, columns], np.where(partners, spread, scale)
        )
        keys, frames = (partners * len(self.names) + columns).tolist(), self._frames
        if self.fitted.judged:
            frames_of_rows = [
                self._frame(key, row) for key, row in zip(keys, rows.tolist(), strict=True)
            ]
        else:
            frames.update({key: self._frame(key, 0) for key in set(keys) - frames.keys()})
            frames_of_rows = [frames[key] for key in keys]
        figures = (
            all_observed(shown.numbers[rows, columns], spread),
            all_measured(centre, spread),
            all_measured(spread, spread),
        )
        found = [
            Reason(blamed, f"{opening}{value}{middle}{usual} +/- {width}{end}", kind, usual)
            for (blamed, opening, middle, end, kind), value, usual, width in zip(
                frames_of_rows, *figures, strict=True
            )
        ]
        for i in np.flatnonzero(np.maximum(alone, size) < _UNREMARKABLE).tolist():
            found[i] = self._odd_combination(
                Suspect(int(rows[i]), int(columns[i]), blame[i], block.codes[i])
            )
        return found

    @cached_property
    def _frames(self) -> dict[int, _Frame]:
        return {}

    def _frame(self, key: int, row: int) -> _Frame:
        code, j = divmod(key, len(self.names))
        column, partners = self.fitted.schema.watched[j], self._named(code)
        if grounds := self.shown.grounds(row, j):
            end = listed(
                grounds + [name for name in partners if name not in ("others", *grounds)], 4
            )
        else:
            end = listed(partners) if partners else ""
        # With one partner, either of the two may be the cell that is wrong.
        blamed = (column.name, *partners) if len(partners) == 1 else (column.name,)
        kind = "relation" if partners else "wrong for its context" if grounds else "unusual value"
        middle = f" {column.unit}".rstrip() + "; expected "
        return blamed, f"{column.name} is ", middle, end and f" given {end}", kind

    def level(self, suspect: Suspect, expected: int) -> Reason:
        row, j, blame, codes = suspect
        name, levels = self.names[j], self.fitted.schema.watched[j].levels or ()
        own, slots = j - self.fitted.schema.n_numbers, self._own_slots(codes)
        code, usual = codes[own], levels[min(expected, len(levels) - 1)]
        if slots[own] >= 0 and (reason := self._avoided_pair(suspect, slots)):
            return reason
        if slots[own] < 0 and np.count_nonzero(blame > 0.5 * blame[j]) > 1:
            return self._odd_combination(suspect)
        share = self._share(own, code)
        if share < min(_RARE_SHARE, self._share(own, 0) / _RARER):
            how_rare = f" ({share * 100:.2g}% of training rows)" * bool(share > 0)
            instead = f"; expected {quoted(usual)}" * bool(expected != code)
            return Reason(
                (name,),
                f"{self.cell(row, j)} is rare{how_rare}{instead}",
                "rare level",
                usual * bool(instead),
            )
        if expected == code or slots[own] < 0:
            return self._odd_combination(suspect)
        text = f"{name} is {quoted(levels[code])}; expected {quoted(usual)} given "
        if (other := _runner_up(suspect)) is None:
            return Reason((name,), text + "the rest of the row", "combination", usual)
        return Reason((name, self.names[other]), text + self.names[other], "combination", usual)

    def _share(self, category: int, code: int) -> float:
        if (facts := self.fitted.facts) is not None:
            return facts.share(category, code)
        slot = self.fitted.one_hot.starts[category] + code
        return float(self.fitted.gaussian.mean[slot]) if code < MAX_SLOTS - 1 else 0.0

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
        first, second = self.cell(suspect.row, j), self.cell(suspect.row, n_numbers + other)
        text = f"{first} was {'never' if never else 'rarely'} seen with {second}"
        return Reason((self.names[j], self.names[n_numbers + other]), text, "combination")

    def _odd_combination(self, suspect: Suspect) -> Reason:
        """For what a Gaussian cannot see: curves, clusters and the gaps between them."""
        j = suspect.column
        cell, other = self.cell(suspect.row, j), _runner_up(suspect)
        if other is None:
            return Reason((self.names[j],), f"{cell} is unusual for a row like this", "combination")
        text = f"{cell} is unusual together with {self.cell(suspect.row, other)}"
        return Reason((self.names[j], self.names[other]), text, "combination")


def _runner_up(suspect: Suspect) -> int | None:
    others = np.where(np.arange(len(suspect.blame)) == suspect.column, -1, suspect.blame)
    return int(others.argmax()) if others.max() > 0.2 * suspect.blame[suspect.column] else None
