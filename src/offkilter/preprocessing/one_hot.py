"""A block's numbers and levels side by side in one matrix."""

from functools import cached_property

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.errors import OffkilterError
from offkilter.native.compiling import kernel
from offkilter.preprocessing.transform import Transform
from offkilter.tables.rows import Block

# Levels are listed commonest first, so it is the rare ones that share the last slot.
MAX_SLOTS = 32
MAX_WIDTH = 5_000


class OneHot(Transform, tag="one-hot"):
    n_numbers: int
    n_levels: tuple[int, ...]

    def __post_init__(self) -> None:
        if self.starts[-1] > MAX_WIDTH:
            raise OffkilterError(
                f"The table has {self.starts[-1]:,} columns, counting up to {MAX_SLOTS} for each "
                f"category, and the limit is {MAX_WIDTH:,}. Leave some out with ignore= (--ignore)."
            )

    @cached_property
    def starts(self) -> list[int]:
        """Where each category's slots begin, and last the whole width."""
        starts = [self.n_numbers]
        for n_levels in self.n_levels:
            starts.append(starts[-1] + min(n_levels, MAX_SLOTS))
        return starts

    @cached_property
    def owners(self) -> Ints:
        """The watched column that each column of the matrix comes from."""
        widths = np.append(np.ones(self.n_numbers, int), np.diff(self.starts))
        return np.repeat(np.arange(len(widths)), widths.astype(int))

    @cached_property
    def n_tied(self) -> int:
        """Slots that follow from the others, because each category's sum to 1."""
        return sum(n_levels > 1 for n_levels in self.n_levels)

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        return np.array(self.n_levels), np.array(self.starts)

    @property
    def changes_plain_rows(self) -> bool:
        return False

    def apply(self, block: Block) -> Block:
        return Block.of_numbers(self.expand(block)) if self.n_levels else block

    def blame_inputs(self, blame: Floats) -> Floats:
        return self.by_column(blame)

    def slots(self, codes: Ints) -> Ints:
        """The matrix column of each known level."""
        return np.array(self.starts[:-1], int) + np.clip(codes, 0, MAX_SLOTS - 1)

    def expand(self, block: Block) -> Floats:
        """A blank or unseen level leaves all its category's slots NaN."""
        if not self.n_levels:
            return block.numbers
        x = np.zeros((block.n_rows, self.starts[-1]))
        _expand(block.numbers, np.ascontiguousarray(block.codes), *self._layout, x)
        return x

    def by_column(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        """Gather values for the matrix's columns into values for the watched columns."""
        if not self.n_levels:
            return values
        return combine.reduceat(values, [*range(self.n_numbers), *self.starts[:-1]], axis=1)


@kernel
def _expand(numbers: Floats, codes: Ints, n_levels: Ints, starts: Ints, out: Floats) -> None:
    """Fill the zeroed `out`. Levels beyond a category's slots share its last."""
    for i in range(len(out)):
        for j in range(numbers.shape[1]):
            out[i, j] = numbers[i, j]
        for j in range(codes.shape[1]):
            if 0 <= codes[i, j] < n_levels[j]:
                out[i, min(starts[j] + codes[i, j], starts[j + 1] - 1)] = 1.0
            else:
                for slot in range(starts[j], starts[j + 1]):
                    out[i, slot] = np.nan
