"""Centring and scaling the columns that vary, and dropping the others."""

from functools import cached_property
from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.native.matrices import standardised
from offkilter.preprocessing.transform import Transform
from offkilter.tables.rows import Block


class Scaling(Transform, tag="scaling"):
    width: int  # of the input
    kept: Annotated[Ints, "k < P"]
    centre: Annotated[Floats, "k"]
    factor: Annotated[Floats, "k"]

    @property
    def changes_plain_rows(self) -> bool:
        return len(self.kept) < self.width or self._rescales

    def apply(self, block: Block) -> Block:
        return type(block)(self.scaled(block.numbers), block.codes)

    def scaled(self, x: Floats) -> Floats:
        if len(self.kept) < self.width:
            x = np.take(x, self.kept, axis=1)
        return standardised(x, self.centre, self.factor) if self._rescales else x

    def blame_inputs(self, blame: Floats) -> Floats:
        wide = np.zeros((len(blame), self.width))
        wide[:, self.kept] = blame
        return wide

    @cached_property
    def _rescales(self) -> bool:
        return bool(self.centre.any() or (self.factor != 1).any())
