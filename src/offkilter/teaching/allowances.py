"""The ways in which confirmed false alarms differ from normal rows, which are then allowed."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.preprocessing.one_hot import OneHot
from offkilter.stats.gaussian import Gaussian
from offkilter.stored import Stored
from offkilter.tables.rows import Block
from offkilter.tables.values import BLANK

ANY = -2


class Allowances(Stored, tag="allowances"):
    """A row passes if it is normal once an allowance is taken off it. So rows like a false alarm
    pass, while the gap beside it does not, and nor does a further fault in such a row."""

    shifts: Annotated[Floats, "n P"]
    slack: Annotated[Floats, "n"]  # the share by which a shift may be smaller or larger
    levels: Annotated[Ints, "n C"]  # that a row must have, and which then count as blank; or ANY
    examples: Annotated[Floats, "n P"]

    def joined(self, later: Allowances) -> Allowances:
        names = (field.name for field in fields(self))
        return Allowances(*(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names))

    def applied(self, block: Block, chosen: Ints, sizes: Floats | float = 1.0) -> Block:
        shifts = self.shifts[chosen] * np.reshape(sizes, (-1, 1))
        return Block(
            block.numbers - shifts,
            np.where(self.levels[chosen] == ANY, block.codes, np.int32(BLANK)),
        )

    def likeliest(self, block: Block, gaussian: Gaussian, one_hot: OneHot) -> Block:
        """Each row with the allowance that brings it nearest to the normal rows, if any does."""
        gains, sizes = self._gains(block, gaussian, one_hot)
        best = gains.argmax(axis=1)
        if not len(at := np.flatnonzero(gains[np.arange(len(best)), best] >= 0)):
            return block
        numbers, codes = block.numbers.copy(), block.codes.copy()
        numbers[at], codes[at] = self.applied(block.take(at), best[at], sizes[at, best[at]])
        return Block(numbers, codes)

    def variants(self, block: Block, gaussian: Gaussian, one_hot: OneHot) -> Iterator[Block]:
        """Also with the allowance of the nearest example, for shapes that a Gaussian cannot see."""
        yield self.likeliest(block, gaussian, one_hot)
        scale = gaussian.scale[: one_hot.n_numbers]
        mean = gaussian.mean[: one_hot.n_numbers]
        x, examples = (
            np.nan_to_num((each - mean) / scale) for each in (block.numbers, self.examples)
        )
        distances = (examples**2).sum(axis=1) - 2 * x @ examples.T
        distances[~(fits := self._fits(block))] = np.inf
        moved, has_one = self.applied(block, distances.argmin(axis=1)), fits.any(axis=1)[:, None]
        yield Block(*(np.where(has_one, *pair) for pair in zip(moved, block, strict=True)))

    def _fits(self, block: Block) -> np.ndarray:
        fits = np.ones((block.n_rows, len(self.levels)), bool)
        for j in np.flatnonzero((self.levels != ANY).any(axis=0)):
            fits &= (self.levels[:, j] == ANY) | (self.levels[:, j] == block.codes[:, j, None])
        return fits

    def _gains(self, block: Block, gaussian: Gaussian, one_hot: OneHot) -> tuple[Floats, Floats]:
        """Rows x allowances: the fall in Mahalanobis distance, and the best size of the shift."""
        width = one_hot.n_numbers
        steps = self.shifts / gaussian.scale[:width]
        pulls = gaussian.precision[:, :width] @ steps.T
        z = gaussian.standardised(gaussian.filled(one_hot.expand(block))[0])
        along, lengths = z @ pulls, (steps * pulls[:width].T).sum(axis=1)
        sizes = np.nan_to_num(along / lengths, nan=1).clip(1 - self.slack, 1 + self.slack)
        gains = sizes * (2 * along - sizes * lengths) + (self.levels != ANY).sum(axis=1)
        return np.where(self._fits(block), gains, -1), sizes
