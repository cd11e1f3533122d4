"""Rows of text, with each cell marked as empty, a blank, a word, a number or a date."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from offkilter.tables.blanks import BLANK_PATTERN
from offkilter.tables.formats import limits
from offkilter.tables.formats.cell_types import PADDING, looks_like_value
from offkilter.tables.names import DIGIT

EMPTY, BLANK, WORD, NUMBER, MOMENT = range(5)

_SAME_DIGITS = str.maketrans("023456789", "1" * 9)
_PLAIN_NUMBER = re.compile(r"[+-]?(1+([.,]1+)?([eE][+-]?1+)?|(?i:inf(inity)?))")
_CODE = re.compile(r"[A-Za-z_]+[-_]?1+")
_MOMENT = re.compile(r"\d[-/:年]\D{0,9}\d|\d\.\d+\.\d")


class Grid:
    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        self.width = max(map(len, rows))
        limits.check_columns(self.width)
        self.rows = [
            [cell.strip(PADDING) for cell in row] + [""] * (self.width - len(row)) for row in rows
        ]
        self.kinds = _kinds(list(chain(*self.rows))).reshape(len(rows), self.width)
        self.filled, self.words = self.kinds != EMPTY, self.kinds == WORD
        self.values = self.kinds >= NUMBER
        self.counts = self.filled.sum(axis=1)

    def label(self, row: int) -> str:
        """The first cell that is filled."""
        return next(filter(None, self.rows[row]), "")

    def words_of(self, row: int, columns: np.ndarray | bool = True) -> list[str]:
        return [self.rows[row][at] for at in np.flatnonzero(self.words[row] & columns)]


def _kinds(cells: list[str]) -> np.ndarray:
    """Cells that differ only in their digits are judged once, and most without costly patterns."""
    shapes = "\0".join(cells).translate(_SAME_DIGITS).split("\0")
    if len(shapes) != len(cells):
        shapes = [cell.translate(_SAME_DIGITS) for cell in cells]
    kinds = {shape: _evident_kind(shape) for shape in set(shapes)}
    if others := [shape for shape, kind in kinds.items() if kind is None]:
        for shape, is_value in zip(others, looks_like_value(pl.Series(others)), strict=True):
            kinds[shape] = (MOMENT if _MOMENT.search(shape) else NUMBER) if is_value else WORD
    return np.fromiter(map(kinds.__getitem__, shapes), np.int8, len(shapes))


def _evident_kind(shape: str) -> int | None:
    if _PLAIN_NUMBER.fullmatch(shape):
        return NUMBER
    if re.match(BLANK_PATTERN, shape):
        return BLANK if shape else EMPTY
    return None if DIGIT.search(shape) and not _CODE.fullmatch(shape) else WORD
