"""Encoded rows, handed to methods a block at a time so that no table is copied whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offkilter.arrays import Floats, Ints, Mask
from offkilter.native.matrices import LARGEST_NUMBER, all_finite, side_by_side

EVERY_ROW = slice(None)


class Block(NamedTuple):
    """Some rows, as methods see them. Treat both arrays as read-only: they may be the caller's.

    Watched columns are always numbered in this order: the numbers, then the codes.
    """

    numbers: Floats  # C order; NaN is a blank
    codes: Ints  # int32; -1 is a blank, and the column's number of levels is an unseen level

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Block:
        return cls(numbers, np.empty((len(numbers), 0), np.int32))

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    @property
    def n_columns(self) -> int:
        return self.numbers.shape[1] + self.codes.shape[1]

    def take(self, rows: Ints | Mask | slice) -> Block:
        return type(self)(_taken(self.numbers, rows), _taken(self.codes, rows))

    def is_plain(self) -> bool:
        """True if it has no categories and is known to have no blanks."""
        return type(self) is CompleteBlock and not self.codes.shape[1]

    def blanks(self) -> Mask:
        return np.hstack([np.isnan(self.numbers), self.codes < 0])

    def without(self, cells: Mask) -> Block:
        """A copy with the marked cells blank."""
        n_numbers = self.numbers.shape[1]
        return Block(
            np.where(cells[:, :n_numbers], np.nan, self.numbers),
            np.where(cells[:, n_numbers:], np.int32(-1), self.codes),
        )


class CompleteBlock(Block):
    """A block whose numbers are known to have no blanks, which saves looking again."""


def _taken(x: np.ndarray, rows: Ints | Mask | slice) -> np.ndarray:
    """x[rows]. On short contiguous rows, `take` is several times as fast as indexing."""
    if isinstance(rows, slice) or not x.flags.c_contiguous:
        return x[rows]
    return x.compress(rows, axis=0) if rows.dtype == bool else x.take(rows, axis=0)


type Adjustment = Callable[[Block], Block]


def stack(blocks: list[Block]) -> Block:
    return Block(*(np.concatenate(parts) for parts in zip(*blocks, strict=True)))


@dataclass(frozen=True)
class Rows:
    """The watched columns of a table, still in the caller's memory."""

    numbers: np.ndarray | list[np.ndarray]  # a matrix, or one array for each column
    codes: Ints
    index: Ints | None = None  # the rows in view, if not all
    complete: bool = False  # true if the numbers are known to have no blanks
    adjust: Adjustment | None = None  # applied to every block
    fields: Rows | None = None  # of the whole table, if rules or context read more than this

    def __len__(self) -> int:
        return len(self.codes if self.index is None else self.index)

    @property
    def n_columns(self) -> int:
        numbers = self.numbers
        return self.codes.shape[1] + (len(numbers) if isinstance(numbers, list) else len(numbers.T))

    def only(self, rows: Ints) -> Rows:
        return replace(self, index=self.positions(rows))

    def positions(self, rows: Ints) -> Ints:
        """Where rows of this view stand in the whole table."""
        return rows if self.index is None else self.index[rows]

    def unscreened(self, rows: slice) -> Block:
        """The block without a look for blanks, for a pass that will show them anyway."""
        return replace(self, complete=True).block(rows)

    def field_block(self, rows: Ints | slice = EVERY_ROW) -> Block | None:
        if self.fields is None:
            return None
        return self.fields.block(rows if self.index is None else self.index[rows])

    def copy(self) -> Rows:
        """In our own memory, as one matrix."""
        block, unreadable = self.screened()
        numbers = block.numbers.copy()
        if unreadable is not None:
            numbers[unreadable] = np.inf
        fields = None if self.fields is None else self.fields.copy()
        return Rows(numbers, block.codes, complete=unreadable is None, fields=fields)

    def block(self, rows: Ints | slice = EVERY_ROW) -> Block:
        return self.screened(rows)[0]

    def screened(self, rows: Ints | slice = EVERY_ROW) -> tuple[Block, Mask | None]:
        """The block, and which of its blanks stand for text or infinity in a number column.

        The mask is None if no number is missing at all.
        """
        if self.adjust is not None:
            block, unreadable = replace(self, adjust=None).screened(rows)
            return self.adjust(block), unreadable
        if self.index is not None:
            rows = self.index[rows]
        codes = _taken(self.codes, rows)
        if isinstance(self.numbers, list):
            numbers = side_by_side([column[rows] for column in self.numbers], len(codes))
        else:
            # numba would compile every kernel again for read-only arrays.
            numbers = _taken(self.numbers, rows)
            if not (numbers.dtype == np.float64 and numbers.flags.carray):
                numbers = np.array(numbers, np.float64, order="C")
        if self.complete or all_finite(numbers):
            return CompleteBlock(numbers, codes), None
        unreadable = abs(numbers) >= LARGEST_NUMBER
        if unreadable.any():
            numbers = np.where(unreadable, np.nan, numbers)
        return Block(numbers, codes), unreadable
