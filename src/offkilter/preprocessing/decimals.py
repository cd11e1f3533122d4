"""Giving the benefit of the doubt to cells that have fewer decimals than the training rows."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.native.compiling import kernel
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block

_MOST_DECIMALS = 12
_ROWS_TO_TELL = 64
_ROUNDS = 20
_PLAUSIBLE = 1.0  # conditional standard deviations; a row with only such cells is left alone


class Decimals(Stored, tag="decimals"):
    """A cell written as 12.3 may have been anything from 12.25 to 12.35. Where that matters, as
    in a tight relation, it is given the value in that range which suits its row best."""

    columns: Annotated[Ints, "n < P"]
    most: Annotated[Ints, "n"]  # decimals; a cell with more is precise enough
    widest: Annotated[Floats, "n"]  # of half the range

    @classmethod
    def fit(cls, numbers: Floats, gaussian: Gaussian, least_lost: int) -> Decimals | None:
        """A cell must lack `least_lost` decimals, or one in an exact relation or a constant."""
        n_numbers = numbers.shape[1]
        spread = (gaussian.scale / np.sqrt(gaussian.precision.diagonal()))[:n_numbers]
        is_constant = ~gaussian.moves[:n_numbers]
        is_exact = (gaussian.axes[~gaussian.spanned, :n_numbers] ** 2).sum(axis=0) > 1e-9
        # Rounding by less than a conditional standard deviation does not matter.
        coarse = np.floor(np.log10(0.5 / spread)).clip(max=_MOST_DECIMALS)
        coarse[is_constant] = _MOST_DECIMALS
        columns = np.flatnonzero(coarse >= 0)
        if not len(columns):
            return None
        own = most_decimals(numbers[:: max(1, len(numbers) // _ROWS_TO_TELL)].take(columns, axis=1))
        most = np.minimum(
            coarse[columns].astype(int), own - np.where(is_exact[columns], 1, least_lost)
        )
        # A set point of 12.5 that now reads 13 was changed, not rounded.
        widest = np.where(is_constant[columns] & (own < 3), 0.05, 0.5)
        kept = most >= 0
        return cls(columns[kept], most[kept], widest[kept]) if kept.any() else None

    def half_ranges(self, numbers: Floats) -> tuple[Mask, Floats]:
        """The rows that have coarse cells, and how far each cell of `columns` may have been."""
        halves = half_ranges(numbers, self.columns, self.most, self.widest)
        return halves.any(axis=1), halves

    def apply(self, block: Block, given: Floats, gaussian: Gaussian, one_hot: OneHot) -> Block:
        """`given` are the numbers as they were written."""
        coarse, halves = self.half_ranges(given)
        if not coarse.any():
            return block
        some, scale = block.take(coarse), gaussian.scale[self.columns]
        z = gaussian.standardised(gaussian.filled(one_hot.expand(some))[0])
        precision = gaussian.precision.take(self.columns, axis=0)
        # Row by row, so that the bits do not depend on the batch.
        pulls, precision = (
            np.einsum("ij,kj->ik", z, precision),
            precision.take(self.columns, axis=1),
        )
        limits = halves[coarse] / scale
        looks_wrong = (limits > 0) & (pulls**2 > _PLAUSIBLE**2 * precision.diagonal())
        moves = _best_moves(pulls, precision, limits * looks_wrong.any(axis=1, keepdims=True))
        numbers = block.numbers.copy()
        numbers[np.flatnonzero(coarse)[:, None], self.columns] += moves * scale
        return block._replace(numbers=numbers)


@kernel
def _decimals(value: float, most: int) -> int:
    """The fewest that write the value, or most + 1."""
    slack = 1.2e-7 if np.float32(value) == value else 1e-15
    for count in range(most + 1):
        scaled = value * 10.0**count
        if abs(scaled - np.rint(scaled)) <= min(slack * abs(scaled), 0.01):
            return count
    return most + 1


@kernel
def most_decimals(x: Floats) -> Ints:
    most = np.zeros(x.shape[1], np.int64)
    for j in range(x.shape[1]):
        for value in x[:, j]:
            if value == value and most[j] <= _MOST_DECIMALS:
                most[j] = max(most[j], _decimals(value, _MOST_DECIMALS))
    return most


@kernel
def half_ranges(x: Floats, columns: Ints, most: Ints, widest: Floats) -> Floats:
    halves = np.zeros((len(x), len(columns)))
    for i in range(len(x)):
        for k, j in enumerate(columns):
            size = abs(x[i, j])
            count = _decimals(size, most[k]) if size > 0 else _MOST_DECIMALS + 1
            if count <= most[k]:
                two_digits = 0.05 * 10.0 ** np.floor(np.log10(size) + 1e-6)
                halves[i, k] = min(0.5 / 10.0**count, min(two_digits, widest[k])) * (1 + 1e-6)
    return halves


@kernel
def _best_moves(pulls: Floats, precision: Floats, limits: Floats) -> Floats:
    """The moves within the limits that most lower each row's Mahalanobis distance, whose gradient
    is `pulls`. Coordinate descent finds most bounds, and Newton's steps then follow the narrow
    valleys of tight relations, in which it would creep."""
    moves = np.zeros(limits.shape)
    for i in range(len(limits)):
        limit, move, pull = limits[i], moves[i], pulls[i].copy()
        for _ in range(_ROUNDS):
            gain = 0.0
            for k in range(len(move)):
                size = min(max(move[k] - pull[k] / precision[k, k], -limit[k]), limit[k]) - move[k]
                gain -= size * pull[k]
                _step(precision, pull, move, k, size)
            for _ in range(_ROUNDS):
                if not _newton_step_was_cut_short(precision, pull, move, limit):
                    break
            if gain < 1e-12:
                break
    return moves


@kernel
def _newton_step_was_cut_short(
    precision: Floats, pull: Floats, move: Floats, limit: Floats
) -> bool:
    """On the cells that are not at a bound, as far as the first bound."""
    free = np.flatnonzero(np.abs(move) < limit * (1 - 1e-12))
    if not len(free):
        return False
    steps, share = np.linalg.solve(precision[free][:, free], -pull[free]), 1.0
    for at, k in enumerate(free):
        if abs(move[k] + steps[at]) > limit[k]:
            share = min(share, (np.sign(steps[at]) * limit[k] - move[k]) / steps[at])
    for at, k in enumerate(free):
        _step(precision, pull, move, int(k), share * steps[at])
    return share < 1


@kernel
def _step(precision: Floats, pull: Floats, move: Floats, k: int, size: float) -> None:
    move[k] += size
    for other in range(len(pull)):
        pull[other] += size * precision[k, other]
