"""Moving the rows of a rare operating mode onto the others, so that it stretches no scale."""

from typing import Annotated

import numpy as np

from offkilter.arrays import Floats, Ints
from offkilter.stored import Stored
from offkilter.tables.rows import Block


class RareModes(Stored, tag="rare-modes"):
    """A row belongs to the nearest mode, and is judged by how it differs from that mode's mean."""

    columns: Annotated[Ints, "n < P"]  # the numbers that tell the modes apart
    centre: Annotated[Floats, "n"]  # of those columns in the main mode
    scale: Annotated[Floats, "n"]
    shifts: Annotated[Floats, "m P"]  # modes x number columns; the first is the main mode's, and 0

    def offsets(self, numbers: Floats) -> Floats:
        z = (numbers[:, self.columns] - self.centre) / self.scale
        places = self.shifts[:, self.columns] / self.scale
        # The squared distance to each, less the row's own square, over the cells that it has.
        distances = ~np.isnan(z) @ (places**2).T - 2 * np.nan_to_num(z) @ places.T
        return self.shifts[distances.argmin(axis=1)]

    def apply(self, block: Block) -> Block:
        return block._replace(numbers=block.numbers - self.offsets(block.numbers))
